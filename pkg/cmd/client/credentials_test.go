package client

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

func TestABadCredentialIsNamed(t *testing.T) {
	authority := pki.NewAuthority("cluster")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*authority.Server("127.0.0.1").TLS()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	plugin := func(command string, args ...string) func(*rest.Config) {
		return func(c *rest.Config) {
			c.ExecProvider = &clientcmdapi.ExecConfig{
				Command: command, Args: args, APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			}
		}
	}
	const issued = `{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"secret"}}`
	user := authority.Client("user")
	for _, test := range []struct {
		spoil        func(*rest.Config)
		problem, fix string
	}{
		{func(c *rest.Config) { c.BearerToken = "secret" }, "does not accept your token", "Log in again"},
		{func(c *rest.Config) { c.BearerToken = "secret\n" }, "your token has a line break", "Log in again"},
		{func(c *rest.Config) { c.CertData, c.KeyData = user.CertificatePEM(), user.KeyPEM() }, "does not accept your client certificate", "Log in again"},
		{func(*rest.Config) {}, "no token, client certificate or exec plugin", "Log in again"},
		{plugin("echo", issued), `does not accept what the exec plugin "echo" gave`, "Log in again"},
		{plugin("no-such-plugin"), `the exec plugin "no-such-plugin" gave no credentials: exec: executable no-such-plugin not found`, "plugin is installed"},
		{plugin("false"), `the exec plugin "false" gave no credentials: exec: executable false failed with exit code 1`, "plugin is installed"},
		{plugin("echo", "hello"), `the exec plugin "echo" gave no credentials: decoding stdout`, "plugin is installed"},
		{func(c *rest.Config) { c.CAData = pki.NewAuthority("other").CertificatePEM() }, "certificate signed by unknown authority", "certificate-authority"},
		{func(c *rest.Config) { c.ServerName = "other" }, "the kubeconfig's certificate authority does not vouch for kube-apiserver: x509", "tls-server-name"},
		{func(c *rest.Config) { c.CAData = []byte("garbage") }, "using the kubeconfig: unable to load root certificates", ""},
	} {
		config := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority.CertificatePEM()}}
		test.spoil(config)
		c, err := New(config, "test", nil)
		if err == nil {
			_, err = c.FindGroup(t.Context())
			c.Close()
		}
		if !strings.Contains(err.Error(), test.problem) || !strings.Contains(Fix(err), test.fix) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %q and %q, want %q and %q", err, Fix(err), test.problem, test.fix)
		}
	}
}

// An aggregated server that does not accept kube-apiserver's certificate gives 401 too.
func TestARefusalFromBehindTheAggregatorIsNotTheUsers(t *testing.T) {
	c := connect(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/apis/") {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, "{}")
	})
	if _, err := c.FindGroup(t.Context()); err == nil || !strings.Contains(err.Error(), "holdfast does not answer") {
		t.Errorf("got %v", err)
	}
}
