package top

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// runningPod is what top keeps of a Pod, so that a large list is never held whole.
type runningPod struct {
	name        types.NamespacedName
	node        string
	owner       owner
	terminating bool
	// reserved is nil unless requests and limits are shown. The key "" is the whole pod's, and the others are its containers'.
	reserved map[string]reservation
}

// pods returns every running pod that the options select, also those with no value. If the
// user may not list pods, it returns only those with a value, and sets missingUnknown.
func (r *round) pods(ctx context.Context) (pods []*row, missingUnknown bool, err error) {
	var rows map[types.NamespacedName]*row
	var running []runningPod
	var listErr error
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		rows, err = r.values(bothCtx)
		return err
	})
	both.Go(func() error {
		running, listErr = r.runningPods(bothCtx)
		return nil // What holdfast says about a failure is the more useful, so let it finish.
	})
	if err := both.Wait(); err != nil {
		return nil, false, err
	}
	if err := r.tolerate(listErr, r.costOfUnlistedPods()); err != nil {
		return nil, false, err
	}

	for _, pod := range running {
		if rows[pod.name] == nil && !pod.terminating {
			rows[pod.name] = missing(pod.name)
		}
		if rows[pod.name] != nil {
			pod.describe(rows[pod.name])
		}
	}
	pods = slices.Collect(maps.Values(rows))
	switch {
	case len(pods) == 0 && r.Node != "":
		err = r.checkNodeExists(ctx)
	case r.GroupBy == byWorkload:
		err = r.findWorkloads(ctx, pods)
	}
	return pods, listErr != nil, err
}

func (r *round) costOfUnlistedPods() string {
	cost := "Pods that have no value are left out."
	if r.wide {
		cost += " Requests and limits are unknown."
	}
	if r.GroupBy == byWorkload {
		cost += " Workloads are unknown."
	}
	return cost
}

func (r *round) runningPods(ctx context.Context) (running []runningPod, err error) {
	keep := func(meta *metav1.ObjectMeta, node string, reserved map[string]reservation) {
		running = append(running, runningPod{
			name: types.NamespacedName{Namespace: meta.Namespace, Name: meta.Name},
			node: node, owner: ownerOf("Pod", meta), terminating: meta.DeletionTimestamp != nil, reserved: reserved,
		})
	}
	q := client.Query{Version: "v1", Namespace: r.Namespace, Resource: "pods", Labels: r.LabelSelector, Fields: r.fields("status.phase=Running")}
	if r.wide || r.GroupBy == byNode {
		err = r.eachPod(ctx, q, func(pod *corev1.Pod) { keep(&pod.ObjectMeta, pod.Spec.NodeName, r.reservations(pod)) })
	} else {
		err = r.eachMetadata(ctx, q, func(meta *metav1.ObjectMeta) { keep(meta, "", nil) })
	}
	return running, err
}

func (r *round) reservations(pod *corev1.Pod) map[string]reservation {
	if !r.wide {
		return nil
	}
	reserved := map[string]reservation{"": reservationOf(pod)}
	if r.Containers {
		for _, statuses := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses, pod.Status.EphemeralContainerStatuses} {
			for i := range statuses {
				reserved[statuses[i].Name] = containerReservation(pod, statuses[i].Name)
			}
		}
	}
	return reserved
}

// describe adds what the Pod says to its row, and to those of its containers.
func (p *runningPod) describe(pod *row) {
	pod.owner = p.owner
	if pod.node == "" {
		pod.node = p.node
	}
	for _, each := range append([]*row{pod}, pod.containers...) {
		if reserved, found := p.reserved[each.container]; found {
			each.measures.reserve(reserved)
		}
	}
}

// checkNodeExists keeps a mistyped name from passing for an empty node. A user who may not read the Node is not told.
func (r *round) checkNodeExists(ctx context.Context) error {
	_, err := client.Get[struct{}](ctx, r.client, client.Query{Version: "v1", Resource: "nodes", Name: r.Node})
	if client.Status(err) == http.StatusNotFound {
		return fmt.Errorf("%q is not among the nodes", r.Node)
	}
	return nil
}
