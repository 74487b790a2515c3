package api

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
)

// tables prints both kinds for kubectl get. A list comes here only if withShape has not seen its request.
type tables struct{}

func (tables) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	switch object := object.(type) {
	case *encoding.List:
		return object.Table(), nil
	case *encoding.Item:
		kind := encoding.PodKind
		if object.Node != nil {
			kind = encoding.NodeKind
		}
		return (&encoding.List{ItemKind: kind, Items: []encoding.Item{*object}}).Table(), nil
	default:
		return nil, fmt.Errorf("no table for %T", object)
	}
}
