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

	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// reply gathers the items of one request, all as of one moment and for one audience.
type reply struct {
	api      *API
	now      time.Time
	audience Audience
	items    []encoding.Item
	// ages are the items', in seconds. They are taken while each value is in the CPU's cache.
	ages  []float64
	notes notes
}

// candidate is a node or a pod that a request selects, which may or may not have a value.
// Its Snapshot is nil when the node is not being scraped.
type candidate struct {
	encoding.Item
	view storage.View
}

func (a *API) newReply(ctx context.Context) (*reply, error) {
	now, err := a.begin()
	return &reply{api: a, now: now, audience: AudienceOf(ctx)}, err
}

func (r *reply) node(node *cluster.Node) candidate {
	snapshot := r.api.health.Store.Get(node.Name)
	// The scraper learns of a reboot a moment after the cluster does.
	if snapshot == nil || !snapshot.Node.SameBoot(node.UID, node.BootID) {
		return candidate{Item: encoding.Item{Node: node}, view: storage.View{State: holdfast.StateMissing}}
	}
	return candidate{Item: encoding.Item{Node: node, Snapshot: snapshot, Health: r.api.health}, view: r.api.health.NodeView(snapshot, r.now)}
}

// podView asks only the node that the pod is bound to, whatever other nodes say under its name. The snapshot is nil if that is not scraped.
func (a *API) podView(pod *cluster.Pod, now time.Time) (storage.View, *storage.Snapshot) {
	snapshot := a.health.Store.Get(pod.Node)
	if snapshot == nil {
		return storage.View{State: holdfast.StateMissing}, nil
	}
	return a.health.PodView(snapshot, pod, now), snapshot
}

func (r *reply) pod(pod *cluster.Pod) candidate {
	view, snapshot := r.api.podView(pod, r.now)
	return candidate{Item: encoding.Item{Pod: pod, Snapshot: snapshot}, view: view}
}

func (r *reply) add(c *candidate) {
	shown := r.audience.sees(c.view)
	if r.audience.Warned {
		r.notes.consider(c, shown, r.api.health, r.now)
	}
	if !shown {
		return
	}
	c.Value, c.Served, c.Withheld = c.view.Value, r.now, c.view.State == holdfast.StateWithheld
	if c.view.State != holdfast.StateFresh {
		c.Reason = c.view.Cause.Reason()
	}
	if len(r.items) == cap(r.items) {
		// append grows a long slice by quarters, which leaves four times its size in garbage.
		r.items = slices.Grow(r.items, max(len(r.items), 16))
	}
	r.items, r.ages = append(r.items, c.Item), append(r.ages, c.Value.Age(r.now).Seconds())
}

// finish is for a reply that will be sent.
func (r *reply) finish(ctx context.Context) {
	warning.AddWarning(ctx, "", r.notes.String())
	if since := r.api.health.Self.At(r.now).WatchLostSince; !since.IsZero() && r.audience.Warned {
		warning.AddWarning(ctx, "", fmt.Sprintf("holdfast's view of the cluster is %s out of date, so newer pods and nodes are missing; see holdfast doctor",
			duration.HumanDuration(r.now.Sub(since))))
	}
	for _, age := range r.ages {
		r.api.freshness.Observe(age)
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
