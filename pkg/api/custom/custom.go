// Package custom serves pods' CPU and memory as custom.metrics.k8s.io, for the HPA.
//
// That group is free on platforms that keep metrics.k8s.io to themselves, and is how holdfast reaches the HPA there.
// The HPA takes the largest proposal of its metrics, so beside a Resource metric an estimate can add replicas, and can cost none.
package custom

import (
	"fmt"
	"net/http"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	requestmetrics "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

type group struct{ api *api.API }

// Install adds the group to a server, behind its authentication, authorization and limits.
// The library's REST installer has no place for a metric's name in a path, so the routes are plain handlers.
func Install(server *genericapiserver.GenericAPIServer, metrics *api.API) error {
	version := holdfast.Custom
	resources, err := endpoints.ConvertGroupVersionIntoToDiscovery(listResources())
	if err != nil {
		return fmt.Errorf("installing %s: %w", version.Group, err)
	}
	server.AggregatedDiscoveryGroupManager.AddGroupVersion(version.Group,
		apidiscoveryv2.APIVersionDiscovery{Version: version.Version, Resources: resources, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent})
	only := metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: version.Version}
	listed := metav1.APIGroup{Name: version.Group, Versions: []metav1.GroupVersionForDiscovery{only}, PreferredVersion: only}
	server.DiscoveryGroupManager.AddGroup(listed)

	codecs, routes := newCodecs(), server.Handler.NonGoRestfulMux
	groupDiscovery := discovery.NewAPIGroupHandler(codecs, listed)
	versionDiscovery := discovery.NewAPIVersionHandler(codecs, version, discovery.APIResourceListerFunc(listResources))
	values := requestmetrics.InstrumentHandlerFunc(
		http.MethodGet, version.Group, version.Version, podsResource, "", "namespace", requestmetrics.APIServerComponent, false, "", group{metrics}.handler(codecs))
	prefix := holdfast.Path(version) + "/"
	routes.UnlistedHandle("/apis/"+version.Group, groupDiscovery)
	routes.UnlistedHandle("/apis/"+version.Group+"/", groupDiscovery)
	routes.UnlistedHandle(holdfast.Path(version), versionDiscovery)
	routes.UnlistedHandlePrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == prefix {
			versionDiscovery.ServeHTTP(w, r)
		} else {
			values(w, r)
		}
	}))
	return nil
}

func listResources() (resources []metav1.APIResource) {
	for _, m := range allMetrics() {
		resources = append(resources, metav1.APIResource{Name: podsResource + "/" + m.name, Namespaced: true, Kind: "MetricValueList", Verbs: []string{"get"}})
	}
	return resources
}

func newCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1beta2.AddToScheme(scheme))
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return serializer.NewCodecFactory(scheme, serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())
}

func (g group) handler(codecs runtime.NegotiatedSerializer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var list *v1beta2.MetricValueList
		info, _ := request.RequestInfoFrom(r.Context()) // the server's handler chain always adds it
		q, err := parseQuery(info, r.URL.Query())
		if err == nil {
			list, err = g.list(r.Context(), q)
		}
		if err != nil {
			responsewriters.ErrorNegotiated(err, codecs, holdfast.Custom, w, r)
			return
		}
		responsewriters.WriteObjectNegotiated(codecs, negotiation.DefaultEndpointRestrictions, holdfast.Custom, w, r, http.StatusOK, list, false)
	}
}
