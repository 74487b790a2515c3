package doctor

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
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
	Port      int    `json:"port"`
}

func (r serviceReference) String() string { return printable("Service " + r.Namespace + "/" + r.Name) }

// availability returns the Available condition, which a new APIService may not have yet.
func (s *apiService) availability() metav1.Condition {
	if condition := meta.FindStatusCondition(s.Status.Conditions, "Available"); condition != nil {
		return *condition
	}
	return metav1.Condition{Reason: "NotChecked", Message: "kube-apiserver has not tried it yet"}
}

func (s *apiService) isAvailable() bool { return s.availability().Status == metav1.ConditionTrue }

// isLeftBehind is the only evidence on which doctor advises deleting an APIService: its Service was holdfast's, and is gone.
func (s *apiService) isLeftBehind() bool {
	return strings.Contains(s.Spec.Service.Name, "holdfast") && s.availability().Reason == "ServiceNotFound"
}

func apiServiceName(version schema.GroupVersion) string { return version.Version + "." + version.Group }

func (e *examination) readAPIService(ctx context.Context, version schema.GroupVersion) (*apiService, error) {
	return client.Get[apiService](ctx, e.client, client.Query{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices", Name: apiServiceName(version)})
}

// server is what answers at a metrics API's address.
type server int

const (
	serverUnknown server = iota // kube-apiserver itself does not answer
	serverDown
	serverHoldfast
	serverOther
)

const (
	serverSubject = "Metrics API"
	fixForOther   = "Point the APIService at holdfast's Service, or set the chart's apiService.beside. Until then, the other server's log has the causes."
)

// checkAPIs follows e.group to its pods, sets e.server, and then says who has each of the other APIs.
func (e *examination) checkAPIs(ctx context.Context) {
	subject := "APIService " + apiServiceName(e.group)
	main, err := e.readAPIService(ctx, e.group)
	switch status := client.Status(err); {
	case err == nil:
		if main.isAvailable() {
			e.pass(subject, "available")
			e.server = e.findServer(ctx)
		} else {
			e.unavailable(e.group, main, "", fixForUnavailable(main.availability().Reason))
			e.server = serverDown
		}
		if main.Spec.Service.Name != "" {
			e.checkService(ctx, main.Spec.Service)
		}
	case status == 0, status == http.StatusUnauthorized:
		e.unread("kube-apiserver", err)
		return
	case status == http.StatusNotFound:
		e.fail(subject, "does not exist", "Install holdfast, or set its chart's apiService.create to true.")
		e.server = serverDown
	default:
		e.unread(subject, err)
		e.server = e.findServer(ctx)
	}

	servers := map[schema.GroupVersion]server{}
	for _, version := range []schema.GroupVersion{holdfast.Standard, client.StandardV1, holdfast.Own, holdfast.Custom} {
		if version != e.group && (main != nil || isNotFound(err)) {
			servers[version] = e.checkOtherAPI(ctx, version, main)
		}
	}
	switch v1 := servers[client.StandardV1]; {
	case e.server == serverOther:
		e.cannotTell(serverSubject, "served by something other than holdfast, so there is no diagnosis", fixForOther)
	case e.server != serverHoldfast:
	case e.isBeside() && (v1 == serverHoldfast || e.group == client.StandardV1):
		e.pass(serverSubject, "holdfast serves kubectl top from 1.37 on. Older clients and the HPA use another server.")
	case e.isBeside():
		e.pass(serverSubject, "holdfast serves "+e.group.Group+". kubectl top and the HPA use another server.")
	case v1 == serverOther:
		e.pass(serverSubject, "holdfast serves the HPA and older clients. From 1.37 on, kubectl top uses another server.")
	default:
		e.pass(serverSubject, "served by holdfast")
	}
}

func (e *examination) findServer(ctx context.Context) server {
	switch isHoldfast, err := e.client.Serves(ctx, e.group); {
	case err != nil:
		e.unanswered(serverSubject, err)
		return serverDown
	case isHoldfast:
		return serverHoldfast
	default:
		return serverOther
	}
}

// checkOtherAPI returns whose a version is, by its Service. main is the APIService of e.group, or nil if there is none.
func (e *examination) checkOtherAPI(ctx context.Context, version schema.GroupVersion, main *apiService) server {
	subject := "APIService " + apiServiceName(version)
	registered, err := e.readAPIService(ctx, version)
	if err != nil {
		if !isNotFound(err) {
			e.unread(subject, err)
		} else if version == holdfast.Standard {
			e.fail(subject, "does not exist, so the HPA and kubectl top before 1.37 get nothing",
				"Install the platform's metrics server again, or let holdfast replace it: docs/switching.md says how.")
		}
		return serverUnknown
	}

	service, whose := registered.Spec.Service, serverOther
	owner := ", at " + service.String()
	fix := printable("Bring up the server behind that Service. Begin with: kubectl -n " + service.Namespace + " describe service " + service.Name)
	if main != nil && service == main.Spec.Service {
		whose, owner = e.server, ""
		fix = "Its Service answers for " + apiServiceName(e.group) + ", but not for this. Turn it on in that server, or take it out of the release that registers it."
		if e.server == serverDown {
			fix = "It has the same Service as " + apiServiceName(e.group) + ", and should recover with it."
		}
	}
	if version == holdfast.Custom && whose == serverOther && !registered.isLeftBehind() {
		return whose // Another's custom metrics are no concern of holdfast's.
	}
	if !registered.isAvailable() {
		e.unavailable(version, registered, owner, fix)
		return whose
	}
	switch err := e.tryAPI(ctx, version, whose); {
	case err == nil:
		e.pass(subject, "available"+owner)
	case isServersFault(err) || errors.Is(err, errNoNodes):
		e.fail(subject, "fails"+owner+": "+err.Error(), fix)
	default:
		e.unread(subject, err)
	}
	return whose
}

var errNoNodes = errors.New("it has metrics for no node")

// tryAPI asks for itself, because the aggregator looks only every 30 s, and only at discovery.
// Another server is asked what kubectl top would ask. holdfast's nodes are examined later.
func (e *examination) tryAPI(ctx context.Context, version schema.GroupVersion, whose server) error {
	if whose != serverOther {
		_, err := e.client.Serves(ctx, version)
		return err
	}
	nodes, err := client.Get[metav1.PartialObjectMetadataList](ctx, e.client, client.Query{Group: version.Group, Version: version.Version, Resource: "nodes"})
	if err == nil && len(nodes.Items) == 0 {
		return errNoNodes
	}
	return err
}

// unavailable records an APIService that the aggregator has given up on. owner is a clause, or empty.
func (e *examination) unavailable(version schema.GroupVersion, registered *apiService, owner, fix string) {
	condition := registered.availability()
	if registered.isLeftBehind() {
		fix = "It is left over from a holdfast that is gone. Install that again, or run: kubectl delete apiservice " + apiServiceName(version)
	}
	e.fail("APIService "+apiServiceName(version), "unavailable"+owner+", which blocks every namespace deletion: "+printable(condition.Reason+": "+condition.Message), fix)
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
