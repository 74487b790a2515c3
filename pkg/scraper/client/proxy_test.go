package client

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/memnet"
)

// Go never uses the environment's proxy for a loopback address, so these nodes have names.
const proxyHost, nodeHost = "proxy.test", "node.test"

// tunnel is a proxy that answers CONNECT, if the client has the password or none is set.
func (n *network) tunnel(password string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if password != "" && r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+password)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		node, err := n.Dial(r.Context(), "tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go memnet.Relay(client, node)
		memnet.Relay(node, client)
	}
}

func proxyAt(address string) func(*http.Request) (*url.URL, error) {
	return http.ProxyURL(must(url.Parse(address)))
}

func TestWhichProxyIsUsed(t *testing.T) {
	const proxy, absent = "http://" + proxyHost + ":10250", "http://absent.test:1"
	direct, proxied := []string{nodeHost}, []string{proxyHost, nodeHost}
	for name, test := range map[string]struct {
		httpsProxy, noProxy, kubeconfig string
		dials                           []string
	}{
		"none":                          {dials: direct},
		"HTTPS_PROXY":                   {httpsProxy: proxy, dials: proxied},
		"NO_PROXY names the node":       {httpsProxy: proxy, noProxy: nodeHost, dials: direct},
		"NO_PROXY names another":        {httpsProxy: proxy, noProxy: "other.test", dials: proxied},
		"proxy-url":                     {kubeconfig: proxy, dials: proxied},
		"proxy-url beats the variables": {httpsProxy: absent, noProxy: nodeHost, kubeconfig: proxy, dials: proxied},
	} {
		for variable, value := range map[string]string{"HTTPS_PROXY": test.httpsProxy, "NO_PROXY": test.noProxy} {
			t.Setenv(variable, value)
			t.Setenv(strings.ToLower(variable), "")
		}
		bubble(t, name, func(t *testing.T, n *network) {
			n.config.REST.Proxy = nil
			if test.kubeconfig != "" {
				n.config.REST.Proxy = proxyAt(test.kubeconfig)
			}
			n.serve(proxyHost, nil, n.tunnel(""))
			n.serve(nodeHost, n.ca.Server("node-1"), healthy)
			client := n.connect(nodeAt(nodeHost))
			for range 3 {
				expect(t, client, source.Resource, "")
				<-time.After(resolution)
			}
			n.expectDials(test.dials...)
		})
	}
}

func TestFailuresThroughAProxy(t *testing.T) {
	const unreachable, viaProxy = holdfast.CauseUnreachable, "through the proxy " + proxyHost
	for name, test := range map[string]struct {
		scheme, nodeHosts string
		// spoil changes a network in which the proxy and the node at nodeHost work.
		spoil  func(*network)
		cause  holdfast.Cause
		detail string
	}{
		"none":                        {"http", nodeHost, nil, "", ""},
		"none, with TLS to the proxy": {"https", nodeHost, nil, "", ""},
		"the first address is dead":   {"http", "refuses black-hole " + nodeHost, nil, "", ""},
		"the node refuses":            {"http", "refuses", nil, unreachable, "Bad Gateway"},
		"the node is silent":          {"http", "black-hole", nil, unreachable, viaProxy},
		"the node is not trusted":     {"https", "untrusted", nil, holdfast.CauseUntrustedCertificate, "untrusted:10250"},
		"the proxy is down":           {"http", nodeHost, func(n *network) { n.Route(kubeletPort(proxyHost), nil) }, unreachable, viaProxy},
		"the password is wrong":       {"http", nodeHost, func(n *network) { n.serve(proxyHost, nil, n.tunnel("other")) }, unreachable, "Proxy Authentication Required"},
		"the proxy is not trusted": {
			"https", nodeHost, func(n *network) { n.serve(proxyHost, stranger().Server(proxyHost), n.tunnel("")) }, unreachable, "unknown authority",
		},
		"the proxy poses as the node": {
			"https", nodeHost, func(n *network) { n.serve(nodeHost, n.ca.Server(proxyHost), healthy) }, holdfast.CauseUntrustedCertificate, "node's name",
		},
	} {
		bubble(t, name, func(t *testing.T, n *network) {
			n.addBrokenHosts()
			n.serve(nodeHost, n.ca.Server(nodeHost), healthy)
			certificate := n.ca.Server(proxyHost)
			if test.scheme == "http" {
				certificate = nil
			}
			n.serve(proxyHost, certificate, n.tunnel("secret"))
			n.config.REST.Proxy = proxyAt(test.scheme + "://user:secret@" + kubeletPort(proxyHost))
			if test.spoil != nil {
				test.spoil(n)
			}

			start := time.Now()
			detail := expect(t, n.connect(nodeAt(strings.Fields(test.nodeHosts)...)), source.Resource, test.cause)
			if !strings.Contains(detail, test.detail) || strings.Contains(detail, "secret") {
				t.Errorf("detail is %q, want it to hold %q and no password", detail, test.detail)
			}
			if took := time.Since(start); took > handshakeTimeout {
				t.Errorf("it took %s, which would pass for a hung runtime", took)
			}
		})
	}
}
