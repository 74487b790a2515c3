package nodecondition

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

const writeTimeout = 5 * time.Second

// Patcher writes the condition to Nodes.
type Patcher struct {
	Nodes corev1client.NodeInterface
}

// Write uses a strategic merge patch. A JSON merge patch would wipe the other conditions, and server-side apply
// would put ours last, where scripts expect Ready. The UID makes the patch fail on a new Node of the same name.
func (p Patcher) Write(ctx context.Context, node *sample.Node, condition *sample.NodeCondition) error {
	entry := map[string]string{"type": sample.ConditionType, "$patch": "delete"}
	if condition != nil {
		entry = map[string]string{
			"type": sample.ConditionType, "status": string(corev1.ConditionTrue), "reason": "RuntimeNotResponding", "message": condition.Message,
			"lastTransitionTime": condition.Since.UTC().Format(time.RFC3339), "lastHeartbeatTime": condition.Heartbeat.UTC().Format(time.RFC3339),
		}
	}
	encoded, _ := json.Marshal(entry) // strings always marshal
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := p.Nodes.PatchStatus(ctx, node.Name, fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"conditions":[%s]}}`, node.UID, encoded))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// RemoveFromAll removes the condition from every Node that has it, and returns their names.
func (p Patcher) RemoveFromAll(ctx context.Context) (names []string, _ error) {
	var errs []error
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return p.Nodes.List(ctx, options)
	})
	err := list.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*corev1.Node)
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == sample.ConditionType }) {
			return nil
		}
		if err := p.Write(ctx, &sample.Node{Meta: sample.Meta{Name: node.Name, UID: string(node.UID)}}, nil); err != nil {
			errs = append(errs, fmt.Errorf("node %s: %w", node.Name, err))
		} else {
			names = append(names, node.Name)
		}
		return nil
	})
	return names, errors.Join(append(errs, err)...)
}
