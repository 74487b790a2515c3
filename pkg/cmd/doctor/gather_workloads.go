package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

func (g *gatherer) noteFailure(resource string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil && !isGone(err) {
		g.workloadErrs[resource] = err
	}
}

func (g *gatherer) readPod(ctx context.Context) {
	p, err := client.Get[pod](ctx, g.client, client.Query{Version: "v1", Namespace: g.Namespace, Resource: client.Pods, Name: g.Pod})
	if g.subjectErr = err; err == nil && p.Status.Phase == corev1.PodRunning {
		g.readNodesOf(ctx, []*pod{p}, "", "metadata.name="+p.Name)
	}
	g.pods[g.Namespace] = []*pod{p}
}

// readAutoscalers reads the one that the Subject names, or else all in its namespace.
func (g *gatherer) readAutoscalers(ctx context.Context) (err error) {
	q := client.Query{Group: "autoscaling", Version: "v2", Namespace: g.Namespace, Resource: client.Autoscalers, Name: g.Autoscaler}
	if q.Name != "" {
		a, err := client.Get[autoscaler](ctx, g.client, q)
		if err != nil {
			return err
		}
		g.autoscalers = []*autoscaler{a}
	} else if g.autoscalers, err = client.List[*autoscaler](ctx, g.client, q); err != nil {
		return err
	}
	for _, a := range g.autoscalers {
		a.originals, a.mirrors = usageMetrics(a.Spec.Metrics)
	}
	if g.HPAYAML != removeMirrors && len(g.autoscalers) > 0 {
		g.readCustomMetrics(ctx)
	}
	return nil
}

func (g *gatherer) readAutoscaler(ctx context.Context) {
	if g.subjectErr = g.readAutoscalers(ctx); g.subjectErr != nil || !g.autoscalers[0].measuresUsage() {
		return
	}
	a := g.autoscalers[0]
	if a.scale, a.err = g.readScale(ctx, a); a.err != nil || a.scale.Spec.Replicas == 0 || a.scale.Status.Selector == "" {
		return
	}
	a.pods, a.err = client.List[*pod](ctx, g.client, client.Query{Version: "v1", Namespace: a.Namespace, Resource: client.Pods, Labels: a.scale.Status.Selector})
	g.readWorkloadsOf(ctx, a.Namespace, a.pods)
	g.readNodesOf(ctx, a.running(), a.scale.Status.Selector, "")
	g.askAsHPA(ctx, a)
}

// readWorkloads reads the namespaces and the HPAs that the Subject covers, or that its nodes harm. What cannot be read costs only its own part.
func (g *gatherer) readWorkloads(ctx context.Context) {
	harmed, namespaces := g.harmedPods(), sets.New[string]()
	if g.SkipWorkloads || len(harmed) == 0 && !g.coversAllAutoscalers() {
		return
	}
	g.noteFailure("autoscalers", g.readAutoscalers(ctx))
	active := filter(g.autoscalers, func(a *autoscaler) bool { return a.measuresUsage() && !a.isOff() })
	for name := range harmed {
		namespaces.Insert(name.namespace)
	}
	for _, a := range active {
		if g.coversAllAutoscalers() {
			namespaces.Insert(a.Namespace)
		}
	}
	forEach(ctx, namespaces.UnsortedList(), func(namespace string) { g.readNamespace(ctx, namespace) })
	isHarmed := func(p *pod) bool { return harmed[p.key()] != "" }
	forEach(ctx, active, func(a *autoscaler) {
		// A scale costs a request. So it is not read if the target's own pods are known, and the nodes harm none.
		own := filter(g.pods[a.Namespace], a.owns)
		if !namespaces.Has(a.Namespace) || !g.coversAllAutoscalers() && len(own) > 0 && !slices.ContainsFunc(own, isHarmed) {
			return
		}
		a.scale, a.err = g.readScale(ctx, a)
		if g.noteFailure("scale", a.err); a.err != nil {
			return
		}
		// If it has no usable selector, the HPA's own status says so.
		if selector, err := labels.Parse(a.scale.Status.Selector); err == nil && !selector.Empty() {
			a.pods = filter(g.pods[a.Namespace], func(p *pod) bool { return selector.Matches(labels.Set(p.Labels)) })
		}
	})
	// Any answer tells whether holdfast can read targets, so one is asked for even if no pod is harmed.
	witness := first(active, func(a *autoscaler) bool { return len(a.pods) > 0 })
	forEach(ctx, filter(active, func(a *autoscaler) bool { return a == witness || slices.ContainsFunc(a.pods, isHarmed) }), func(a *autoscaler) { g.askAsHPA(ctx, a) })
}

func (g *gatherer) readNamespace(ctx context.Context, namespace string) {
	var pods []*pod
	q := client.Query{Version: "v1", Namespace: namespace, Resource: client.Pods, Fields: "status.phase=Running"}
	g.noteFailure("pods", client.EachMetadata(ctx, g.client, q, func(meta *metav1.ObjectMeta) {
		meta.ManagedFields = nil // They are most of its size.
		pods = append(pods, &pod{Pod: corev1.Pod{ObjectMeta: *meta, Status: corev1.PodStatus{Phase: corev1.PodRunning}}})
	}))
	g.readWorkloadsOf(ctx, namespace, pods)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pods[namespace] = filter(pods, (*pod).isRunning)
}

// readWorkloadsOf sets the pods' workloads. A ReplicaSet that cannot be read is named after its Deployment, if it has one.
func (g *gatherer) readWorkloadsOf(ctx context.Context, namespace string, pods []*pod) {
	workloads := client.Workloads{}
	g.noteFailure("replicasets", workloads.Read(ctx, g.client, "ReplicaSet", namespace))
	for _, p := range pods {
		owner := client.OwnerOf("Pod", &p.ObjectMeta)
		p.workload = workloads.Of(owner)
		if name, hasHash := strings.CutSuffix(owner.Name, "-"+p.Labels["pod-template-hash"]); hasHash && workloads[owner].Kind == "" && owner.Kind == "ReplicaSet" {
			p.workload.Kind, p.workload.Name = "Deployment", name
		}
	}
}

// readScale reads the scale subresource of an HPA's target, whose selector is how the HPA finds its pods. Like the HPA, it ignores the target's version.
func (g *gatherer) readScale(ctx context.Context, a *autoscaler) (*autoscalingv1.Scale, error) {
	kinds, err := g.kinds()
	if err != nil {
		return nil, g.client.Failed(client.Query{}, err)
	}
	target := a.Spec.ScaleTargetRef
	mapping, err := kinds.RESTMapping(schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind())
	if err != nil {
		return nil, err
	}
	r := mapping.Resource
	return client.Get[autoscalingv1.Scale](ctx, g.client, client.Query{Group: r.Group, Version: r.Version, Namespace: a.Namespace, Resource: r.Resource, Name: target.Name, Subresource: "scale"})
}

// askAsHPA sends the HPA's own queries, to whichever servers it asks.
func (g *gatherer) askAsHPA(ctx context.Context, a *autoscaler) {
	ask := func(source string, version schema.GroupVersion, path ...string) {
		var list struct {
			Items []struct{ Metadata, DescribedObject struct{ Name string } }
		}
		// The path is a suffix, since a Query's list comes in pages, and the HPA's does not.
		result := g.client.Request(client.Query{Group: version.Group, Version: version.Version}).Suffix(append([]string{"namespaces", a.Namespace, client.Pods}, path...)...).
			Param("labelSelector", a.scale.Status.Selector).SetHeader("User-Agent", holdfast.AsHPA).Do(ctx)
		body, _ := result.Raw() // Error has the server's own words.
		got, given := answer{source: source}, sets.New[string]()
		if err := cmp.Or(result.Error(), json.Unmarshal(body, &list)); err != nil {
			got.err = g.client.Failed(client.Query{Group: version.Group, Namespace: a.Namespace, Resource: client.Pods}, err)
		}
		for _, item := range list.Items {
			given.Insert(item.Metadata.Name, item.DescribedObject.Name)
		}
		got.lacking = len(filter(a.running(), func(p *pod) bool { return got.err == nil && !given.Has(p.Name) }))
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, warning := range result.Warnings() {
			if strings.HasPrefix(warning.Text, holdfast.TargetsUnknown) {
				g.targetsUnknown = warning.Text
			} else {
				got.warnings = append(got.warnings, warning.Text)
			}
		}
		a.answers = append(a.answers, got)
	}
	ask(holdfast.Standard.Group, holdfast.Standard)
	if len(a.mirrors) > 0 && g.isBeside() {
		ask(a.mirrors[0].name, holdfast.Custom, "*", a.mirrors[0].name)
	}
}
