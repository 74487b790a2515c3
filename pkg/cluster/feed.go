package cluster

import (
	"context"
	"fmt"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// apiObject is a pointer to a corev1.Node or a corev1.Pod.
type apiObject[A any] interface {
	*A
	runtime.Object
	Unmarshal([]byte) error
}

// feed keeps an index in step with one resource. It is the store of a
// Reflector, since an informer would keep a second copy of every key.
type feed[A any, P apiObject[A], T object] struct {
	client    rest.Interface
	resource  string
	selectors metav1.ListOptions
	slim      func(P) T
	fields    fields // those that slim reads
	index     *index[T]
}

// slimmed carries a slim object through the Reflector, which demands an API object with a name.
type slimmed[T object] struct {
	metav1.PartialObjectMetadata
	item T
}

func (f *feed[A, P, T]) run(ctx context.Context) {
	source := &cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}
	cache.NewReflectorWithOptions(source, P(new(A)), f, cache.ReflectorOptions{
		Name: f.resource,
		// The default reaches a minute, for which pods would be matched against an old cluster.
		Backoff: &wait.Backoff{Duration: 800 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 4, Cap: 5 * time.Second},
	}).RunWithContext(ctx)
}

func (f *feed[A, P, T]) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector, options.FieldSelector = f.selectors.LabelSelector, f.selectors.FieldSelector
	return f.client.Get().Resource(f.resource).UseProtobufAsDefault().VersionedParams(&options, scheme.ParameterCodec)
}

func (f *feed[A, P, T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	request := f.request(options)
	if options.TimeoutSeconds != nil {
		request.Timeout(time.Duration(*options.TimeoutSeconds) * time.Second)
	}
	w, err := request.Watch(ctx)
	if err != nil {
		return nil, err
	}
	return f.index.watchHealth.track(w), nil
}

// list slims each object as it arrives. A server that cannot stream lists
// ignores the page size too, and the whole answer can run to gigabytes.
func (f *feed[A, P, T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	body, err := f.request(options).SetHeader("Accept", runtime.ContentTypeProtobuf).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()

	list := &metainternalversion.List{}
	list.ListMeta, err = readList(body, func(encoded []byte) error {
		full := P(new(A))
		if err := full.Unmarshal(f.fields.prune(encoded)); err != nil {
			return err
		}
		list.Items = append(list.Items, wrap(f.slim(full)))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the list of %s: %w", f.resource, err)
	}
	return list, nil
}

func wrap[T object](item T) *slimmed[T] {
	wrapped := &slimmed[T]{item: item}
	wrapped.Namespace, wrapped.Name = item.Metadata().Namespace, item.Metadata().Name
	return wrapped
}

// unwrap takes what the Reflector hands its store: a full object from a watch, or a slimmed one.
func (f *feed[A, P, T]) unwrap(obj any) T {
	if wrapped, ok := obj.(*slimmed[T]); ok {
		return wrapped.item
	}
	return f.slim(obj.(P))
}

// Transformer slims the objects of a streamed list, which the Reflector gathers before Replace.
func (f *feed[A, P, T]) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return wrap(f.unwrap(obj)), nil }
}

func (f *feed[A, P, T]) Add(obj any) error { return f.Update(obj) }

func (f *feed[A, P, T]) Update(obj any) error {
	item := f.unwrap(obj)
	f.index.set(item.Metadata(), item)
	return nil
}

func (f *feed[A, P, T]) Delete(obj any) error {
	var none T
	f.index.set(f.unwrap(obj).Metadata(), none)
	return nil
}

func (f *feed[A, P, T]) Replace(objs []any, _ string) error {
	items := make([]T, len(objs))
	for i, obj := range objs {
		items[i] = f.unwrap(obj)
	}
	f.index.replace(items)
	f.index.watchHealth.recordList()
	return nil
}

func (f *feed[A, P, T]) Resync() error { return nil }
