package autoscaler

import (
	"context"
	"fmt"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// A scale cannot be watched. Its selector seldom changes, so it is read again only when a query needs it and it is this old.
const (
	trustedFor = 5 * time.Minute
	// doubtedAfter applies when a query matches no HPA of its namespace, as after a workload was re-created with other labels.
	doubtedAfter = 15 * time.Second
)

// Targets knows which HPA sends which query, and what it aims at. It is safe for concurrent use.
// It reads nothing before it is first needed, so beside another server holdfast needs no permission for it.
type Targets struct {
	hpas       autoscalingclient.HorizontalPodAutoscalerInterface
	selectorOf selectorReader
	// unread has the HPAs whose selectors are to be read.
	unread workqueue.TypedRateLimitingInterface[cache.ObjectName]
	needed chan struct{}
	// Need starts the reading, if it has not begun.
	Need func()

	mu sync.Mutex
	// known is by namespace, and then by name. It is complete once isListed holds.
	known    map[string]map[string]*hpa
	isListed func() bool
	// watchError says why known may be out of date, and scaleErrors why HPAs have no selector.
	watchError  error
	scaleErrors map[cache.ObjectName]error
}

type hpa struct {
	target  autoscalingv2.CrossVersionObjectReference
	targets []Target
	// selector is empty until it has been read. readAt is zero until that has been tried.
	selector string
	readAt   time.Time
}

// NewTargets returns targets that are unknown until they are Run.
func NewTargets(config *rest.Config) (*Targets, error) {
	hpas, err := autoscalingclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	selectorOf, err := readScales(config)
	return newTargets(hpas.HorizontalPodAutoscalers(metav1.NamespaceAll), selectorOf), err
}

func newTargets(hpas autoscalingclient.HorizontalPodAutoscalerInterface, selectorOf selectorReader) *Targets {
	needed := make(chan struct{})
	return &Targets{
		hpas: hpas, selectorOf: selectorOf,
		needed: needed, Need: sync.OnceFunc(func() { close(needed) }),
		unread: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](time.Second, time.Minute)),
		known:  map[string]map[string]*hpa{}, scaleErrors: map[cache.ObjectName]error{}, isListed: func() bool { return false },
	}
}

// Of returns the targets of the HPA that sends a query, or none if they are not known. It never waits for kube-apiserver:
// the HPA controller has five workers for the whole cluster. Two HPAs with one selector have none, and neither of them scales.
func (t *Targets) Of(namespace, selector string) []Target {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watchError != nil {
		return nil
	}
	var matches []string
	for name, h := range t.known[namespace] {
		if h.selector == selector {
			matches = append(matches, name)
		}
	}
	readAgain := func(name string, age time.Duration) {
		if at := t.known[namespace][name].readAt; !at.IsZero() && time.Since(at) > age {
			t.unread.Add(cache.NewObjectName(namespace, name))
		}
	}
	if len(matches) == 1 {
		readAgain(matches[0], trustedFor)
		return t.known[namespace][matches[0]].targets
	}
	for name := range t.known[namespace] {
		readAgain(name, doubtedAfter)
	}
	return nil
}

// IsSettled reports whether the reading of a namespace's HPAs has succeeded or failed.
func (t *Targets) IsSettled(namespace string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range t.known[namespace] {
		if h.readAt.IsZero() {
			return false
		}
	}
	return t.isListed() || t.watchError != nil
}

// Problem says why some HPAs' targets cannot be read, or returns nil. It names no object, so any client may be told.
func (t *Targets) Problem() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.problem()
}

func (t *Targets) problem() error {
	because := func(err error, permission string) error {
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("%s: it lacks %s, which its chart grants", holdfast.TargetsUnknown, permission)
		}
		return fmt.Errorf("%s: its requests to %s fail, as its log shows", holdfast.TargetsUnknown, permission)
	}
	if t.watchError != nil {
		return because(t.watchError, "list and watch on horizontalpodautoscalers.autoscaling")
	}
	for _, err := range t.scaleErrors {
		return because(err, "get on */scale in all API groups")
	}
	return nil
}

// Run keeps the targets current until ctx ends.
func (t *Targets) Run(ctx context.Context) {
	context.AfterFunc(ctx, t.unread.ShutDown)
	select {
	case <-t.needed:
	case <-ctx.Done():
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { t.watch(ctx) })
	for {
		key, stopped := t.unread.Get()
		if stopped {
			return
		}
		t.readSelector(ctx, key)
		t.unread.Done(key)
	}
}

// change runs a change of the state under its lock, and logs when a problem begins or ends.
func (t *Targets) change(ctx context.Context, err error, do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.problem()
	do()
	switch after := t.problem(); {
	case ctx.Err() != nil:
	case before == nil && after != nil:
		klog.FromContext(ctx).Error(err, "Lost pods are left out for the HPA, as by metrics-server", "reason", after)
	case before != nil && after == nil:
		klog.FromContext(ctx).Info("The targets of HPAs can be read again")
	}
}

func (t *Targets) readSelector(ctx context.Context, key cache.ObjectName) {
	t.mu.Lock()
	h := t.known[key.Namespace][key.Name]
	t.mu.Unlock()
	if h == nil || ctx.Err() != nil {
		return
	}
	selector, err := t.selectorOf(ctx, key.Namespace, h.target)
	t.change(ctx, err, func() {
		delete(t.scaleErrors, key)
		h.readAt = time.Now()
		// An HPA whose target does not exist sends no query. Once it does, its first query has the scale read again.
		if err == nil || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || t.known[key.Namespace][key.Name] != h {
			h.selector = selector
			t.unread.Forget(key)
			return
		}
		t.scaleErrors[key] = err
		t.unread.AddRateLimited(key)
	})
}
