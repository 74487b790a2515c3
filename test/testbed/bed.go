// Package testbed runs a real Kubernetes control plane on loopback, with
// simulated kubelets below it and a metrics server behind its aggregator.
//
//	bed := &testbed.Bed{}
//	err := bed.Start(ctx)
//	defer bed.Stop()
//	node, err := bed.AddNode(ctx, kubeletsim.Node{Name: "win-1", Windows: true})
//	server := &testbed.Server{}
//	err = bed.StartServer(ctx, server)
//	err = bed.Aggregate(ctx, server)
//	out, err := bed.Kubectl(ctx, "top", "nodes")
package testbed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

// Bed is one cluster. The zero value is ready to Start. Once it has started,
// its methods are safe for concurrent use.
type Bed struct {
	// Controllers are the ones that kube-controller-manager runs, such as
	// "namespace-controller". With none it is not started. Those that judge
	// nodes never run, because simulated kubelets send no heartbeat.
	Controllers []string
	// APIServerArgs and ControllerManagerArgs follow the bed's own, and so override them.
	APIServerArgs, ControllerManagerArgs []string
	// BeforeAPIServer runs when only etcd is up. It may call ServeKubelet.
	BeforeAPIServer func(ctx context.Context, etcdURL string) error
	// KubeletAuth makes kubelets check every caller with kube-apiserver. Nil lets anyone in.
	KubeletAuth *KubeletAuth

	// The rest is set by Start.

	// Dir holds all data, keys and logs. Stop removes it.
	Dir string
	// Kubeconfig, Config and the clients are a cluster administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// KubectlPath is the program that Kubectl runs.
	KubectlPath                        string
	Etcd, APIServer, ControllerManager *Process

	root      string // of the repository
	ca        *pki.Pair
	removeDir func() error
	// exporterPort is the same on every node's address.
	exporterPort int

	mu        sync.Mutex
	processes []*Process
	nodes     []*Node
	exporters []*http.Server
	addresses int // loopback addresses handed out
}

// Start brings the control plane up. If it fails it leaves nothing behind.
// The context bounds the start only.
func (b *Bed) Start(ctx context.Context) (err error) {
	if b.root, err = repositoryRoot(); err != nil {
		return err
	}
	if b.Dir, b.removeDir, err = makeTempDir(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Stop())
		}
	}()
	if b.KubectlPath, err = b.Tool(ctx, "kubectl"); err != nil {
		return err
	}
	if b.exporterPort, err = freePort(); err != nil {
		return err
	}
	apiPort, err := freePort()
	if err != nil {
		return err
	}
	if err := b.createCredentials(apiPort); err != nil {
		return err
	}
	etcdURL, err := b.startEtcd(ctx)
	if err != nil {
		return err
	}
	if b.BeforeAPIServer != nil {
		if err := b.BeforeAPIServer(ctx, etcdURL); err != nil {
			return err
		}
	}
	if err := b.startAPIServer(ctx, apiPort, etcdURL); err != nil {
		return err
	}
	if len(b.Controllers) == 0 {
		return nil
	}
	return b.startControllerManager(ctx)
}

// Stop kills every process, closes every kubelet and removes Dir. It may be called again.
func (b *Bed) Stop() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, process := range slices.Backward(b.processes) {
		process.Kill()
	}
	for _, node := range b.nodes {
		node.Close()
	}
	for _, exporter := range b.exporters {
		_ = exporter.Close()
	}
	b.processes, b.nodes, b.exporters = nil, nil, nil
	if b.removeDir == nil {
		return nil
	}
	return b.removeDir()
}

// AwaitAPIServer waits until kube-apiserver is ready, as after APIServer.Start.
func (b *Bed) AwaitAPIServer(ctx context.Context) error {
	return b.APIServer.await(ctx, func(ctx context.Context) error {
		if err := b.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		// An aggregated server reads this as it starts, to learn whom to trust.
		_, err := b.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
		return err
	})
}

func (b *Bed) startEtcd(ctx context.Context) (url string, err error) {
	var urls [2]string
	for i := range urls {
		port, err := freePort()
		if err != nil {
			return "", err
		}
		urls[i] = "http://" + loopback(port)
	}
	url, peerURL := urls[0], urls[1]
	b.Etcd, err = b.startTool(ctx, "etcd",
		"--data-dir="+b.path("etcd"),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--quota-backend-bytes=8589934592", // A benchmark's 150,000 pods pass the default.
		"--unsafe-no-fsync",
	)
	if err != nil {
		return "", err
	}
	return url, b.Etcd.await(ctx, func(ctx context.Context) error { return probe(ctx, &rest.Config{Host: url}, "/health") })
}

func (b *Bed) startAPIServer(ctx context.Context, port int, etcdURL string) (err error) {
	b.APIServer, err = b.startTool(ctx, "kube-apiserver", append([]string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1",
		fmt.Sprint("--secure-port=", port),
		// With these three, no object leads anyone off the loopback interface.
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=127.255.255.0/24",

		"--tls-cert-file=" + b.path("serving.crt"),
		"--tls-private-key-file=" + b.path("serving.key"),
		"--client-ca-file=" + b.path("ca.crt"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://localhost",
		"--service-account-key-file=" + b.path("token.key"),
		"--service-account-signing-key-file=" + b.path("token.key"),

		"--requestheader-client-ca-file=" + b.path("proxy-ca.crt"),
		"--requestheader-allowed-names=" + frontProxyUser,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + b.path("proxy.crt"),
		"--proxy-client-key-file=" + b.path("proxy.key"),

		// Each of these leaves work for a controller that does not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}, b.APIServerArgs...)...)
	if err != nil {
		return err
	}
	return b.AwaitAPIServer(ctx)
}

func (b *Bed) startControllerManager(ctx context.Context) (err error) {
	b.ControllerManager, err = b.startTool(ctx, "kube-controller-manager", append([]string{
		"--kubeconfig=" + b.Kubeconfig,
		"--leader-elect=false",
		"--secure-port=0",
		"--controllers=-node-lifecycle-controller,-taint-eviction-controller," + strings.Join(b.Controllers, ","),
	}, b.ControllerManagerArgs...)...)
	return err
}

func (b *Bed) startTool(ctx context.Context, name string, args ...string) (*Process, error) {
	program, err := b.Tool(ctx, name)
	if err != nil {
		return nil, err
	}
	return b.startProcess(name, program, args, nil)
}

func (b *Bed) startProcess(name, program string, args, env []string) (*Process, error) {
	process := &Process{LogPath: b.path(name + ".log"), program: program, args: args, env: append(b.environment(), env...)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.processes = append(b.processes, process)
	return process, process.Start()
}

// environment is all that a child inherits. Proxy settings, or the variables
// of a pod that the tests run in, would lead it away from the bed.
func (b *Bed) environment() []string {
	return []string{"HOME=" + b.Dir, "TMPDIR=" + b.Dir}
}

func (b *Bed) path(name string) string { return filepath.Join(b.Dir, name) }
