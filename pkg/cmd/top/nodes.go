package top

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// nodes returns every node that the options select, also those with no value.
func (r *round) nodes(ctx context.Context) ([]*row, error) {
	rows, err := r.values(ctx, "")
	if err != nil {
		return nil, err
	}
	err = client.EachPage(ctx, r.client, r.query(), func(page *corev1.NodeList) {
		for i := range page.Items {
			name := types.NamespacedName{Name: page.Items[i].Name}
			if rows[name] == nil {
				rows[name] = missing(name)
			}
			r.setAvailable(&rows[name].figures, &page.Items[i].Status)
		}
	})
	err = r.tolerate(err, "Nodes that have no value are left out. Percentages of a node are unknown.")
	if err == nil && r.wide && len(rows) > 0 {
		err = r.tolerate(r.addReservations(ctx, rows), "Requests and limits are unknown.")
	}
	return slices.Collect(maps.Values(rows)), err
}

func (r *round) setAvailable(f *figures, node *corev1.NodeStatus) {
	list := node.Allocatable
	if r.OfCapacity {
		list = node.Capacity
	}
	f[cpu][available], f[memory][available] = cpu.in(list), memory.in(list)
	if s := node.NodeInfo.Swap; s != nil && s.Capacity != nil {
		f[swap][available] = exactly(float64(*s.Capacity))
	} else if r.isTable() {
		f[swap][usage] = figure{} // as in kubectl top
	}
}

// addReservations gives each node the requests and limits of the pods that hold room on it: all that are bound to it and have not ended.
func (r *round) addReservations(ctx context.Context, nodes map[types.NamespacedName]*row) error {
	terms := allOf("status.phase!=Succeeded", "status.phase!=Failed", fieldIs("spec.nodeName", r.Name))
	err := r.eachPod(ctx, client.Query{Version: "v1", Resource: client.Pods, Fields: terms, As: client.Protobuf}, func(pod *corev1.Pod) {
		if node := nodes[types.NamespacedName{Name: pod.Spec.NodeName}]; node != nil {
			var reserved figures
			reserved.reserve(pod)
			node.figures.add(&reserved)
		}
	})
	for _, node := range nodes { // One with no pods has sums too, of 0.
		for id := range swap {
			node.figures[id][request].known, node.figures[id][limit].known = err == nil, err == nil
		}
	}
	return err
}
