package nodecondition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// RemoveFromAll removes the condition from every Node that has it, and returns their names.
func RemoveFromAll(ctx context.Context, nodes corev1client.NodeInterface) (names []string, _ error) {
	var errs []error
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return nodes.List(ctx, options)
	})
	err := list.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == sample.ConditionType }) {
			return nil
		}
		node.ResourceVersion = "" // whatever else has changed meanwhile
		if err := patch(ctx, nodes, node, nil, metav1.PatchOptions{}); err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", node.Name, err))
		} else {
			names = append(names, node.Name)
		}
		return nil
	})
	return names, errors.Join(append(errs, err)...)
}
