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

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

type demo struct {
	bed      *testbed.Bed
	holdfast *testbed.Server
	nodes    map[string]*testbed.Node
	metrics  metricsclient.MetricsV1beta1Interface
}

// play runs holdfast with the settings of its manifests, so the waits are those of a real cluster.
func (d *demo) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := step("Starting two Linux and two Windows kubelets (simulated), and holdfast", func() error { return d.install(ctx) }); err != nil {
		return err
	}
	if err := d.scene(ctx, "Waiting for the first value of every node and pod", false, "top nodes", "top pods"); err != nil {
		return err
	}

	fmt.Printf("The container runtime on %s now hangs. Under metrics-server the node would turn <unknown>.\n", victim)
	d.nodes[victim].SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung})
	if err := d.scene(ctx, "Waiting up to 25 s for "+victim+" to go stale", true, "top nodes", "top pods", "get nodemetrics"); err != nil {
		return err
	}

	fmt.Printf("The runtime on %s recovers.\n", victim)
	d.nodes[victim].Heal()
	return d.scene(ctx, "Waiting up to 15 s for "+victim+" to be fresh", false, "top nodes", "get nodemetrics")
}

func (d *demo) install(ctx context.Context) (err error) {
	for _, spec := range cluster() {
		if d.nodes[spec.Name], err = d.bed.AddNode(ctx, spec); err != nil {
			return err
		}
	}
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

// scene waits until the victim is stale or fresh, then shows some kubectl commands.
func (d *demo) scene(ctx context.Context, waitingFor string, stale bool, commands ...string) error {
	if err := step(waitingFor, func() error {
		return testbed.Await(ctx, func(ctx context.Context) error { return d.check(ctx, stale) })
	}); err != nil {
		return fmt.Errorf("%w\nholdfast's log ends:\n%s", err, d.holdfast.LogTail())
	}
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

// check returns nil if every node and pod is served, and just the victim's are stale, or none.
func (d *demo) check(ctx context.Context, victimStale bool) error {
	var errs []error
	for name, node := range d.nodes {
		expect := func(object metav1.Object, err error) {
			if err == nil && (object.GetAnnotations()[sample.AnnotationStale] == "true") != (victimStale && name == victim) {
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
