package top

import (
	"cmp"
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
	owner       client.Owner
	terminating bool
	// reserved is nil unless requests and limits are shown. The key "" is the whole pod's, and the others are its containers'.
	reserved map[string]reservation
}

// pods returns every running pod that the options select, also those with no value, unless the user may not list pods.
func (r *round) pods(ctx context.Context) (pods []*row, err error) {
	var rows map[types.NamespacedName]*row
	values, bothCtx := errgroup.WithContext(ctx)
	values.Go(func() (err error) {
		rows, err = r.values(bothCtx, r.FieldSelector)
		return err
	})
	running, listErr := r.runningPods(bothCtx)
	if err := values.Wait(); err != nil { // What holdfast says about a failure is the more useful.
		return nil, err
	}
	if err := r.tolerate(listErr, r.costOfUnlistedPods()); err != nil {
		return nil, err
	}
	r.missingUnknown = listErr != nil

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
	return pods, err
}

func (r *round) costOfUnlistedPods() string {
	cost := "Pods that have no value are left out."
	if r.isWide() {
		cost += " Requests and limits are unknown."
	}
	if r.GroupBy == byWorkload {
		cost += " Workloads are unknown."
	}
	return cost
}

// runningPods reads whole Pods only if their metadata is not enough.
func (r *round) runningPods(ctx context.Context) (running []runningPod, err error) {
	keep := func(meta *metav1.ObjectMeta, node string, reserved map[string]reservation) {
		running = append(running, runningPod{
			name: types.NamespacedName{Namespace: meta.Namespace, Name: meta.Name},
			node: node, owner: client.OwnerOf("Pod", meta), terminating: meta.DeletionTimestamp != nil, reserved: reserved,
		})
	}
	switch q := r.query("status.phase=Running", r.FieldSelector); {
	case r.isWide():
		err = r.eachPod(ctx, q, func(pod *corev1.Pod) { keep(&pod.ObjectMeta, pod.Spec.NodeName, r.reservations(pod)) })
	case r.GroupBy == byNode:
		err = r.eachPod(ctx, q, func(pod *corev1.Pod) { keep(&pod.ObjectMeta, pod.Spec.NodeName, nil) })
	default:
		err = client.EachMetadata(ctx, r.client, q, func(meta *metav1.ObjectMeta) { keep(meta, "", nil) })
	}
	return running, err
}

func (r *round) reservations(pod *corev1.Pod) map[string]reservation {
	reserved := map[string]reservation{"": reservationOf(pod)}
	if r.Containers {
		for _, status := range statusesOf(pod) {
			reserved[status.Name] = containerReservation(pod, status.Name)
		}
	}
	return reserved
}

// describe adds what the Pod says to its row, and to those of its containers.
func (p *runningPod) describe(pod *row) {
	pod.owner, pod.Node = p.owner, cmp.Or(pod.Node, p.node)
	for _, each := range append([]*row{pod}, pod.containers...) {
		if reserved, found := p.reserved[each.Container]; found {
			each.figures.reserve(reserved)
		}
	}
}

// checkNodeExists keeps a mistyped name from passing for an empty node. A user who may not read the Node is not told.
func (r *round) checkNodeExists(ctx context.Context) error {
	_, err := client.Get[struct{}](ctx, r.client, client.Query{Version: "v1", Resource: client.Nodes, Name: r.Node})
	if client.Status(err) == http.StatusNotFound {
		return fmt.Errorf("%q is not among the nodes", r.Node)
	}
	return nil
}

// findWorkloads replaces each ReplicaSet and Job among the pods' owners with its own controller, such as a Deployment or a CronJob.
func (r *round) findWorkloads(ctx context.Context, pods []*row) error {
	above := map[client.Owner]client.Owner{}
	for _, between := range []struct{ kind, group, resource string }{{"ReplicaSet", "apps", "replicasets"}, {"Job", "batch", "jobs"}} {
		if !slices.ContainsFunc(pods, func(pod *row) bool { return pod.owner.Kind == between.kind }) {
			continue
		}
		q := client.Query{Group: between.group, Version: "v1", Namespace: r.namespace, Resource: between.resource}
		err := client.EachMetadata(ctx, r.client, q, func(object *metav1.ObjectMeta) {
			above[client.Owner{Namespace: object.Namespace, Kind: between.kind, Name: object.Name}] = client.OwnerOf(between.kind, object)
		})
		if err := r.tolerate(err, "Each "+between.kind+" is shown as a workload of its own."); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		pod.owner = cmp.Or(above[pod.owner], pod.owner)
	}
	return nil
}
