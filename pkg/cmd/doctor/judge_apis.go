package doctor

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	serverSubject = "Metrics API"
	fixForOther   = "Point the APIService at holdfast's Service, or set the chart's apiService.beside. Until then, the other server's log has the causes."
)

// availability returns the Available condition, which a new APIService may not have yet.
func (a *api) availability() metav1.Condition {
	if condition := meta.FindStatusCondition(a.Status.Conditions, "Available"); condition != nil {
		return *condition
	}
	return metav1.Condition{Reason: "NotChecked", Message: "kube-apiserver has not tried it yet"}
}

// isLeftBehind is the only evidence on which doctor advises deleting an APIService: its Service was holdfast's, and is gone.
func (a *api) isLeftBehind() bool {
	return strings.Contains(a.Spec.Service.Name, "holdfast") && a.availability().Reason == "ServiceNotFound"
}

func (j judgement) judgeAPIs() {
	main := j.apis[j.group]
	switch subject := "APIService " + main.name; {
	case j.server == serverUnknown:
		j.unread("kube-apiserver", main.err)
		return
	case isNotFound(main.err):
		j.fail(subject, "does not exist", "Install holdfast, or set its chart's apiService.create to true.")
	case main.err != nil:
		j.unread(subject, main.err)
	case main.isAvailable():
		j.pass(subject, "available")
	default:
		j.unavailable(main, "", fixForUnavailable(main.availability().Reason))
	}
	if main.answerErr != nil {
		j.unanswered(serverSubject, main.answerErr)
	}
	if main.Spec.Service.Name != "" {
		j.judgeService(main.Spec.Service)
	}
	v1 := serverUnknown
	for _, version := range j.otherVersions() {
		if a := j.apis[version]; a != nil {
			j.judgeOtherAPI(version, a)
			if version == client.StandardV1 && a.err == nil {
				v1 = a.whose
			}
		}
	}
	switch {
	case j.server == serverOther:
		j.cannotTell(serverSubject, "served by something other than holdfast, so there is no diagnosis", fixForOther)
	case j.server != serverHoldfast:
	case j.isBeside() && (v1 == serverHoldfast || j.group == client.StandardV1):
		j.pass(serverSubject, "holdfast serves kubectl top from 1.37 on. Older clients and the HPA use another server.")
	case j.isBeside():
		j.pass(serverSubject, "holdfast serves "+j.group.Group+". kubectl top and the HPA use another server.")
	case v1 == serverOther:
		j.pass(serverSubject, "holdfast serves the HPA and older clients. From 1.37 on, kubectl top uses another server.")
	default:
		j.pass(serverSubject, "served by holdfast")
	}
}

func (j judgement) judgeOtherAPI(version schema.GroupVersion, a *api) {
	subject, service, main := "APIService "+a.name, a.Spec.Service, j.apis[j.group]
	owner := ", at " + service.String()
	fix := "Bring up the server behind that Service. Begin with: kubectl -n " + service.Namespace + " describe service " + service.Name
	if main.err == nil && service == main.Spec.Service {
		owner, fix = "", "Its Service answers for "+main.name+", but not for this. Turn it on in that server, or take it out of the release that registers it."
		if j.server == serverDown {
			fix = "It has the same Service as " + main.name + ", and should recover with it."
		}
	}
	switch {
	case isNotFound(a.err) && version == holdfast.Standard:
		j.fail(subject, "does not exist, so the HPA and kubectl top before 1.37 get nothing",
			"Install the platform's metrics server again, or let holdfast replace it: docs/switching.md says how.")
	case isNotFound(a.err):
	case a.err != nil:
		j.unread(subject, a.err)
	case version == holdfast.Custom && a.whose == serverOther && !a.isLeftBehind(): // Another's custom metrics are no concern of holdfast's.
	case !a.isAvailable():
		j.unavailable(a, owner, fix)
	case a.answerErr == nil:
		j.pass(subject, "available"+owner)
	case isServersFault(a.answerErr) || errors.Is(a.answerErr, errNoNodes):
		j.fail(subject, "fails"+owner+": "+a.answerErr.Error(), fix)
	default:
		j.unread(subject, a.answerErr)
	}
}

// unavailable records an APIService that the aggregator has given up on. owner is a clause, or empty.
func (j judgement) unavailable(a *api, owner, fix string) {
	condition := a.availability()
	if a.isLeftBehind() {
		fix = "It is left over from a holdfast that is gone. Install that again, or run: kubectl delete apiservice " + a.name
	}
	j.fail("APIService "+a.name, "unavailable"+owner+", which blocks every namespace deletion: "+condition.Reason+": "+condition.Message, fix)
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
