package testbed

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

// Node is a simulated kubelet that listens on loopback, over TLS and HTTP/2.
// The Kubelet's own methods change what it reports, and never the API's objects.
type Node struct {
	*kubeletsim.Kubelet
	// Address is where it listens.
	Address netip.AddrPort

	bed         *Bed
	server      *http.Server
	certificate atomic.Pointer[tls.Certificate]
}

// AddNode is ServeKubelet, then Register.
func (b *Bed) AddNode(ctx context.Context, spec kubeletsim.Node) (*Node, error) {
	node, err := b.ServeKubelet(spec)
	if err != nil {
		return nil, err
	}
	return node, node.Register(ctx)
}

// ServeKubelet starts a kubelet that the API does not know yet. Its Node states
// where it listens, unless spec.Addresses is not nil.
func (b *Bed) ServeKubelet(spec kubeletsim.Node) (*Node, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ip := nodeAddress(b.addresses)
	b.addresses++
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip.AsSlice()})
	if err != nil {
		return nil, fmt.Errorf("kubelet %s: %w", spec.Name, err)
	}
	node := &Node{Address: listener.Addr().(*net.TCPAddr).AddrPort(), bed: b}
	if spec.Addresses == nil {
		spec.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip.String()}}
		spec.Port = int(node.Address.Port())
	}
	node.Kubelet = kubeletsim.New(spec)
	node.certificate.Store(b.ca.Server(spec.Name, ip.String()).TLS())
	node.server = &http.Server{
		Handler:           node.Kubelet,
		ReadHeaderTimeout: time.Minute,
		// Failed handshakes are what some tests are about.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		TLSConfig: &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return node.certificate.Load(), nil
		}},
	}
	if b.KubeletAuth != nil {
		if node.server.Handler, err = b.KubeletAuth.guard(node.Kubelet, b.Client); err != nil {
			_ = listener.Close()
			return nil, err
		}
	}
	go func() { _ = node.server.ServeTLS(listener, "", "") }() // It returns when Close is called.
	b.nodes = append(b.nodes, node)
	return node, nil
}

// Close stops the kubelet for good: its port refuses connections. The API's objects stay.
func (n *Node) Close() {
	_ = n.server.Close()
	n.Kubelet.Close()
}

// SignByStranger gives later connections a certificate from an authority that the cluster does not trust.
func (n *Node) SignByStranger() {
	n.certificate.Store(pki.NewAuthority("stranger").Server(n.Name(), n.Address.Addr().String()).TLS())
}

// Register creates the Node and its pods in the API.
func (n *Node) Register(ctx context.Context) error {
	if _, err := n.bed.Client.CoreV1().Nodes().Create(ctx, n.Node(), metav1.CreateOptions{}); err != nil {
		return err
	}
	for _, pod := range n.Pods() {
		if err := n.register(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// CreatePod starts a pod on the kubelet, and creates it in the API.
func (n *Node) CreatePod(ctx context.Context, spec kubeletsim.Pod) error {
	n.AddPod(spec)
	return n.register(ctx, n.Pod(spec.Namespace, spec.Name))
}

// DeletePod removes a pod from the API at once. The kubelet goes on reporting it until RemovePod.
func (n *Node) DeletePod(ctx context.Context, namespace, name string) error {
	return n.bed.Client.CoreV1().Pods(namespace).Delete(ctx, name, *metav1.NewDeleteOptions(0))
}

// ReportPod writes a pod's present status to the API.
func (n *Node) ReportPod(ctx context.Context, namespace, name string) error {
	pods := n.bed.Client.CoreV1().Pods(namespace)
	pod, err := pods.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	status := n.Pod(namespace, name).Status
	status.QOSClass = pod.Status.QOSClass // the API's to set
	pod.Status = status
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (n *Node) register(ctx context.Context, pod *corev1.Pod) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace}}
	if err := ensure(ctx, n.bed.Client.CoreV1().Namespaces().Create, namespace); err != nil {
		return err
	}
	pods := n.bed.Client.CoreV1().Pods(pod.Namespace)
	created, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	n.SetPodUID(pod.Namespace, pod.Name, created.UID)
	if err := n.ReportPod(ctx, pod.Namespace, pod.Name); err != nil || pod.DeletionTimestamp == nil {
		return err
	}
	// No kubelet confirms the deletion, so the pod stays Terminating.
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
}
