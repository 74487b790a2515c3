package doctor

import (
	"cmp"
	"errors"
	"regexp"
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
	fixFrontProxy = "The server does not accept kube-apiserver's front-proxy certificate (--proxy-client-cert-file), which has probably expired. " +
		"Renew it, as with kubeadm certs renew front-proxy-client, and restart kube-apiserver. If it is valid, check that the --requestheader-client-ca-file signed it."
)

var timeout = regexp.MustCompile(`(?i)timeout|timed out|deadline exceeded`)

// availability returns the Available condition, which a new APIService may not have yet.
func (a *api) availability() *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(a.Status.Conditions, "Available"), &metav1.Condition{Reason: "NotChecked", Message: "kube-apiserver has not tried it yet"})
}

// isLeftBehind is the only evidence on which doctor advises deleting an APIService: its Service was holdfast's, and is gone.
func (a *api) isLeftBehind() bool {
	return strings.Contains(a.Spec.Service.Name, "holdfast") && a.availability().Reason == "ServiceNotFound"
}

func (j judgement) judgeAPIs() {
	main := j.apis[j.group]
	if j.server == serverUnknown {
		j.unread("kube-apiserver", main.err)
		return
	}
	// If holdfast answers, the user of one namespace need not be able to read how.
	if main.err == nil || j.server != serverHoldfast || j.Pod+j.Autoscaler == "" {
		j.judgeAPI(j.group, main)
	}
	if j.answerErr != nil {
		j.unanswered(serverSubject, j.answerErr)
	}
	if main.Spec.Service.Name != "" {
		j.judgeService(main.Spec.Service)
	}
	for _, version := range j.otherVersions() {
		if a := j.apis[version]; a != nil {
			j.judgeAPI(version, a)
		}
	}
	v1 := cmp.Or(j.apis[client.StandardV1], &api{}).whose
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

func (j judgement) judgeAPI(version schema.GroupVersion, a *api) {
	subject, service, main := "APIService "+a.name, a.Spec.Service, j.apis[j.group]
	owner := only(service != main.Spec.Service, ", at "+service.String())
	switch why := a.availability().Reason + ": " + a.availability().Message; {
	case isNotFound(a.err) && a == main:
		j.fail(subject, "does not exist", "Install holdfast, or set its chart's apiService.create to true.")
	case isNotFound(a.err) && version == holdfast.Standard:
		j.fail(subject, "does not exist, so the HPA and kubectl top before 1.37 get nothing",
			"Install the platform's metrics server again, or let holdfast replace it: docs/switching.md says how.")
	case isNotFound(a.err):
	case a.err != nil:
		j.unread(subject, a.err)
	case version == holdfast.Custom && a.whose == serverOther && !a.isLeftBehind(): // Another's custom metrics are no concern of holdfast's.
	case !a.isAvailable():
		j.fail(subject, "unavailable"+owner+", which blocks every namespace deletion: "+why, j.fixFor(a, why))
	case a.answerErr == nil:
		j.pass(subject, "available"+owner)
	case isServersFault(a.answerErr) || errors.Is(a.answerErr, errNoNodes):
		j.fail(subject, "fails"+owner+": "+a.answerErr.Error(), j.fixFor(a, ""))
	default:
		j.unanswered(subject, a.answerErr)
	}
}

// fixFor goes by why the aggregator has given up on an APIService, if it has, and otherwise by whose it is.
// A refusal or a status has come through, so only a timeout points to the network.
func (j judgement) fixFor(a *api, why string) string {
	switch service, main := a.Spec.Service, j.apis[j.group]; {
	case a.isLeftBehind():
		return "It is left over from a holdfast that is gone. Install that again, or run: kubectl delete apiservice " + a.name
	case a != main && service == main.Spec.Service && j.server == serverDown:
		return "It has the same Service as " + main.name + ", and should recover with it."
	case strings.HasSuffix(why, ": 401"):
		return fixFrontProxy
	case strings.HasSuffix(why, ": 403"):
		return "Its server refuses kube-apiserver. Check that it is bound to system:auth-delegator, and that kube-apiserver has its --proxy-client and --requestheader flags."
	case timeout.MatchString(why):
		return "Let the control plane reach the pods' port. Open it in firewalls and network policies, or set the chart's hostNetwork.enabled and containerPort."
	case strings.Contains(why, "connection refused"):
		return "Nothing listens there. Check that its server runs, and that the Service's targetPort is the server's --secure-port."
	case strings.HasPrefix(why, "ServicePortError"):
		return "Make the APIService's spec.service.port one of the Service's ports."
	case service != main.Spec.Service:
		return "Bring up the server behind that Service. Begin with: kubectl -n " + service.Namespace + " describe service " + service.Name
	case a != main:
		return "Its Service answers for " + main.name + ", but not for this. Turn it on in that server, or take it out of the release that registers it."
	case strings.HasPrefix(why, "FailedDiscoveryCheck"):
		return "Its server does not answer as it should: read its log."
	}
	return "Bring up a ready pod behind its Service."
}
