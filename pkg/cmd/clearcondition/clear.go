package clearcondition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// leaderNotices is the longest that a replica can still take itself for the leader, once it has lost the Lease.
const leaderNotices = 15 * time.Second

// Run clears the Nodes. A failure on one does not stop the others.
func (o *Options) Run(ctx context.Context) (err error) {
	if o.api, err = o.connection.Connect("clear-node-condition", nil); err != nil {
		return err
	}
	defer o.api.Close()
	if o.Lease != "" && !o.DryRun {
		if err := o.takeLease(ctx, o.api.Namespace); err != nil {
			return fmt.Errorf("taking the Lease %q in namespace %q: %w", o.Lease, o.api.Namespace, err)
		}
	}
	if len(o.Nodes) == 0 {
		return o.clearAll(ctx)
	}
	var errs []error
	for _, name := range o.Nodes {
		errs = append(errs, o.clearNamed(ctx, name))
	}
	return errors.Join(errs...)
}

// takeLease keeps every replica from writing for five minutes. It returns once the leader must have noticed.
func (o *Options) takeLease(ctx context.Context, namespace string) error {
	leases := o.api.CoordinationV1().Leases(namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := leases.Get(ctx, o.Lease, metav1.GetOptions{})
		if err == nil {
			now := new(metav1.NowMicro())
			lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("clear-node-condition"), LeaseDurationSeconds: new(int32(300)), AcquireTime: now, RenewTime: now}
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return o.api.Failed(client.Query{Verb: "get or update", Group: coordinationv1.GroupName, Namespace: namespace, Resource: "leases"}, err)
	}
	select {
	case <-time.After(leaderNotices):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (o *Options) clearAll(ctx context.Context) error {
	var errs []error // one for each Node that has the condition
	err := client.EachPage(ctx, o.api, client.Query{Version: "v1", Resource: client.Nodes, As: client.Protobuf}, func(page *corev1.NodeList) {
		for _, node := range slices.DeleteFunc(page.Items, lacksCondition) {
			if err := o.clear(ctx, &node); !apierrors.IsNotFound(err) { // a remediator may have deleted it since the list
				errs = append(errs, err)
			}
		}
	})
	if err != nil {
		errs = append(errs, fmt.Errorf("listing the Nodes: %w", err))
	}
	if len(errs) == 0 {
		fmt.Fprintf(o.ErrOut, "No Node has the condition %s.\n", holdfast.ConditionType)
	}
	return errors.Join(errs...)
}

// clearNamed takes a Node that lacks the condition for an error, since another was probably meant.
func (o *Options) clearNamed(ctx context.Context, name string) error {
	switch node, err := client.Get[corev1.Node](ctx, o.api, client.Query{Version: "v1", Resource: client.Nodes, Name: name}); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("node %q does not exist", name)
	case err != nil:
		return fmt.Errorf("reading node %q: %w", name, err)
	case lacksCondition(*node):
		return fmt.Errorf("node %q does not have the condition %s", name, holdfast.ConditionType)
	default:
		return o.clear(ctx, node)
	}
}

// clear fails if the Node has been re-created since it was read. A dry run is checked for permissions and admission too.
func (o *Options) clear(ctx context.Context, node *corev1.Node) error {
	options, outcome := metav1.PatchOptions{}, "cleared"
	if o.DryRun {
		options.DryRun, outcome = []string{metav1.DryRunAll}, "cleared (dry run)"
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"conditions":[{"type":%q,"$patch":"delete"}]}}`, node.UID, holdfast.ConditionType)
	if _, err := o.api.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, patch, options, "status"); err != nil {
		return fmt.Errorf("clearing node %q: %w", node.Name, o.api.Failed(client.Query{Verb: "patch", Resource: "nodes/status"}, err))
	}
	fmt.Fprintf(o.Out, "node/%s %s\n", node.Name, outcome)
	return nil
}

func lacksCondition(node corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == holdfast.ConditionType })
}
