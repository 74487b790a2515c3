package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const instructions = `The cluster stays up until you press Ctrl-C. In another terminal:

  export KUBECONFIG=%q
  export PATH=%q:%q:"$PATH"

  kubectl top nodes
  holdfast top pods -A -o wide
  holdfast top pods -A --group-by workload
  kubectl label node win-1 wedged=true   # hang its runtime: stale within 25 s
  kubectl get nodemetrics
  holdfast top pods -A --node win-1
  holdfast doctor
  kubectl label node win-1 wedged-       # heal it

A wedged Linux node stays live from cAdvisor, and win-2 from its exporter. holdfast logs to %s.

`

// stayUp hangs the runtime of each node while it has the label, until the context ends.
func (d *demo) stayUp(ctx context.Context) {
	fmt.Printf(instructions, d.bed.Kubeconfig, filepath.Dir(d.bed.Holdfast()), filepath.Dir(d.bed.KubectlPath), d.holdfast.LogPath)
	wedged := map[string]bool{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		list, err := d.bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return // The next second tries again.
		}
		for _, object := range list.Items {
			node, wedge := d.nodes[object.Name], object.Labels["wedged"] == "true"
			switch {
			case node == nil || wedge == wedged[object.Name]:
			case wedge:
				node.SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung})
				fmt.Printf("The runtime on %s hangs.\n", object.Name)
			default:
				node.Heal()
				fmt.Printf("The runtime on %s recovers.\n", object.Name)
			}
			wedged[object.Name] = wedge
		}
	}, time.Second)
}
