package nodecondition_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/holdfast-metrics/holdfast/pkg/health/report"
)

// These stand for kube-apiserver, as one replica reaches it. test/e2e has the real one.

// call runs a request with the world locked, once the replica runs again.
func call[T any](ctx context.Context, r *replica, serve func() (T, error)) (none T, _ error) {
	r.awaitResume()
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	return serve()
}

type nodeClient struct{ *replica }

func (c nodeClient) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	return call(ctx, c.replica, func() (*corev1.Node, error) { return c.world.machine(name).node.DeepCopy(), nil })
}

func (c nodeClient) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, options metav1.PatchOptions, _ ...string) (*corev1.Node, error) {
	return call(ctx, c.replica, func() (*corev1.Node, error) {
		m, patched := c.world.machine(name), &corev1.Node{}
		original, _ := json.Marshal(m.node)
		merged, err := strategicpatch.StrategicMergePatch(original, patch, corev1.Node{})
		switch {
		case err != nil || json.Unmarshal(merged, patched) != nil:
			return nil, apierrors.NewBadRequest(fmt.Sprint(err))
		case patched.ResourceVersion != m.node.ResourceVersion:
			return nil, apierrors.NewConflict(corev1.Resource("nodes"), name, errors.New("it has changed"))
		case m.refusesWrites || patched.UID != m.node.UID:
			c.world.refusals++
			return nil, apierrors.NewForbidden(corev1.Resource("nodes"), name, errors.New("denied"))
		case !slices.Contains(options.DryRun, metav1.DryRunAll):
			c.world.write(c.replica, m, patched)
		}
		return patched, nil
	})
}

type leaseClient struct {
	coordinationclient.LeaseInterface
	replica *replica
}

func (c leaseClient) Leases(string) coordinationclient.LeaseInterface { return c }

func (c leaseClient) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return call(ctx, c.replica, func() (*coordinationv1.Lease, error) {
		if c.replica.world.lease == nil {
			return nil, errNoLease
		}
		return c.replica.world.lease.DeepCopy(), nil
	})
}

var errNoLease = apierrors.NewNotFound(coordinationv1.Resource("leases"), "lease")

func (c leaseClient) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return call(ctx, c.replica, func() (*coordinationv1.Lease, error) {
		switch w := c.replica.world; {
		case w.refusesNewLease:
			return nil, apierrors.NewForbidden(coordinationv1.Resource("leases"), "", errors.New("denied"))
		case w.lease != nil:
			return nil, apierrors.NewAlreadyExists(coordinationv1.Resource("leases"), lease.Name)
		default:
			w.lease, w.leader = lease.DeepCopy(), c.replica
			w.lease.ResourceVersion = w.nextVersion()
			return w.lease.DeepCopy(), nil
		}
	})
}

func (c leaseClient) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return call(ctx, c.replica, func() (*coordinationv1.Lease, error) {
		w := c.replica.world
		if w.lease == nil {
			return nil, errNoLease
		}
		if lease.ResourceVersion != w.lease.ResourceVersion {
			return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, errors.New("it has changed"))
		}
		if holder := *lease.Spec.HolderIdentity; holder != *w.lease.Spec.HolderIdentity {
			w.leader = nil
			if holder != "" {
				w.leader = c.replica
			}
		}
		w.lease = lease.DeepCopy()
		w.lease.ResourceVersion = w.nextVersion()
		return w.lease.DeepCopy(), nil
	})
}

func (r *replica) writeEvent(ctx context.Context, event report.Event) error {
	_, err := call(ctx, r, func() (struct{}, error) {
		r.world.events = append(r.world.events, event.Node.Name+" "+event.Reason)
		r.world.eventTexts = append(r.world.eventTexts, event.Type+" "+event.Reason+": "+event.Message)
		return struct{}{}, nil
	})
	return err
}
