package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/internal/serve/listcodec"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// reply gathers the items of one request, all as of one moment and for one audience.
type reply struct {
	api      *API
	now      time.Time
	audience audience
	items    []listcodec.Item
	notes    notes
}

// candidate is a node or a pod that a request selects, which may or may not have a value.
// Its Snapshot is nil when the node is not being scraped.
type candidate struct {
	listcodec.Item
	view storage.View
}

func (a *API) newReply(ctx context.Context) (*reply, error) {
	now, err := a.begin()
	return &reply{api: a, now: now, audience: audienceOf(ctx)}, err
}

func (r *reply) node(node *sample.Node) candidate {
	c := candidate{Item: listcodec.Item{Node: node}, view: storage.View{State: sample.StateMissing}}
	// The scraper learns of a reboot a moment after the cluster does.
	if snapshot := r.api.store.Get(node.Name); snapshot != nil && snapshot.Node.SameBoot(node.UID, node.BootID) {
		c.Snapshot, c.view = snapshot, snapshot.NodeView(r.now)
	}
	return c
}

// pod asks only the node that the pod is bound to, whatever other nodes say under its name.
func (r *reply) pod(pod *sample.Pod) candidate {
	c := candidate{Item: listcodec.Item{Pod: pod}, view: storage.View{State: sample.StateMissing}}
	if snapshot := r.api.store.Get(pod.Node); snapshot != nil {
		c.Snapshot, c.view = snapshot, snapshot.PodView(pod, r.now)
	}
	return c
}

// shows reports whether this reply's audience is served the candidate.
func (r *reply) shows(c *candidate) bool {
	return c.view.Value != nil && (r.audience.interactive || c.view.State != sample.StateWithheld)
}

func (r *reply) add(c *candidate) {
	if r.api.config.Warnings && !r.audience.quiet {
		r.notes.consider(c, r.shows(c), r.now)
	}
	if !r.shows(c) {
		return
	}
	c.Value, c.Served, c.Withheld = c.view.Value, r.now, c.view.State == sample.StateWithheld
	if c.view.State != sample.StateFresh {
		c.Reason = c.view.Cause.Reason()
	}
	if len(r.items) == cap(r.items) {
		// append grows a long slice by quarters, which leaves four times its size in garbage.
		r.items = slices.Grow(r.items, max(len(r.items), 16))
	}
	r.items = append(r.items, c.Item)
}

// finish is for a reply that will be sent.
func (r *reply) finish(ctx context.Context) {
	warning.AddWarning(ctx, "", r.notes.String())
	if since := r.api.store.ClusterViewLostSince(); !since.IsZero() && r.api.config.Warnings && !r.audience.quiet {
		warning.AddWarning(ctx, "", fmt.Sprintf("holdfast's view of the cluster is %s out of date, so newer pods and nodes are missing; see holdfast doctor",
			duration.HumanDuration(r.now.Sub(since))))
	}
	for i := range r.items {
		r.api.freshness.Observe(r.items[i].Value.Age(r.now).Seconds())
	}
}

// one finishes the reply to a get.
func (r *reply) one(ctx context.Context, resource string, c candidate) (runtime.Object, error) {
	r.add(&c)
	r.finish(ctx)
	if len(r.items) == 1 {
		return &r.items[0], nil
	}
	err := apierrors.NewNotFound(metrics.Resource(resource), c.Meta().Name)
	if c.Snapshot != nil {
		err.ErrStatus.Message += fmt.Sprintf(": no current value (%s)", c.view.Cause.Reason())
	}
	return nil, err
}
