package main

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// The demo wedges these two nodes. Only the second has windows_exporter.
const heldNode, liveNode = "win-1", "win-2"

// webCores is the load of each of web's four pods at first, which is just under the target of its HPA.
const webCores = 0.236

// webBusyCores is web's whole load later on. It just fits eight pods, and puts seven past the HPA's tolerance of a tenth.
// So the HPA ends at eight even if its first figures average the load from before the rise with that from after.
const webBusyCores = 1.98

// populate starts the nodes and their workloads. One asks for far more than it uses, and one is near its memory limit.
func (d *demo) populate(ctx context.Context) (err error) {
	cache := kubeletsim.Pod{
		Namespace: "shop", Name: "cache-0", Containers: []kubeletsim.Container{app(load(0.12, 1024), load(0.1, 1100), 1100)},
		Owner: &metav1.OwnerReference{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "cache", UID: "cache", Controller: new(true)},
	}
	for _, spec := range []kubeletsim.Node{
		{Name: "linux-1", Load: load(0.85, 3100), Pods: []kubeletsim.Pod{cache}},
		{Name: "linux-2", Load: load(1.4, 5200)},
		{Name: heldNode, Windows: true, Load: load(1.87, 6400)},
		{Name: liveNode, Windows: true, Load: load(0.62, 4100)},
	} {
		if d.nodes[spec.Name], err = d.bed.AddNode(ctx, spec); err != nil {
			return err
		}
	}
	on := func(names ...string) (nodes []*testbed.Node) {
		for _, name := range names {
			nodes = append(nodes, d.nodes[name])
		}
		return nodes
	}
	d.workloads = []*testbed.Workload{
		{Namespace: metav1.NamespaceDefault, Name: "web", Nodes: on(heldNode, liveNode, heldNode, liveNode), Container: app(load(webCores, 310), load(0.5, 400), 512)},
		{Namespace: "shop", Name: "api", Nodes: on("linux-1", "linux-2"), Container: app(load(0.16, 420), load(2, 4096), 4096)},
		{Namespace: "finance", Name: "billing", Nodes: on(heldNode), Container: app(load(0.6, 900), load(0.5, 1024), 2048)},
		{Namespace: "finance", Name: "worker", Nodes: on("linux-2"), Container: app(load(0.95, 2300), load(1, 2048), 3072)},
	}
	_, err = d.nodes[liveNode].ServeExporter(exportersim.Faults{})
	for _, w := range d.workloads {
		err = errors.Join(err, d.bed.Deploy(ctx, w))
	}
	return err
}

func app(use, request kubeletsim.Load, limitMebibytes float64) kubeletsim.Container {
	return kubeletsim.Container{Name: "app", Load: use, RequestCores: request.Cores, RequestMemory: request.Memory, LimitMemory: limitMebibytes * kubeletsim.MiB}
}

func load(cores, mebibytes float64) kubeletsim.Load {
	return kubeletsim.Load{Cores: cores, Memory: mebibytes * kubeletsim.MiB}
}
