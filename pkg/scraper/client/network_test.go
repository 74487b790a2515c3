package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/memnet"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

const (
	resolution = 15 * time.Second
	giveUp     = 3 * time.Minute
	nodeIP     = "127.0.0.1"
	nodeBody   = "node_cpu_usage_seconds_total 5 1000\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// network is an in-memory network for use in a synctest bubble, with a certificate authority and a configuration to reach it.
type network struct {
	*memnet.Network
	t      *testing.T
	ca     *pki.Pair
	config Config
}

func newNetwork(t *testing.T) *network {
	n := &network{Network: memnet.New(t), t: t, ca: pki.NewAuthority("cluster")}
	n.config = Config{
		REST: &rest.Config{
			Dial: n.Dial, TLSClientConfig: rest.TLSClientConfig{CAData: n.ca.CertificatePEM()},
			Proxy: http.ProxyURL(nil), // whatever the environment says
		},
		AddressTypes:     []string{"InternalIP"},
		Port:             10250,
		MaxResponseBytes: 1 << 20,
		Resolution:       resolution,
	}
	return n
}

func kubeletPort(host string) string { return net.JoinHostPort(host, "10250") }

// serve starts a kubelet at host. With no certificate it speaks plain HTTP.
func (n *network) serve(host string, certificate *pki.Pair, handler http.HandlerFunc) {
	n.Serve(kubeletPort(host), certificate, handler)
}

func (n *network) expectDials(hosts ...string) {
	n.t.Helper()
	var want []string
	for _, host := range hosts {
		want = append(want, kubeletPort(host))
	}
	if diff := cmp.Diff(want, n.TakeDials()); diff != "" {
		n.t.Errorf("dials (-want +got):\n%s", diff)
	}
}

func (n *network) expectConnections(want int) {
	n.t.Helper()
	synctest.Wait()
	if open := n.Connections(); open != want {
		n.t.Errorf("%d connections are open, want %d", open, want)
	}
}

func stranger() *pki.Pair { return pki.NewAuthority("stranger") }

func (n *network) connect(node *cluster.Node) *Client {
	client := must(NewConnector(n.config)).Connect(node)
	n.t.Cleanup(client.Close)
	return client
}

// kubelet starts a trusted kubelet at nodeIP, and returns its client.
func (n *network) kubelet(handler http.HandlerFunc) *Client {
	n.serve(nodeIP, n.ca.Server(nodeIP), handler)
	return n.connect(nodeAt(nodeIP))
}

func nodeAt(hosts ...string) *cluster.Node {
	node := &cluster.Node{Meta: cluster.Meta{Name: "node-1"}}
	for _, host := range hosts {
		node.Addresses = append(node.Addresses, cluster.Address{Type: "InternalIP", Host: host})
	}
	return node
}

func healthy(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == source.Of(source.Summary).Path {
		_, _ = io.WriteString(w, `{"node":{"cpu":{"usageCoreNanoSeconds":5000000000}}}`)
		return
	}
	_, _ = io.WriteString(w, nodeBody)
}

func hung(_ http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
}

// expect reads an endpoint and checks the cause, which is "" for a reading. It returns the detail.
func expect(t *testing.T, client *Client, endpoint source.ID, want holdfast.Cause) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), giveUp)
	defer cancel()
	reading, failure := client.Read(ctx, endpoint)
	if (reading == nil) == (failure == nil) {
		t.Errorf("Read(%s) = %v, %v; want exactly one", endpoint, reading, failure)
	}
	if failure == nil {
		failure = &source.Failure{}
	}
	if failure.Cause != want {
		t.Errorf("Read(%s) has cause %q (%s), want %q", endpoint, failure.Cause, failure.Detail, want)
	}
	return failure.Detail
}
