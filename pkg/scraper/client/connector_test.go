package client

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

func writeFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAddressOrder(t *testing.T) {
	addresses := []cluster.Address{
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
		synctest.Test(t, func(t *testing.T) {
			n := newNetwork(t)
			n.config.AddressTypes, n.config.Port, n.config.UseNodeStatusPort = []string{"InternalIP", "ExternalIP", "Hostname"}, 1, test.useStatus
			expect(t, n.connect(&cluster.Node{Addresses: addresses, KubeletPort: test.statusPort}), source.Resource, holdfast.CauseConnectionRefused)
			if diff := cmp.Diff(strings.Fields(test.want), n.TakeDials()); diff != "" {
				t.Errorf("%+v (-want +got):\n%s", test, diff)
			}
		})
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
	const untrusted = holdfast.CauseUntrustedCertificate
	trusted := func(name string) func(*network) *pki.Pair {
		return func(n *network) *pki.Pair { return n.ca.Server(name) }
	}
	issuedTo := func(node string) func(*network) *pki.Pair {
		return func(n *network) *pki.Pair { return n.ca.Kubelet(node, nodeIP) }
	}
	foreign := func(*network) *pki.Pair { return stranger().Server(nodeIP, "node-1") }
	intermediate := func(n *network) *pki.Pair { return n.ca.Intermediate("intermediate").Server(nodeIP) }
	expired := func(n *network) *pki.Pair {
		certificate := n.ca.Server(nodeIP)
		<-time.After(pki.Validity + time.Hour)
		return certificate
	}
	tests := []struct {
		name          string
		certificate   func(*network) *pki.Pair
		insecure, own bool
		want          holdfast.Cause
	}{
		{name: "for the IP", certificate: trusted(nodeIP)},
		{name: "for the node's name", certificate: trusted("node-1")},
		{name: "through an intermediate", certificate: intermediate},
		{name: "for another node", certificate: trusted("node-2"), want: untrusted},
		{name: "for kube-apiserver", certificate: trusted("apiserver.test"), want: untrusted},
		{name: "issued to this node", certificate: issuedTo("node-1")},
		{name: "issued to another node, for the IP", certificate: issuedTo("node-2"), want: holdfast.CauseWrongNode},
		{name: "issued to another node, unchecked", certificate: issuedTo("node-2"), insecure: true, want: holdfast.CauseWrongNode},
		{name: "expired", certificate: expired, want: untrusted},
		{name: "foreign", certificate: foreign, want: untrusted},
		{name: "foreign, unchecked", certificate: foreign, insecure: true},
		{name: "our own", certificate: foreign, own: true, want: holdfast.CauseOwnPort},
		{name: "our own, unchecked", certificate: foreign, own: true, insecure: true, want: holdfast.CauseOwnPort},
	}
	for _, test := range tests {
		bubble(t, test.name, func(t *testing.T, n *network) {
			certificate := test.certificate(n)
			n.serve(nodeIP, certificate, healthy)
			n.config.IsOwnCertificate = func(c *x509.Certificate) bool { return test.own && c.Equal(certificate.Certificate) }
			n.config.REST.Insecure = test.insecure
			n.config.REST.Host, n.config.REST.ServerName = "https://apiserver.test/prefix", "apiserver.test"
			expect(t, n.connect(nodeAt(nodeIP)), source.Resource, test.want)
		})
	}
}

func TestRotatedAuthorityIsPickedUp(t *testing.T) {
	bubble(t, "file", func(t *testing.T, n *network) {
		file := writeFile(t, filepath.Join(t.TempDir(), "ca"), stranger().CertificatePEM())
		n.config.REST.CAData, n.config.REST.CAFile = nil, file
		client := n.kubelet(withHeader("Connection", "close", healthy))
		expect(t, client, source.Resource, holdfast.CauseUntrustedCertificate)
		writeFile(t, file, n.ca.CertificatePEM())
		expect(t, client, source.Resource, "")
		writeFile(t, file, []byte("half written"))
		expect(t, client, source.Resource, "")
		n.expectDials(nodeIP, nodeIP, nodeIP)
	})
}

// useClientCertificate saves a pair where the configuration names it.
func (n *network) useClientCertificate(pair *pki.Pair) {
	config := n.config.REST
	if config.CertFile == "" {
		config.CertFile, config.KeyFile = filepath.Join(n.t.TempDir(), "crt"), filepath.Join(n.t.TempDir(), "key")
	}
	writeFile(n.t, config.CertFile, pair.CertificatePEM())
	writeFile(n.t, config.KeyFile, pair.KeyPEM())
}

// The connection stays open throughout, and the kubelet checks its certificate at every request.
func TestRenewedClientCertificateLeavesNoGap(t *testing.T) {
	bubble(t, "files", func(t *testing.T, n *network) {
		old := n.ca.Client("old")
		n.useClientCertificate(old)
		<-time.After(pki.Validity - 5*resolution)
		shown := make(chan string, 1)
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			certificate := r.TLS.PeerCertificates[0]
			if time.Now().After(certificate.NotAfter) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			shown <- certificate.Subject.CommonName
		})
		expectInNextRound := func(want string) {
			t.Helper()
			<-time.After(resolution)
			expect(t, client, source.Resource, "")
			if got := <-shown; got != want {
				t.Errorf("the kubelet was shown %q, want %q", got, want)
			}
		}

		expectInNextRound("old")
		renewed := n.ca.Client("renewed")
		writeFile(t, n.config.REST.CertFile, renewed.CertificatePEM())
		expectInNextRound("old") // the key is not there yet
		n.useClientCertificate(renewed)
		for range 10 {
			expectInNextRound("renewed")
		}
		n.expectDials(nodeIP, nodeIP)
		n.expectConnections(1)
	})
}

// Ending a hung request would have it sent again, and leave one more call waiting in the runtime.
func TestRenewalLetsRequestsInFlightFinish(t *testing.T) {
	bubble(t, "hung", func(t *testing.T, n *network) {
		n.useClientCertificate(n.ca.Client("old"))
		var slowRequests atomic.Int64
		client := n.kubelet(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == source.Of(source.Resource).Path {
				slowRequests.Add(1)
				<-time.After(2 * resolution)
			}
			healthy(w, r)
		})
		var slow sync.WaitGroup
		slow.Go(func() { expect(t, client, source.Resource, "") })
		synctest.Wait()
		n.useClientCertificate(n.ca.Client("renewed"))
		<-time.After(resolution)
		expect(t, client, source.Cadvisor, "")
		slow.Wait()
		if got := slowRequests.Load(); got != 1 {
			t.Errorf("the slow request was sent %d times", got)
		}
		n.expectConnections(1) // the one with the old certificate is not used again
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
		expect(t, client, source.Resource, holdfast.CauseUnauthenticated)
		writeFile(t, n.config.REST.BearerTokenFile, []byte("renewed"))
		<-time.After(time.Minute)
		expect(t, client, source.Resource, "")
	})
}

func TestPlainHTTPCarriesNoCredentials(t *testing.T) {
	bubble(t, "token", func(t *testing.T, n *network) {
		n.config.PlainHTTP, n.config.REST.BearerToken = true, "secret"
		n.serve(nodeIP, nil, demand(""))
		expect(t, n.connect(nodeAt(nodeIP)), source.Resource, "")
	})
}

// loopback starts a kubelet on a real socket, and returns it with the configuration and the node for it.
func loopback(tb testing.TB, handler http.HandlerFunc, adjustments ...func(*httptest.Server)) (*httptest.Server, Config, *cluster.Node) {
	ca := pki.NewAuthority("cluster")
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*ca.Server("node-1").TLS()}, NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	for _, adjust := range adjustments {
		adjust(server)
	}
	server.StartTLS()
	tb.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	return server, Config{
		REST:             &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca.CertificatePEM()}},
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
	expect(t, client, source.Resource, "")
	server.Close()
	expect(t, client, source.Resource, holdfast.CauseConnectionRefused)
}

// In TLS 1.3 the verdict comes after the handshake, and races with the request.
func TestRejectedClientCertificate(t *testing.T) {
	_, config, node := loopback(t, healthy, func(s *httptest.Server) { s.TLS.ClientAuth = tls.RequireAnyClientCert })
	client := must(NewConnector(config)).Connect(node)
	defer client.Close()
	for range 20 {
		if detail := expect(t, client, source.Resource, holdfast.CauseHandshake); !strings.Contains(detail, "certificate required") {
			t.Fatalf("detail is %q", detail)
		}
	}
}

func TestCredentialPlugin(t *testing.T) {
	const version = "client.authentication.k8s.io/v1"
	for command, want := range map[string]holdfast.Cause{"echo": "", "false": holdfast.CauseUnauthenticated} {
		_, config, node := loopback(t, demand("Bearer plugged"))
		config.REST.ExecProvider = &clientcmdapi.ExecConfig{
			APIVersion:      version,
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command:         command,
			Args:            []string{`{"apiVersion":"` + version + `","kind":"ExecCredential","status":{"token":"plugged"}}`},
		}
		client := must(NewConnector(config)).Connect(node)
		expect(t, client, source.Resource, want)
		client.Close()
	}
}
