package autoscaler

import (
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// watch follows every HPA until ctx ends, so that an edited target counts at once.
func (t *Targets) watch(ctx context.Context) {
	noteError := func(err error) { t.change(ctx, err, func() { t.watchError = err }) }
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return t.hpas.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := t.hpas.Watch(ctx, options)
			if err == nil || options.SendInitialEvents == nil { // a server that cannot stream a list is asked for a plain one
				noteError(err)
			}
			return w, err
		},
	}, &autoscalingv2.HorizontalPodAutoscaler{}, 0)

	// These fail only for an informer that already runs.
	utilruntime.Must(informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { noteError(err) }))
	utilruntime.Must(informer.SetTransform(func(object any) (any, error) {
		full := object.(*autoscalingv2.HorizontalPodAutoscaler)
		meta := metav1.ObjectMeta{Namespace: full.Namespace, Name: full.Name, ResourceVersion: full.ResourceVersion}
		return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta, Spec: full.Spec}, nil
	}))
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { t.put(object.(*autoscalingv2.HorizontalPodAutoscaler)) },
		UpdateFunc: func(_, object any) { t.put(object.(*autoscalingv2.HorizontalPodAutoscaler)) },
		DeleteFunc: func(object any) {
			key, _ := cache.DeletionHandlingObjectToName(object) // fails only for an object without metadata
			t.change(ctx, nil, func() { t.remove(key) })
		},
	})
	utilruntime.Must(err)

	t.change(ctx, nil, func() { t.isListed = handler.HasSynced })
	informer.RunWithContext(ctx)
}

func (t *Targets) put(object *autoscalingv2.HorizontalPodAutoscaler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known[object.Namespace] == nil {
		t.known[object.Namespace] = map[string]*hpa{}
	}
	h := t.known[object.Namespace][object.Name]
	if h == nil || h.target != object.Spec.ScaleTargetRef {
		h = &hpa{target: object.Spec.ScaleTargetRef}
		t.known[object.Namespace][object.Name] = h
		t.unread.Add(cache.MetaObjectToName(object))
	}
	h.targets = targetsOf(&object.Spec)
}

func (t *Targets) remove(key cache.ObjectName) {
	delete(t.scaleErrors, key)
	t.unread.Forget(key)
	if delete(t.known[key.Namespace], key.Name); len(t.known[key.Namespace]) == 0 {
		delete(t.known, key.Namespace)
	}
}
