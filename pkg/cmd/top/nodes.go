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
	rows, err := r.values(ctx)
	if err != nil {
		return nil, err
	}
	q := client.Query{Version: "v1", Resource: "nodes", Labels: r.LabelSelector, Fields: r.fields(), As: client.Protobuf}
	err = client.EachPage(ctx, r.client, q, func(page *corev1.NodeList) {
		for i := range page.Items {
			name := types.NamespacedName{Name: page.Items[i].Name}
			if rows[name] == nil {
				rows[name] = missing(name)
			}
			r.setAvailable(&rows[name].measures, &page.Items[i].Status)
		}
	})
	if err := r.tolerate(err, "Nodes that have no value are left out. Percentages of a node are unknown."); err != nil {
		return nil, err
	}
	nodes := slices.Collect(maps.Values(rows))
	if !r.wide || len(nodes) == 0 {
		return nodes, nil
	}
	return nodes, r.tolerate(r.addReservations(ctx, nodes), "Requests and limits are unknown.")
}

func (r *round) setAvailable(m *measures, node *corev1.NodeStatus) {
	available := node.Allocatable
	if r.OfCapacity {
		available = node.Capacity
	}
	m[cpu].available, m[memory].available = cpu.in(available), memory.in(available)
	if s := node.NodeInfo.Swap; s != nil && s.Capacity != nil {
		m[swap].available = exactly(float64(*s.Capacity))
	}
}

// addReservations gives each node the requests and limits of the pods that hold room on it: all that are bound to it and have not ended.
func (r *round) addReservations(ctx context.Context, nodes []*row) error {
	sums := map[string]*measures{}
	for _, node := range nodes {
		sums[node.Name] = &measures{}
		sums[node.Name].reserve(reservation{})
	}
	q := client.Query{Version: "v1", Resource: "pods", Fields: joinTerms("status.phase!=Succeeded", "status.phase!=Failed", fieldIs("spec.nodeName", r.Name))}
	err := r.eachPod(ctx, q, func(pod *corev1.Pod) {
		if sum := sums[pod.Spec.NodeName]; sum != nil {
			var part measures
			part.reserve(reservationOf(pod))
			sum.add(&part)
		}
	})
	if err != nil {
		return err
	}
	for _, node := range nodes {
		for id, sum := range sums[node.Name][:swap] {
			node.measures[id].reserve(sum.request, sum.limit)
		}
	}
	return nil
}
