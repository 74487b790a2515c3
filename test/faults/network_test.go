package faults

import (
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/scraper/client"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/memnet"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

// How long a write to a dead connection takes to end it.
const (
	// tcpTimeout is the kernel's. pkg/scraper/transport sets it, and tests it on real sockets.
	tcpTimeout = 7 * time.Second
	// proxyTimeout is for a proxy that acknowledges for a dead peer, until Linux's default retries run out.
	proxyTimeout = 15 * time.Minute
)

// network is a cluster's network and its certificate authority.
type network struct {
	*memnet.Network
	t         *testing.T
	authority *pki.Pair
}

func newNetwork(t *testing.T) *network {
	return &network{Network: memnet.New(t), t: t, authority: pki.NewAuthority("cluster")}
}

// restConfig has the credentials that only kubelets may get.
func (n *network) restConfig() *rest.Config {
	return &rest.Config{Dial: n.Dial, BearerToken: "secret", TLSClientConfig: rest.TLSClientConfig{CAData: n.authority.CertificatePEM()}}
}

func (n *network) connector(maxResponseBytes int64) *client.Connector {
	connector, err := client.NewConnector(client.Config{
		REST:         n.restConfig(),
		AddressTypes: []string{"InternalIP"}, Port: 10250, MaxResponseBytes: maxResponseBytes, Resolution: round, RequestTimeout: timeout,
		ExporterPorts: map[source.Server]int{source.WindowsExporter: 9100, source.NodeExporter: 9100},
	})
	if err != nil {
		n.t.Fatal(err)
	}
	return connector
}

// serve answers at address with a certificate for the node's name alone, as kubeadm's kubelets have.
func (n *network) serve(address, node string, handler http.Handler) (stop func()) {
	return n.Serve(address, n.authority.Server(node), handler)
}
