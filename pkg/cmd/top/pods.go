package top

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// pods returns every running pod that the options select, also those with no value, unless the user may not list pods.
func (r *round) pods(ctx context.Context) ([]*row, error) {
	rows, err := r.values(ctx, r.FieldSelector)
	// The metrics have only a few of a Pod's fields. For the others the list of Pods decides, as in kubectl top.
	unselected := client.Status(err) == http.StatusBadRequest
	if unselected {
		rows, err = r.values(ctx, "")
	}
	if err != nil {
		return nil, err
	}
	err = r.eachPod(ctx, r.query("status.phase=Running", r.FieldSelector), func(pod *corev1.Pod) {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		if rows[name] == nil && pod.DeletionTimestamp == nil {
			rows[name] = missing(name)
		}
		if rows[name] != nil {
			r.describe(rows[name], pod)
		}
	})
	r.missingUnknown = err != nil
	if unselected {
		maps.DeleteFunc(rows, func(_ types.NamespacedName, pod *row) bool { return pod.owner == client.Owner{} })
	} else {
		err = r.tolerate(err, r.costOfUnlistedPods())
	}
	if err != nil {
		return nil, err
	}
	pods := slices.Collect(maps.Values(rows))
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
	if r.wide {
		cost += " Requests and limits are unknown."
	}
	if r.GroupBy == byWorkload {
		cost += " Workloads are unknown."
	}
	return cost
}

// eachPod reads whole Pods only if their metadata is not enough. It holds one page at a time.
func (r *round) eachPod(ctx context.Context, q client.Query, visit func(*corev1.Pod)) error {
	if !r.wide && r.GroupBy != byNode {
		return client.EachMetadata(ctx, r.client, q, func(meta *metav1.ObjectMeta) { visit(&corev1.Pod{ObjectMeta: *meta}) })
	}
	return client.EachPage(ctx, r.client, q, func(page *corev1.PodList) {
		for i := range page.Items {
			visit(&page.Items[i])
		}
	})
}

// describe adds what a Pod says to its row, and to those of its containers.
func (r *round) describe(its *row, pod *corev1.Pod) {
	its.owner, its.Node = client.OwnerOf("Pod", &pod.ObjectMeta), cmp.Or(its.Node, pod.Spec.NodeName)
	if !r.wide {
		return
	}
	its.figures.reserve(pod)
	for _, container := range its.containers {
		if statusOf(pod, container.Container).Name != "" {
			container.figures.reserveContainer(pod, container.Container)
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
	workloads := client.Workloads{}
	for _, kind := range []string{"ReplicaSet", "Job"} {
		if !slices.ContainsFunc(pods, func(pod *row) bool { return pod.owner.Kind == kind }) {
			continue
		}
		if err := r.tolerate(workloads.Read(ctx, r.client, kind, r.namespace), "Each "+kind+" is shown as a workload of its own."); err != nil {
			return err
		}
	}
	for _, pod := range pods {
		pod.owner = workloads.Of(pod.owner)
	}
	return nil
}
