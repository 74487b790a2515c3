package server

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/client"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/memnet"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

// accounts makes the token "scoped", unless it has an error to give.
type accounts struct{ err error }

func (a accounts) CreateToken(_ context.Context, _ string, r *authenticationv1.TokenRequest, _ metav1.CreateOptions) (*authenticationv1.TokenRequest, error) {
	r.Status.Token = "scoped"
	return r, a.err
}

func TestKubeletsGetHoldfastsOwnCredentialsOnlyIfAskedTo(t *testing.T) {
	for name, test := range map[string]struct {
		accounts  client.Accounts
		sendToken bool
		want      string
	}{
		"by default":                {nil, true, `"Bearer own" and 1 certificates`},
		"with a service account":    {accounts{}, true, `"Bearer scoped" and 0 certificates`},
		"when that gives no token":  {accounts{context.DeadlineExceeded}, true, "no request"},
		"with the token turned off": {nil, false, `"" and 1 certificates`},
	} {
		synctest.Test(t, func(t *testing.T) {
			network, authority, got := memnet.New(t), pki.NewAuthority("cluster"), "no request"
			network.Serve("127.0.0.1:10250", authority.Server("node"), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				got = fmt.Sprintf("%q and %d certificates", r.Header.Get("Authorization"), len(r.TLS.PeerCertificates))
			}))
			own := authority.Server("holdfast")
			base := &rest.Config{Dial: network.Dial, BearerToken: "own"}
			base.CAData, base.CertData, base.KeyData = authority.CertificatePEM(), own.CertificatePEM(), own.KeyPEM()

			var tokens *client.Tokens
			if test.accounts != nil {
				tokens = client.NewTokens(test.accounts, nil, "reader")
				go tokens.Run(t.Context())
			}
			o := &Options{kubelet: kubeletOptions{addressTypes: []string{"InternalIP"}, port: 10250, sendToken: test.sendToken}}
			o.policy.Resolution = time.Minute
			o.kubelet.maxResponseSize.Quantity.Set(1 << 20)
			connector, err := o.kubeletConnector(base, tokens, func(*x509.Certificate) bool { return false })
			if err != nil {
				t.Fatal(err)
			}
			kubelet := connector.Connect(&cluster.Node{Meta: cluster.Meta{Name: "node"}, Addresses: []cluster.Address{{Type: "InternalIP", Host: "127.0.0.1"}}})
			defer kubelet.Close()
			_, _ = kubelet.Read(t.Context(), source.Resource)
			if got != test.want {
				t.Errorf("%s, the kubelet gets %s, want %s", name, got, test.want)
			}
		})
	}
}
