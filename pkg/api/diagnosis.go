package api

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/metrics/pkg/apis/metrics"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// diagnosis is the nodes/diagnosis subresource. It is a Connecter because its
// body is plain JSON: metrics.k8s.io is not ours to add a kind to.
type diagnosis struct {
	api *API
}

// AddToDiagnosis has each diagnosis say how the Node condition stands. Call it before Open.
func (a *API) AddToDiagnosis(add func(*holdfast.Diagnosis)) { a.addToDiagnosis = add }

func (*diagnosis) New() runtime.Object                               { return &metrics.NodeMetrics{} }
func (*diagnosis) Destroy()                                          {}
func (*diagnosis) ConnectMethods() []string                          { return []string{http.MethodGet} }
func (*diagnosis) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }

func (d *diagnosis) Connect(_ context.Context, name string, _ runtime.Object, _ rest.Responder) (http.Handler, error) {
	body, err := d.diagnose(name)
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		responsewriters.WriteRawJSON(http.StatusOK, body, w)
	}), nil
}

func (d *diagnosis) diagnose(name string) (holdfast.Diagnosis, error) {
	now, err := d.api.begin()
	if err != nil {
		return holdfast.Diagnosis{}, err
	}
	if snapshot := d.api.health.Store.Get(name); snapshot != nil {
		diagnosis := d.api.health.Assess(snapshot, now).Diagnose(d.api.cluster.PodsOn(name))
		if d.api.addToDiagnosis != nil {
			d.api.addToDiagnosis(&diagnosis)
		}
		return diagnosis, nil
	}
	if last, ok := d.api.health.Departed(name, now); ok {
		return last, nil
	}
	return holdfast.Diagnosis{}, apierrors.NewNotFound(metrics.Resource("nodes"), name)
}
