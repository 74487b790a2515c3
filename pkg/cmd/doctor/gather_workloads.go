package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

func (f *facts) autoscalerQuery() client.Query {
	return client.Query{Group: "autoscaling", Version: "v2", Namespace: f.Namespace, Resource: client.Autoscalers, Name: f.Autoscaler}
}

// coversAllAutoscalers reports whether the Subject has them all, and not only those with pods on some nodes.
func (f *facts) coversAllAutoscalers() bool { return f.Node == "" && f.NodeSelector == "" }

func (g *gatherer) noteFailure(resource string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil && !isNotFound(err) {
		g.workloadErrs[resource] = err
	}
}

func (g *gatherer) readPod(ctx context.Context) {
	p, err := client.Get[pod](ctx, g.client, client.Query{Version: "v1", Namespace: g.Namespace, Resource: "pods", Name: g.Pod})
	if g.subjectErr = err; err == nil {
		g.pods = []*pod{p}
		g.readNodesOf(ctx, g.pods)
	}
}

func (g *gatherer) readAutoscaler(ctx context.Context) {
	a, err := client.Get[autoscaler](ctx, g.client, g.autoscalerQuery())
	if g.subjectErr = err; err != nil {
		return
	}
	g.autoscalers = []*autoscaler{a}
	if len(a.usageMetrics()) == 0 {
		return
	}
	// Only the HPA's status tells whether 0 replicas are its own doing.
	if a.scale, a.err = g.readScale(ctx, a); a.err == nil && a.scale.Spec.Replicas > 0 && a.scale.Status.Selector != "" {
		a.pods, a.err = client.List[*pod](ctx, g.client, client.Query{Version: "v1", Namespace: a.Namespace, Resource: "pods", Labels: a.scale.Status.Selector})
		g.readNodesOf(ctx, a.running())
	}
}

// readNodesOf diagnoses the nodes of some pods.
func (g *gatherer) readNodesOf(ctx context.Context, pods []*pod) {
	nodes := nodeSet{}
	for _, p := range pods {
		if p.Status.Phase == corev1.PodRunning {
			nodes.named(p.Spec.NodeName)
		}
	}
	if g.server == serverHoldfast && len(nodes) > 0 {
		g.nodes = nodes.sorted()
		g.diagnoseAll(ctx, g.nodes)
	}
}

// readWorkloads reads the namespaces that the nodes harm, or could. What cannot be read costs only its own part.
func (g *gatherer) readWorkloads(ctx context.Context) {
	harmed := g.harmedPods()
	if g.SkipWorkloads || !g.hasNodeMetrics() || len(harmed) == 0 && !g.coversAllAutoscalers() {
		return
	}
	var err error
	g.autoscalers, err = client.List[*autoscaler](ctx, g.client, g.autoscalerQuery())
	g.noteFailure("autoscalers", err)
	worst := map[string]harm{} // by namespace
	for name, h := range harmed {
		worst[name.namespace] = max(worst[name.namespace], h)
	}
	forEach(ctx, slices.Collect(maps.Keys(worst)), func(namespace string) {
		concerned := slices.DeleteFunc(slices.Clone(g.autoscalers), func(a *autoscaler) bool {
			return a.Namespace != namespace || a.isOff() || !a.usesResourceMetrics() || worst[namespace] == exposed && len(a.missingMirrors()) == 0
		})
		if worst[namespace] > exposed || len(concerned) > 0 {
			g.readNamespace(ctx, namespace, concerned)
		}
	})
}

func (g *gatherer) readNamespace(ctx context.Context, namespace string, autoscalers []*autoscaler) {
	pods, err := client.List[*pod](ctx, g.client, client.Query{Version: "v1", Namespace: namespace, Resource: "pods", Fields: "status.phase=Running", As: client.Metadata})
	if g.noteFailure("pods", err); err != nil {
		return
	}
	pods = slices.DeleteFunc(pods, func(p *pod) bool { return p.DeletionTimestamp != nil }) // as the HPA does
	g.readOwners(ctx, namespace, pods)
	for _, a := range autoscalers {
		a.scale, err = g.readScale(ctx, a)
		if g.noteFailure("scale", err); err != nil {
			continue
		}
		// If it has no usable selector, the HPA's own status says so.
		if selector, err := labels.Parse(a.scale.Status.Selector); err == nil && !selector.Empty() {
			a.pods = slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool { return !selector.Matches(labels.Set(p.Labels)) })
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pods = append(g.pods, pods...)
}

// readOwners sets the pods' workloads. If ReplicaSets cannot be read, each stands for its Deployment.
func (g *gatherer) readOwners(ctx context.Context, namespace string, pods []*pod) {
	above := map[client.Owner]client.Owner{}
	q := client.Query{Group: "apps", Version: "v1", Namespace: namespace, Resource: "replicasets"}
	g.noteFailure("replicasets", client.EachMetadata(ctx, g.client, q, func(set *metav1.ObjectMeta) {
		above[client.Owner{Namespace: namespace, Kind: "ReplicaSet", Name: set.Name}] = client.OwnerOf("ReplicaSet", set)
	}))
	for _, p := range pods {
		owner := client.OwnerOf("Pod", &p.ObjectMeta)
		p.workload = cmp.Or(above[owner], owner)
	}
}

// readScale reads the scale subresource of an HPA's target, of whatever kind that is. Its selector is how the HPA finds its pods.
func (g *gatherer) readScale(ctx context.Context, a *autoscaler) (*autoscalingv1.Scale, error) {
	target := a.Spec.ScaleTargetRef
	version := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind)
	q := client.Query{Group: version.Group, Version: version.Version}
	discovery, err := client.Get[metav1.APIResourceList](ctx, g.client, q)
	if isNotFound(err) && q.Group != "" {
		// The HPA goes by group and kind, so it still works when the version is no longer served.
		if group, groupErr := client.Get[metav1.APIGroup](ctx, g.client, client.Query{Group: q.Group}); groupErr == nil {
			q.Version = group.PreferredVersion.Version
			discovery, err = client.Get[metav1.APIResourceList](ctx, g.client, q)
		}
	}
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(discovery.APIResources, func(r metav1.APIResource) bool { return r.Kind == target.Kind && !strings.Contains(r.Name, "/") })
	if at < 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{Group: version.Group, Resource: target.Kind}, target.Name)
	}
	q.Namespace, q.Resource, q.Name, q.Subresource = a.Namespace, discovery.APIResources[at].Name, target.Name, "scale"
	return client.Get[autoscalingv1.Scale](ctx, g.client, q)
}
