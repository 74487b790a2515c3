package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

type demo struct {
	bed      *testbed.Bed
	holdfast *testbed.Server
	nodes    map[string]*testbed.Node
	// workloads has web first.
	workloads []*testbed.Workload
	metrics   metricsclient.MetricsV1beta1Interface
}

func (d *demo) install(ctx context.Context) (err error) {
	if err := d.populate(ctx); err != nil {
		return err
	}
	// But for the Windows exporter, the flags are those of the manifests, so the waits are those of a real cluster.
	d.holdfast.Args = d.bed.ExporterFlags()[:1]
	config := rest.CopyConfig(d.bed.Config)
	config.UserAgent, config.WarningHandler = "kubectl", rest.NoWarnings{}
	if d.metrics, err = metricsclient.NewForConfig(config); err != nil {
		return err
	}
	if err := d.bed.StartServer(ctx, d.holdfast); err != nil {
		return err
	}
	return d.bed.Aggregate(ctx, d.holdfast)
}

func (d *demo) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	calm := func(ctx context.Context) error { return d.check(ctx, false) }
	wedged := func(ctx context.Context) error { return d.check(ctx, true) }
	if err := d.scene(ctx, "Waiting for the first value of every node and pod", calm, "top nodes", "top pods -A"); err != nil {
		return err
	}
	if err := d.show(ctx, "autoscale deployment web --min=4 --max=20 --cpu=50%"); err != nil {
		return err
	}

	fmt.Printf("The container runtimes on %s and %s now hang. Under metrics-server both nodes would turn <unknown>.\n", heldNode, liveNode)
	fmt.Printf("Only %s runs windows_exporter. Its load now triples.\n", liveNode)
	d.nodes[heldNode].SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung})
	d.nodes[liveNode].SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung})
	d.nodes[liveNode].SetNodeLoad(load(1.86, 4100))
	if err := d.scene(ctx, "Waiting up to 25 s for "+heldNode+" to go stale", wedged, "top nodes", "top pods", "get nodemetrics -o wide"); err != nil {
		return err
	}
	// doctor exits with 1 for a degraded cluster, so only its report matters here.
	report, _ := d.bed.Run(ctx, d.bed.Holdfast(), "doctor", heldNode)
	fmt.Printf("$ holdfast doctor %s\n%s%s\n", heldNode, report.Stdout, report.Stderr)

	if err := d.autoscale(ctx); err != nil {
		return err
	}

	fmt.Println("Both runtimes recover.")
	d.nodes[heldNode].Heal()
	d.nodes[liveNode].Heal()
	return d.scene(ctx, "Waiting up to 30 s for the marks to go", calm, "top nodes", "get nodemetrics")
}

// scene waits until a check passes, then shows some kubectl commands.
func (d *demo) scene(ctx context.Context, waitingFor string, check func(context.Context) error, commands ...string) error {
	if err := step(waitingFor, func() error { return testbed.Await(ctx, check) }); err != nil {
		return fmt.Errorf("%w\nholdfast's log ends:\n%s", err, d.holdfast.LogTail())
	}
	return d.show(ctx, commands...)
}

// show runs kubectl commands, whose arguments have no spaces.
func (d *demo) show(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		out, err := d.bed.Kubectl(ctx, strings.Fields(command)...)
		if err != nil {
			return err
		}
		fmt.Printf("\n$ kubectl %s\n%s%s", command, out.Stderr, out.Stdout)
	}
	fmt.Println()
	return nil
}

// check returns nil if every node and pod is served, with the marks of the wedge or with none.
func (d *demo) check(ctx context.Context, wedged bool) error {
	var errs []error
	for name, node := range d.nodes {
		expect := func(object metav1.Object, err error) {
			has := func(mark string) bool { return object.GetAnnotations()[mark] != "" }
			if err == nil && (has(holdfast.AnnotationStale) != (wedged && name == heldNode) || has(holdfast.AnnotationSource) != (wedged && name == liveNode)) {
				err = fmt.Errorf("%s has the annotations %v", object.GetName(), object.GetAnnotations())
			}
			errs = append(errs, err)
		}
		expect(d.metrics.NodeMetricses().Get(ctx, name, metav1.GetOptions{}))
		for _, pod := range node.Pods() {
			expect(d.metrics.PodMetricses(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{}))
		}
	}
	return errors.Join(errs...)
}

// step says what is about to take time, and then how long it took.
func step(what string, do func() error) error {
	fmt.Printf("%s ... ", what)
	began := time.Now()
	if err := do(); err != nil {
		fmt.Println("failed")
		return err
	}
	fmt.Printf("%.1f s\n", time.Since(began).Seconds())
	return nil
}
