package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// api is one version of a group. It has the part of an APIService that matters here, since the whole type would bring in the aggregator's module.
type api struct {
	Spec   struct{ Service serviceReference }
	Status struct{ Conditions []metav1.Condition }

	name string
	// err is from reading the APIService, and answerErr from asking its server.
	err, answerErr error
	whose          server
}

type serviceReference struct {
	Namespace, Name string
	Port            int
}

func (r serviceReference) String() string { return "Service " + r.Namespace + "/" + r.Name }

func (a *api) isAvailable() bool { return meta.IsStatusConditionTrue(a.Status.Conditions, "Available") }

// service is the one behind the group through which holdfast is asked.
type service struct {
	corev1.Service
	endpoints   []discoveryv1.EndpointSlice
	pods        []*pod
	deployments []appsv1.Deployment
	// err is from reading the Service or its endpoints.
	err, podsErr, deploymentsErr error
	// logs has the end of the log of each pod that runs but is unready, and logErrs why not.
	logs    map[*pod][]byte
	logErrs map[*pod]error
}

// otherVersions returns those that holdfast may serve, but for the one through which it is asked.
func (f *facts) otherVersions() []schema.GroupVersion {
	return slices.DeleteFunc([]schema.GroupVersion{holdfast.Standard, client.StandardV1, holdfast.Own, holdfast.Custom}, func(v schema.GroupVersion) bool { return v == f.group })
}

func (g *gatherer) readAPI(ctx context.Context, version schema.GroupVersion) *api {
	name := version.Version + "." + version.Group
	a, err := client.Get[api](ctx, g.client, client.Query{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices", Name: name})
	if err != nil {
		return &api{name: name, err: err}
	}
	a.name, a.whose = name, serverOther
	return a
}

// readAPIs follows holdfast's group to its pods, and then finds out who has each of the other versions.
func (g *gatherer) readAPIs(ctx context.Context) {
	g.group, _ = g.client.FindGroup(ctx) // The rest finds out why holdfast does not answer.
	main := g.readAPI(ctx, g.group)
	g.apis = map[schema.GroupVersion]*api{g.group: main}
	if status := client.Status(main.err); main.err != nil && (status == 0 || status == http.StatusUnauthorized) {
		return
	}
	g.server = serverDown
	if main.isAvailable() || main.err != nil && !isNotFound(main.err) {
		var isHoldfast bool
		if isHoldfast, g.answerErr = g.client.Serves(ctx, g.group); isHoldfast {
			g.server = serverHoldfast
		} else if g.answerErr == nil {
			g.server = serverOther
		}
	}
	if main.Spec.Service.Name != "" {
		g.readService(ctx, main.Spec.Service)
	}
	if main.err != nil && !isNotFound(main.err) {
		return
	}
	for _, version := range g.otherVersions() {
		a := g.readAPI(ctx, version)
		g.apis[version] = a
		if a.err == nil && a.Spec.Service == main.Spec.Service {
			a.whose = g.server
		}
		if a.isAvailable() && (version != holdfast.Custom || a.whose != serverOther) {
			a.answerErr = g.ask(ctx, version, a.whose)
		}
	}
}

var errNoNodes = errors.New("it has metrics for no node")

// ask tries a version, because the aggregator looks only every 30 s, and only at discovery.
// Another server is asked what kubectl top would ask. holdfast's nodes are examined later.
func (g *gatherer) ask(ctx context.Context, version schema.GroupVersion, whose server) error {
	if whose != serverOther {
		_, err := g.client.Serves(ctx, version)
		return err
	}
	nodes, err := client.Get[metav1.PartialObjectMetadataList](ctx, g.client, client.Query{Group: version.Group, Version: version.Version, Resource: "nodes"})
	if err == nil && len(nodes.Items) == 0 {
		return errNoNodes
	}
	return err
}

// readCustomMetrics follows the HPA, which asks only the preferred version.
func (g *gatherer) readCustomMetrics(ctx context.Context) {
	group, err := client.Get[metav1.APIGroup](ctx, g.client, client.Query{Group: holdfast.Custom.Group})
	if g.customErr = err; err != nil {
		return
	}
	version := schema.GroupVersion{Group: holdfast.Custom.Group, Version: group.PreferredVersion.Version}
	if version == holdfast.Custom {
		discovery, err := client.Get[metav1.APIResourceList](ctx, g.client, client.Query{Group: version.Group, Version: version.Version})
		if g.customErr = err; err != nil || slices.ContainsFunc(discovery.APIResources, func(r metav1.APIResource) bool { return r.Name == "pods/"+holdfast.CPUUsage }) {
			return
		}
	}
	g.adapter = g.readAPI(ctx, version)
}

func (g *gatherer) readService(ctx context.Context, ref serviceReference) {
	s := &g.service
	object, err := client.Get[corev1.Service](ctx, g.client, client.Query{Version: "v1", Namespace: ref.Namespace, Resource: "services", Name: ref.Name})
	if s.err = err; err != nil {
		return
	}
	if s.Service = *object; s.Spec.Type == corev1.ServiceTypeExternalName {
		return
	}
	s.endpoints, s.err = client.List[discoveryv1.EndpointSlice](ctx, g.client, client.Query{
		Group: discoveryv1.GroupName, Version: "v1", Namespace: ref.Namespace, Resource: "endpointslices", Labels: discoveryv1.LabelServiceName + "=" + ref.Name,
	})
	if s.err != nil || len(s.Spec.Selector) == 0 {
		return
	}
	selector := labels.FormatLabels(s.Spec.Selector)
	s.pods, s.podsErr = client.List[*pod](ctx, g.client, client.Query{Version: "v1", Namespace: ref.Namespace, Resource: "pods", Labels: selector})
	s.deployments, s.deploymentsErr = client.List[appsv1.Deployment](ctx, g.client, client.Query{Group: "apps", Version: "v1", Namespace: ref.Namespace, Resource: "deployments", Labels: selector})
	s.logs, s.logErrs = map[*pod][]byte{}, map[*pod]error{}
	for _, p := range filter(s.pods, func(p *pod) bool { return !p.isReady() && slices.ContainsFunc(p.Status.ContainerStatuses, isRunning) }) {
		// The timeout is short, because a log comes through a kubelet, which may be the very thing that hangs.
		request := g.client.Request(logQuery(p)).Param("container", p.Spec.Containers[0].Name).Param("tailLines", "200").Timeout(5 * time.Second)
		s.logs[p], s.logErrs[p] = request.DoRaw(ctx)
	}
}

func logQuery(p *pod) client.Query {
	return client.Query{Version: "v1", Namespace: p.Namespace, Resource: client.Pods, Name: p.Name, Subresource: "log"}
}
