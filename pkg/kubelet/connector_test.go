package kubelet

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAddressOrder(t *testing.T) {
	addresses := []sample.Address{
		{Type: "Hostname", Host: "name"}, {Type: "InternalIP", Host: ""}, {Type: "InternalIP", Host: "a"},
		{Type: "ExternalIP", Host: "a"}, {Type: "InternalIP", Host: "::1"}, {Type: "ExternalDNS", Host: "unwanted"},
	}
	tests := []struct {
		useStatus  bool
		statusPort int
		want       string
	}{
		{false, 2, "a:1 [::1]:1 name:1"},
		{true, 2, "a:2 [::1]:2 name:2"},
		{true, 0, "a:1 [::1]:1 name:1"},
	}
	for _, test := range tests {
		config := Config{AddressTypes: []string{"InternalIP", "ExternalIP", "Hostname"}, Port: 1, UseNodeStatusPort: test.useStatus}
		got := (&Connector{config: config}).addressesOf(&sample.Node{Addresses: addresses, KubeletPort: test.statusPort})
		if diff := cmp.Diff(strings.Fields(test.want), got); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", test, diff)
		}
	}
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	garbage := writeFile(t, filepath.Join(t.TempDir(), "garbage"), []byte("not PEM"))
	missing := filepath.Join(t.TempDir(), "missing")
	tests := []struct {
		want  string
		spoil func(*Config)
	}{
		{"certificate authority " + missing, func(c *Config) { c.REST.CAFile = missing }},
		{garbage + ": no PEM certificate", func(c *Config) { c.REST.CAFile = garbage }},
		{"(inline): no PEM certificate", func(c *Config) { c.REST.CAData = []byte("x") }},
		{"given together", func(c *Config) { c.REST.CertFile = garbage }},
		{"client certificate " + garbage, func(c *Config) { c.REST.CertFile, c.REST.KeyFile = garbage, garbage }},
		{missing, func(c *Config) { c.REST.BearerTokenFile = missing }},
		{"must be positive", func(c *Config) { c.MaxResponseBytes = 0 }},
	}
	for _, test := range tests {
		config := Config{REST: &rest.Config{}, MaxResponseBytes: 1, Resolution: resolution}
		test.spoil(&config)
		if _, err := NewConnector(config); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("NewConnector() = %v, want an error with %q", err, test.want)
		}
	}
}

func TestServingCertificates(t *testing.T) {
	const untrusted = sample.CauseUntrustedCertificate
	trusted := func(name string) func(*network) *tls.Certificate {
		return func(n *network) *tls.Certificate { return issue(n.ca, name) }
	}
	foreign := func(*network) *tls.Certificate { return issue(issue(nil), nodeIP, "node-1") }
	intermediate := func(n *network) *tls.Certificate { return issue(issue(n.ca), nodeIP) }
	expired := func(n *network) *tls.Certificate {
		certificate := issue(n.ca, nodeIP)
		<-time.After(25 * time.Hour)
		return certificate
	}
	tests := []struct {
		name          string
		certificate   func(*network) *tls.Certificate
		insecure, own bool
		want          sample.Cause
	}{
		{name: "for the IP", certificate: trusted(nodeIP)},
		{name: "for the node's name", certificate: trusted("node-1")},
		{name: "through an intermediate", certificate: intermediate},
		{name: "for another node", certificate: trusted("node-2"), want: untrusted},
		{name: "for kube-apiserver", certificate: trusted("apiserver.test"), want: untrusted},
		{name: "expired", certificate: expired, want: untrusted},
		{name: "foreign", certificate: foreign, want: untrusted},
		{name: "foreign, unchecked", certificate: foreign, insecure: true},
		{name: "our own", certificate: foreign, own: true, want: sample.CauseOwnPort},
		{name: "our own, unchecked", certificate: foreign, own: true, insecure: true, want: sample.CauseOwnPort},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T, n *network) {
			certificate := test.certificate(n)
			n.serve(nodeIP, certificate, healthy)
			n.config.IsOwnCertificate = func(c *x509.Certificate) bool { return test.own && c.Equal(certificate.Leaf) }
			n.config.REST.Insecure = test.insecure
			n.config.REST.Host, n.config.REST.ServerName = "https://apiserver.test/prefix", "apiserver.test"
			n.config.REST.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("kube-apiserver's proxy") }
			expect(t, n.connect(nodeAt(nodeIP)), sample.Resource, test.want)
		})
	}
}

func TestRotatedAuthorityIsPickedUp(t *testing.T) {
	bubble(t, "file", func(t *testing.T, n *network) {
		file := writeFile(t, filepath.Join(t.TempDir(), "ca"), certificatePEM(issue(nil)))
		n.config.REST.CAData, n.config.REST.CAFile = nil, file
		client := n.kubelet(withHeader("Connection", "close", healthy))
		expect(t, client, sample.Resource, sample.CauseUntrustedCertificate)
		writeFile(t, file, certificatePEM(n.ca))
		expect(t, client, sample.Resource, "")
		writeFile(t, file, []byte("half written"))
		expect(t, client, sample.Resource, "")
		n.expectDials(nodeIP, nodeIP, nodeIP)
	})
}

func TestRotatedClientCertificateIsPickedUp(t *testing.T) {
	bubble(t, "files", func(t *testing.T, n *network) {
		old, renewed := issue(n.ca, "old"), issue(n.ca, "renewed")
		n.config.REST.CertFile = writeFile(t, filepath.Join(t.TempDir(), "crt"), certificatePEM(old))
		n.config.REST.KeyFile = writeFile(t, filepath.Join(t.TempDir(), "key"), keyPEM(old))
		shown := make(chan string, 1)
		client := n.kubelet(withHeader("Connection", "close", func(_ http.ResponseWriter, r *http.Request) {
			shown <- r.TLS.PeerCertificates[0].DNSNames[0]
		}))
		expectShown := func(want string) {
			t.Helper()
			expect(t, client, sample.Resource, "")
			if got := <-shown; got != want {
				t.Errorf("the kubelet was shown %q, want %q", got, want)
			}
		}
		expectShown("old")
		writeFile(t, n.config.REST.CertFile, certificatePEM(renewed))
		expectShown("old")
		writeFile(t, n.config.REST.KeyFile, keyPEM(renewed))
		expectShown("renewed")
	})
}

// demand answers 401 to a request with any other Authorization header.
func demand(authorization string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != authorization {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func TestRotatedTokenIsPickedUp(t *testing.T) {
	bubble(t, "file", func(t *testing.T, n *network) {
		n.config.REST.BearerTokenFile = writeFile(t, filepath.Join(t.TempDir(), "token"), []byte("old"))
		client := n.kubelet(demand("Bearer renewed"))
		expect(t, client, sample.Resource, sample.CauseUnauthenticated)
		writeFile(t, n.config.REST.BearerTokenFile, []byte("renewed"))
		<-time.After(time.Minute)
		expect(t, client, sample.Resource, "")
	})
}

func TestPlainHTTPCarriesNoCredentials(t *testing.T) {
	bubble(t, "token", func(t *testing.T, n *network) {
		n.config.PlainHTTP, n.config.REST.BearerToken = true, "secret"
		n.serve(nodeIP, nil, demand(""))
		expect(t, n.connect(nodeAt(nodeIP)), sample.Resource, "")
	})
}

// loopback starts a kubelet on a real socket, and returns it with the configuration and the node for it.
func loopback(tb testing.TB, handler http.HandlerFunc, adjustments ...func(*httptest.Server)) (*httptest.Server, Config, *sample.Node) {
	ca := issue(nil)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*issue(ca, "node-1")}, NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, adjust := range adjustments {
		adjust(server)
	}
	server.StartTLS()
	tb.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	return server, Config{
		REST:             &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: certificatePEM(ca)}},
		AddressTypes:     []string{"InternalIP"},
		Port:             address.Port,
		MaxResponseBytes: 16 << 20,
		Resolution:       time.Minute,
	}, nodeAt(address.IP.String())
}

func TestRealSocket(t *testing.T) {
	server, config, node := loopback(t, healthy)
	client := must(NewConnector(config)).Connect(node)
	defer client.Close()
	expect(t, client, sample.Resource, "")
	server.Close()
	expect(t, client, sample.Resource, sample.CauseConnectionRefused)
}

// In TLS 1.3 the verdict comes after the handshake, and races with the request.
func TestRejectedClientCertificate(t *testing.T) {
	_, config, node := loopback(t, healthy, func(s *httptest.Server) { s.TLS.ClientAuth = tls.RequireAnyClientCert })
	client := must(NewConnector(config)).Connect(node)
	defer client.Close()
	for range 20 {
		if detail := expect(t, client, sample.Resource, sample.CauseHandshake); !strings.Contains(detail, "certificate required") {
			t.Fatalf("detail is %q", detail)
		}
	}
}

func TestCredentialPlugin(t *testing.T) {
	const version = "client.authentication.k8s.io/v1"
	for command, want := range map[string]sample.Cause{"echo": "", "false": sample.CauseUnauthenticated} {
		_, config, node := loopback(t, demand("Bearer plugged"))
		config.REST.ExecProvider = &clientcmdapi.ExecConfig{
			APIVersion:      version,
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command:         command,
			Args:            []string{`{"apiVersion":"` + version + `","kind":"ExecCredential","status":{"token":"plugged"}}`},
		}
		client := must(NewConnector(config)).Connect(node)
		expect(t, client, sample.Resource, want)
		client.Close()
	}
}
