package nodecondition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// Remover removes the condition on an operator's word. A failure on one Node does not stop the others.
type Remover struct {
	Nodes corev1client.NodeInterface
	// DryRun has kube-apiserver check each patch, permissions and admission included, and store none.
	DryRun bool
}

// RemoveFromAll clears every Node that has the condition, and returns the names of those that it cleared.
func (r Remover) RemoveFromAll(ctx context.Context) (cleared []string, _ error) {
	var errs []error
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.Nodes.List(ctx, options)
	})
	err := list.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		if !hasCondition(node) {
			return nil
		}
		switch err := r.remove(ctx, node); {
		case err == nil:
			cleared = append(cleared, node.Name)
		case !apierrors.IsNotFound(err): // a remediator may have deleted it since the list
			errs = append(errs, err)
		}
		return nil
	})
	if err != nil {
		errs = append(errs, fmt.Errorf("listing the Nodes: %w", explain(err, "list on nodes")))
	}
	return cleared, errors.Join(errs...)
}

// RemoveFrom is RemoveFromAll for the named Nodes. One that lacks the condition is an error, since another was probably meant.
func (r Remover) RemoveFrom(ctx context.Context, names []string) (cleared []string, _ error) {
	var errs []error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := r.removeByName(ctx, name); err != nil {
			errs = append(errs, err)
		} else {
			cleared = append(cleared, name)
		}
	}
	return cleared, errors.Join(errs...)
}

func (r Remover) removeByName(ctx context.Context, name string) error {
	switch node, err := r.Nodes.Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("node %q does not exist", name)
	case err != nil:
		return fmt.Errorf("reading node %q: %w", name, explain(err, "get on nodes"))
	case !hasCondition(node):
		return fmt.Errorf("node %q does not have the condition %s", name, holdfast.ConditionType)
	default:
		return r.remove(ctx, node)
	}
}

func (r Remover) remove(ctx context.Context, node *corev1.Node) error {
	var options metav1.PatchOptions
	if r.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	node.ResourceVersion = "" // whatever else has changed meanwhile
	if err := patch(ctx, r.Nodes, node, nil, options); err != nil {
		return fmt.Errorf("clearing node %q: %w", node.Name, explain(err, "patch on nodes/status"))
	}
	return nil
}

func hasCondition(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == holdfast.ConditionType })
}

// explain adds to a refusal the permission that the request needs.
func explain(err error, permission string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w (this needs %s)", err, permission)
	}
	return err
}
