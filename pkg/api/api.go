// Package api serves metrics.k8s.io from the cluster's objects and the store's
// values.
package api

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/metrics/pkg/apis/metrics"
	"k8s.io/metrics/pkg/apis/metrics/install"

	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/api/encoding"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
)

// Config says what each kind of client is told.
type Config struct {
	// InteractiveClients are User-Agent products, in any letter case.
	InteractiveClients []string
	// Warnings turns on the Warning header, for every client but the HPA.
	Warnings bool
	// Targets decide whether the HPA is given estimates.
	Targets *autoscaler.Targets
}

// API is the metrics.k8s.io group.
type API struct {
	config    Config
	cluster   *cluster.Cluster
	health    *health.Tracker
	freshness prometheus.Histogram
	lostPods  *lostPods
	turns     *overload.Turns
	open      atomic.Bool
	// addToDiagnosis is nil unless the Node condition is turned on.
	addToDiagnosis func(*holdfast.Diagnosis)
}

// New returns an API that answers 503 until it is opened.
func New(config Config, objects *cluster.Cluster, tracker *health.Tracker, registry prometheus.Registerer) *API {
	return &API{
		config: config, cluster: objects, health: tracker, turns: overload.NewTurns(), lostPods: newLostPods(registry, config.Targets),
		freshness: promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
			Name:    "metrics_server_api_metric_freshness_seconds",
			Help:    "Age of the values that were served.",
			Buckets: []float64{1, 2.5, 5, 10, 15, 20, 30, 45, 60, 90, 120, 300, 900, 3600},
		}),
	}
}

// Open starts serving. Before the cluster is known, an empty list would be a wrong answer.
func (a *API) Open() { a.open.Store(true) }

// begin returns the moment at which a request is answered.
func (a *API) begin() (time.Time, error) {
	if !a.open.Load() {
		return time.Time{}, apierrors.NewServiceUnavailable("holdfast is starting, and has not listed nodes and pods yet")
	}
	return time.Now(), nil
}

// NewScheme returns a scheme with every version of the group.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	install.Install(scheme)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return withPodFields(scheme, metrics.GroupName)
}

func withPodFields(scheme *runtime.Scheme, group string) *runtime.Scheme {
	for _, version := range scheme.PrioritizedVersionsForGroup(group) {
		utilruntime.Must(scheme.AddFieldLabelConversionFunc(version.WithKind(encoding.PodKind), podFieldLabel))
	}
	return scheme
}

// Install adds the group, and holdfast's own copy of it, to a server whose handler chain includes WithAudience.
// The APIServices decide which of the two gets requests.
func (a *API) Install(server *genericapiserver.GenericAPIServer, scheme *runtime.Scheme) error {
	own := holdfast.Own.Group
	return errors.Join(a.install(server, metrics.GroupName, scheme), a.install(server, own, withPodFields(holdfast.OwnScheme(), own)))
}

func (a *API) install(server *genericapiserver.GenericAPIServer, name string, scheme *runtime.Scheme) error {
	group := genericapiserver.NewDefaultAPIGroupInfo(name, scheme, metav1.ParameterCodec, serializer.NewCodecFactory(scheme))
	group.NegotiatedSerializer = encoding.Wrap(group.NegotiatedSerializer)
	for _, version := range group.PrioritizedVersions {
		group.VersionedResourcesStorageMap[version.Version] = map[string]rest.Storage{
			"nodes":           &nodes{api: a},
			"nodes/diagnosis": &diagnosis{api: a},
			"pods":            &pods{api: a},
		}
	}
	if err := server.InstallAPIGroup(&group); err != nil {
		return fmt.Errorf("installing %s: %w", name, err)
	}
	return nil
}
