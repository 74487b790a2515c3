package top

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// owner is an object that controls others. Its name is unique within its kind and namespace.
type owner struct{ namespace, kind, name string }

func (o owner) String() string {
	if o.kind == "" {
		return unknown
	}
	return o.kind + "/" + o.name
}

// ownerOf returns an object's controller, or else the object itself. A static pod's Node is no workload.
func ownerOf(kind string, object *metav1.ObjectMeta) owner {
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil && controller.Kind != "Node" {
		return owner{object.Namespace, controller.Kind, controller.Name}
	}
	return owner{object.Namespace, kind, object.Name}
}

// findWorkloads replaces each ReplicaSet and Job among the pods' owners with its own controller, such as a Deployment or a CronJob.
func (r *round) findWorkloads(ctx context.Context, pods []*row) error {
	for _, between := range []struct{ kind, group, resource string }{{"ReplicaSet", "apps", "replicasets"}, {"Job", "batch", "jobs"}} {
		if !slices.ContainsFunc(pods, func(pod *row) bool { return pod.owner.kind == between.kind }) {
			continue
		}
		above := map[owner]owner{}
		q := client.Query{Group: between.group, Version: "v1", Namespace: r.Namespace, Resource: between.resource}
		err := r.eachMetadata(ctx, q, func(object *metav1.ObjectMeta) {
			above[owner{object.Namespace, between.kind, object.Name}] = ownerOf(between.kind, object)
		})
		if err := r.tolerate(err, "Each "+between.kind+" is shown as a workload of its own."); err != nil {
			return err
		}
		for _, pod := range pods {
			if workload, found := above[pod.owner]; found {
				pod.owner = workload
			}
		}
	}
	return nil
}
