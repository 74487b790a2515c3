package faults

import (
	"context"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// The timings of the shipped manifests.
const (
	round      = 15 * time.Second
	timeout    = 10 * time.Second
	staleAfter = round + timeout
)

func policy() storage.Policy {
	return storage.Policy{Resolution: round, RequestTimeout: timeout, StaleHold: 24 * time.Hour, ControllerHold: 90 * time.Second}
}

// rig is holdfast, short of its HTTP front, scraping simulated kubelets.
type rig struct {
	*testing.T
	// Kubelet is the node under test. It uses 1000m, and its pod "web" 200m + 100m.
	*sim.Kubelet

	network  *network
	kubelets []*sim.Kubelet
	cluster  *cluster.Cluster
	scraper  *scraper.Scraper
	store    *storage.Store
	health   *health.Tracker
	registry *prometheus.Registry
	// unplug closes the port of the node under test.
	unplug func()
	// exporter is on the node under test, if a setup has asked for one.
	exporter       *exportersim.Exporter
	unplugExporter func()

	config scraper.Config
	// state is the ConfigMap that outlives a restart of holdfast, or nil. exit ends the process that runs now.
	state *configMap
	exit  func()
}

// setup adjusts the node under test, or the scraper, before they start.
type setup func(*sim.Node, *scraper.Config)

func windows(node *sim.Node, _ *scraper.Config) { node.Windows = true }

func linux(*sim.Node, *scraper.Config) {}

// fromStart has the replies spoiled from first contact.
func fromStart(faults ...sim.ReplyFault) setup {
	return func(node *sim.Node, _ *scraper.Config) { node.Faults.Replies = faults }
}

func withPod(pod sim.Pod) setup {
	return func(node *sim.Node, _ *scraper.Config) { node.Pods = []sim.Pod{pod} }
}

func web(extra ...sim.Container) sim.Pod {
	return sim.Pod{Name: "web", Containers: append([]sim.Container{
		{Name: "app", Load: sim.Load{Cores: 0.2, Memory: 200 * sim.MiB}},
		{Name: "proxy", Kind: sim.Sidecar, Load: sim.Load{Cores: 0.1, Memory: 100 * sim.MiB}},
	}, extra...)}
}

// run runs a test on virtual time. It fails if any goroutine outlives it.
func run(t *testing.T, name string, test func(*rig), setups ...setup) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { test(start(t, setups)) })
	})
}

// onBoth runs a test on a Linux node and on a Windows one.
func onBoth(t *testing.T, name string, test func(*rig), setups ...setup) {
	run(t, name+"/linux", test, setups...)
	run(t, name+"/windows", test, append(slices.Clone(setups), windows)...)
}

func start(t *testing.T, setups []setup) *rig {
	r := &rig{T: t, network: newNetwork(t), cluster: cluster.New()}
	connector := r.network.connector(256 << 10)

	node := sim.Node{Name: "node-1", Pods: []sim.Pod{web()}}
	config := scraper.Config{GiveUpAfter: 3 * time.Minute, Connect: func(n *cluster.Node) scraper.Kubelet { return connector.Connect(n) }}
	for _, adjust := range setups {
		adjust(&node, &config)
	}
	r.Kubelet, r.unplug = r.add(node)
	if wanted, ok := config.Exporters.(exporterWanted); ok {
		r.addExporter(wanted.faults)
		config.Exporters = connector
	}

	r.config = config
	r.launch(t.Context())
	t.Cleanup(func() { r.exit() })
	return r
}

// launch starts a holdfast process, which knows only what is in the ConfigMap.
func (r *rig) launch(ctx context.Context) {
	r.store, r.registry = storage.NewStore(policy()), prometheus.NewPedanticRegistry()
	r.health = health.NewTracker(r.store)
	r.registry.MustRegister(report.NewGauges(r.health, r.cluster.PodsOn))
	ctx, cancel := context.WithCancel(ctx)
	go r.health.Run(ctx)
	r.scraper = scraper.New(r.config, r.cluster, r.store, r.registry)
	r.exit = func() {
		cancel()
		r.scraper.Wait()
	}
	if r.state != nil {
		r.saveState()
	}
	r.scraper.Start(ctx)
}

// add starts a kubelet that listens at the last of its node's addresses.
func (r *rig) add(node sim.Node) (_ *sim.Kubelet, unplug func()) {
	k := sim.New(node)
	addresses := k.Node().Status.Addresses
	unplug = r.network.serve(net.JoinHostPort(addresses[len(addresses)-1].Address, "10250"), node.Name, k)
	r.Cleanup(func() {
		k.Close()
		unplug()
	})
	r.kubelets = append(r.kubelets, k)
	r.report()
	return k, unplug
}

// report brings the cluster up to date with the kubelets, as their status updates would.
func (r *rig) report() {
	var nodes []*cluster.Node
	var pods []*cluster.Pod
	for _, k := range r.kubelets {
		nodes = append(nodes, cluster.SlimNode(k.Node()))
		for _, pod := range k.Pods() {
			if pod.Status.Phase == corev1.PodRunning {
				pods = append(pods, cluster.SlimPod(pod))
			}
		}
	}
	r.cluster.Load(nodes, pods)
}

func internalIPs(hosts ...string) (addresses []corev1.NodeAddress) {
	for _, host := range hosts {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: host})
	}
	return addresses
}

func (r *rig) spoil(faults ...sim.ReplyFault) { r.SetFaults(sim.Faults{Replies: faults}) }

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// warmUp passes first contact, and checks that all is well before a fault begins.
func (r *rig) warmUp() {
	r.Helper()
	r.wait(4*round + 300*time.Millisecond)
	r.expect(time.Second, nodeFresh, podFresh)
}

func (r *rig) snapshot() *storage.Snapshot { return r.store.Get(r.Name()) }

func (r *rig) assess() *health.Assessment { return r.health.Assess(r.snapshot(), time.Now()) }

func (r *rig) nodeView() storage.View { return r.assess().View }

func (r *rig) podView() storage.View {
	pod := r.cluster.Pod("default", "web")
	return r.health.PodView(r.store.Get(pod.Node), pod, time.Now())
}

func (r *rig) diagnose() holdfast.Diagnosis {
	return r.assess().Diagnose(r.cluster.PodsOn(r.Name()))
}
