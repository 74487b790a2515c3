package client

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Owner is an object that controls others.
type Owner struct{ Namespace, Kind, Name string }

// OwnerOf returns the controller of an object of this kind, or else the object itself. A static pod's Node is no workload.
func OwnerOf(kind string, object *metav1.ObjectMeta) Owner {
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil && controller.Kind != "Node" {
		return Owner{object.Namespace, controller.Kind, controller.Name}
	}
	return Owner{object.Namespace, kind, object.Name}
}
