package autoscaler

import (
	"context"
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/flowcontrol"
)

// selectorReader reads the label selector from the scale of an HPA's target, and returns it in its canonical form.
type selectorReader func(ctx context.Context, namespace string, target autoscalingv2.CrossVersionObjectReference) (string, error)

// readScales returns a selectorReader for any kind that has a scale. It makes at most 3.5 requests a second, after the first 20.
// With the Events and the saved state of a wedge, holdfast then stays under 5.
func readScales(config *rest.Config) (selectorReader, error) {
	config = rest.CopyConfig(config)
	config.RateLimiter, config.Timeout = flowcontrol.NewTokenBucketRateLimiter(3.5, 20), 10*time.Second
	groups, groupsErr := discovery.NewDiscoveryClientForConfig(config)
	objects, err := dynamic.NewForConfig(config)
	if err := errors.Join(groupsErr, err); err != nil {
		return nil, err
	}
	kinds := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(groups))

	return func(ctx context.Context, namespace string, target autoscalingv2.CrossVersionObjectReference) (string, error) {
		kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind() // the HPA ignores the version too
		mapping, err := kinds.RESTMapping(kind)
		if meta.IsNoMatchError(err) { // the kind may have been defined since
			kinds.Reset()
			mapping, err = kinds.RESTMapping(kind)
		}
		if err != nil {
			return "", err
		}
		scale, err := objects.Resource(mapping.Resource).Namespace(namespace).Get(ctx, target.Name, metav1.GetOptions{}, "scale")
		if err != nil {
			return "", err
		}
		// The HPA sends no query for a selector that is absent or malformed, so that is as good as none.
		text, _, _ := unstructured.NestedString(scale.Object, "status", "selector")
		selector, _ := labels.Parse(text)
		if selector == nil {
			return "", nil
		}
		return selector.String(), nil
	}, nil
}
