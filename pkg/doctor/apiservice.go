package doctor

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/internal/serve/apigroup"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// apiService is the part of an APIService that matters here. The whole type
// would bring in the aggregator's module.
type apiService struct {
	Spec struct {
		Service serviceReference `json:"service"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// availability returns the Available condition, which a new APIService may not have yet.
func (s *apiService) availability() metav1.Condition {
	if condition := meta.FindStatusCondition(s.Status.Conditions, "Available"); condition != nil {
		return *condition
	}
	return metav1.Condition{Reason: "NotChecked", Message: "kube-apiserver has not tried it yet"}
}

func apiServiceQuery(version schema.GroupVersion) query {
	return query{group: "apiregistration.k8s.io", version: "v1", resource: "apiservices", name: version.Version + "." + version.Group}
}

// checkRegistration follows the APIService to its pods, and reports whether the
// metrics API is worth asking.
func (e *examination) checkRegistration(ctx context.Context) bool {
	q := apiServiceQuery(e.group)
	subject := "APIService " + q.name
	registered, err := get[apiService](ctx, e.client, q)
	if err != nil {
		switch err.status() {
		case 0, http.StatusUnauthorized:
			e.unread("kube-apiserver", err)
			return false
		case http.StatusNotFound:
			e.fail(subject, "does not exist", "Install holdfast, or set its chart's apiService.create to true.")
			e.checkV1(ctx, serviceReference{})
			return false
		default:
			e.unread(subject, err)
			return true
		}
	}

	available := e.checkAvailability(subject, registered, fixForUnavailable(registered.availability().Reason))
	var failing serviceReference
	if !available {
		failing = registered.Spec.Service
	}
	e.checkV1(ctx, failing)
	if registered.Spec.Service.Name != "" {
		e.checkService(ctx, registered.Spec.Service)
	}
	return available
}

// checkV1 looks at the optional APIService for v1. failing is the Service, if
// any, that is already known to fail v1beta1.
func (e *examination) checkV1(ctx context.Context, failing serviceReference) {
	q := apiServiceQuery(schema.GroupVersion{Group: apigroup.Standard.Group, Version: "v1"})
	subject := "APIService " + q.name
	registered, err := get[apiService](ctx, e.client, q)
	switch {
	case err != nil && err.status() == http.StatusNotFound:
	case err != nil:
		e.unread(subject, err)
	case failing.Name != "" && registered.Spec.Service == failing:
		e.checkAvailability(subject, registered, "It has the same Service as "+e.group.Version+", and should recover with it.")
	default:
		e.checkAvailability(subject, registered, "It looks left behind by an earlier install. Run: kubectl delete apiservice "+q.name)
	}
}

func (e *examination) checkAvailability(subject string, registered *apiService, fix string) bool {
	condition := registered.availability()
	if condition.Status == metav1.ConditionTrue {
		e.pass(subject, "available")
		return true
	}
	e.fail(subject, "unavailable, which blocks every namespace deletion: "+sample.Printable(condition.Reason+": "+condition.Message), fix)
	return false
}

func fixForUnavailable(reason string) string {
	switch reason {
	case "FailedDiscoveryCheck":
		return "Let the control plane reach the pods' port. Open it in firewalls and network policies, or set the chart's hostNetwork.enabled and containerPort."
	case "ServicePortError":
		return "Make the APIService's spec.service.port one of the Service's ports."
	default:
		return "Bring up a ready pod behind its Service."
	}
}

// server is what answers at the metrics API's address.
type server int

const (
	serverDown server = iota
	serverHoldfast
	serverOther
)

const (
	serverSubject = "Metrics API"
	fixForOther   = "Point the APIService at holdfast's Service, or set the chart's apiService.beside. Until then, the other server's log has the causes."
)

func (e *examination) checkServer(ctx context.Context) server {
	discovery, err := get[metav1.APIResourceList](ctx, e.client, e.metricsQuery(""))
	if err != nil {
		e.unanswered(serverSubject, err)
		return serverDown
	}
	if !apigroup.HasDiagnosis(discovery) {
		e.cannotTell(serverSubject, "served by something other than holdfast, so there is no diagnosis", fixForOther)
		return serverOther
	}
	if e.isBeside() {
		e.pass(serverSubject, "holdfast serves "+e.group.Group+". kubectl top and the HPA use another server.")
	} else {
		e.pass(serverSubject, "served by holdfast")
	}
	return serverHoldfast
}

// unanswered records a failed read of the metrics API itself. An error status
// that is not about the caller is what every client gets, and so is a fault.
func (e *examination) unanswered(subject string, err *readError) {
	if status := err.status(); status == http.StatusNotFound || status >= http.StatusInternalServerError {
		e.fail(subject, err.detail(), "Check that holdfast is installed and running, and that kube-apiserver can reach it.")
		return
	}
	e.unread(subject, err)
}
