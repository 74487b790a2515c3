package client

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Owner is an object that controls others.
type Owner struct{ Namespace, Kind, Name string }

// OwnerOf returns the controller of an object of this kind, or else the object itself. A static pod's Node is no workload.
func OwnerOf(kind string, object *metav1.ObjectMeta) Owner {
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil && controller.Kind != "Node" {
		return Owner{object.Namespace, controller.Kind, controller.Name}
	}
	return Owner{object.Namespace, kind, object.Name}
}

// Workloads has the controller of each ReplicaSet or Job that has been read, such as a Deployment or a CronJob.
type Workloads map[Owner]Owner

// Read adds a namespace's objects of the kind "ReplicaSet" or "Job".
func (w Workloads) Read(ctx context.Context, c *Client, kind, namespace string) error {
	q := Query{Group: map[string]string{"ReplicaSet": "apps", "Job": "batch"}[kind], Version: "v1", Namespace: namespace, Resource: strings.ToLower(kind) + "s"}
	return EachMetadata(ctx, c, q, func(object *metav1.ObjectMeta) { w[Owner{object.Namespace, kind, object.Name}] = OwnerOf(kind, object) })
}

// Of returns the workload of a pod's owner, which is that owner unless something above it has been read.
func (w Workloads) Of(owner Owner) Owner { return cmp.Or(w[owner], owner) }
