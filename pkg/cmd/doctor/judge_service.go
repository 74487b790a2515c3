package doctor

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// longestStart is well past holdfast's start in the largest clusters, and short of Helm's five minutes.
const longestStart = 3 * time.Minute

func (j judgement) judgeService(ref serviceReference) {
	subject, s := ref.String(), &j.service
	ready, total := countEndpoints(s.endpoints)
	switch detail := fmt.Sprintf("%d of %d endpoints ready", ready, total); {
	case isNotFound(s.err):
		j.fail(subject, "does not exist", "Install its server again, or point the APIService at holdfast's Service.")
	case s.err != nil:
		j.unread(subject, s.err)
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		j.pass(subject, "external name "+s.Spec.ExternalName)
	case ready == 0:
		j.fail(subject, detail, "At least one of its pods must become ready.")
	default: // One ready pod serves everyone, and a rollout always has an unready one.
		j.pass(subject, detail)
	}
	switch subject := "Pods " + labels.FormatLabels(s.Spec.Selector); {
	case ready > 0:
		j.skipped("the server's pods", s.podsErr)
	case s.podsErr != nil:
		j.unread(subject, s.podsErr)
	case s.err == nil && len(s.Spec.Selector) > 0 && len(s.pods) == 0:
		j.fail(subject, "none exist", "See why the Deployment made none: kubectl -n "+ref.Namespace+" describe replicasets")
	}
	for _, p := range s.pods {
		j.judgeServerPod(p, ready > 0)
	}
	// A rollout can stall before it has made a pod, as under a quota.
	j.skipped("the server's Deployment", s.deploymentsErr)
	for _, deployment := range s.deployments {
		for _, c := range deployment.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				j.fail("Rollout", "stalled, because no pod can be made: "+c.Message, "Mend that, or roll back.")
			}
		}
	}
}

// countEndpoints counts a pod once, though a dual-stack Service lists it in two slices.
func countEndpoints(endpointSlices []discoveryv1.EndpointSlice) (ready, total int) {
	all, serving := sets.New[string](), sets.New[string]()
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			identity := cmp.Or(endpoint.TargetRef, &corev1.ObjectReference{Name: strings.Join(endpoint.Addresses, ",")}).Name
			if all.Insert(identity); endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				serving.Insert(identity)
			}
		}
	}
	return len(serving), len(all)
}

// These match what a replica logs when it stays unready, in the text format and in JSON.
var (
	// unreadyLine captures the error, which is only for quoting.
	unreadyLine = regexp.MustCompile(`.*has no fresh value: ((?:[^"\\]|\\.)*).*`)
	// causeField is missing from the line in older releases.
	causeField = regexp.MustCompile(`\bcause"?[=:]"(\w+)"`)
)

// judgeServerPod lists a pod that is unready. While another pod serves, that is a fault only once it has stalled.
func (j judgement) judgeServerPod(pod *pod, oneServes bool) {
	if pod.isReady() || oneServes && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded) {
		return
	}
	state, detail, fix := whyUnready(pod)
	stalled := hasStalled(pod, j.now)
	if client.Status(j.service.logErrs[pod]) == http.StatusForbidden && state == stateUnready {
		j.hint("With " + logQuery(pod).Permission() + ", doctor would say why " + pod.Name + " is unready.")
	}
	if lines := unreadyLine.FindAllSubmatch(j.service.logs[pod], -1); len(lines) > 0 && state == stateUnready {
		last := lines[len(lines)-1]
		detail = "It has no fresh value: " + strings.ReplaceAll(string(last[1]), `\\`, `\`)
		// A passing state of holdfast's own, such as waiting for first values, ends by itself.
		cause := causeField.FindSubmatch(last[0])
		stalled = stalled || cause != nil && holdfast.Cause(cause[1]).Info().Fault != holdfast.FaultHoldfast
	}
	if stalled && oneServes {
		j.fail("Rollout", "stalled, because pod "+pod.Name+" does not become ready", "Mend the pod's cause, below, or roll back.")
	}
	j.report.ServerPods = append(j.report.ServerPods, ServerPod{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, State: state, Detail: detail, Fix: fix})
}

// hasStalled tells an unready pod that will not get there from one that is merely starting or ending.
func hasStalled(pod *pod, now time.Time) bool {
	failing := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return c.State.Terminated != nil || waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	})
	since := cmp.Or(pod.condition(corev1.PodReady).LastTransitionTime, pod.CreationTimestamp)
	return pod.DeletionTimestamp == nil && (failing || !since.IsZero() && now.Sub(since.Time) >= longestStart)
}

// stateUnready is that of a pod which runs, and fails its readiness probe.
const stateUnready = "Unready"

// whyUnready reads the pod's status only.
func whyUnready(pod *pod) (state, detail, fix string) {
	describe := fmt.Sprintf("Run: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	logs := fmt.Sprintf("Run: kubectl -n %s logs %s", pod.Namespace, pod.Name)
	c := first(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool { return !c.Ready })
	waiting, ended := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{}), cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch scheduled := pod.condition(corev1.PodScheduled); {
	case pod.DeletionTimestamp != nil:
		return "Terminating", "", "If it stays, check its node."
	case pod.Status.Reason != "":
		return pod.Status.Reason, pod.Status.Message, describe
	case scheduled.Status == corev1.ConditionFalse:
		return scheduled.Reason, scheduled.Message, "Make room on a Linux node, or change the pod's requests, tolerations or affinity."
	case strings.Contains(waiting.Reason, "Image"):
		return waiting.Reason, waiting.Message, "Check the image's name, and that the node can pull it."
	case ended != nil:
		// The message may be the tail of the log, and the reason for a crash is at its end.
		message := strings.TrimSpace(ended.Message)
		detail = fmt.Sprintf("container %s exited with %d (%s), restarts: %d", c.Name, ended.ExitCode, ended.Reason, c.RestartCount) +
			only(message != "", ": "+message[strings.LastIndexByte(message, '\n')+1:])
		fix = cmp.Or(only(ended.Reason == "OOMKilled", "Raise the container's memory limit."), logs+only(c.State.Terminated == nil, " --previous"))
		return cmp.Or(waiting.Reason, only(isRunning(c), "Restarted"), ended.Reason), detail, fix
	case isRunning(c):
		return stateUnready, "It runs but fails its readiness probe. holdfast does so until it has listed nodes and pods, " +
			"and while it can scrape no kubelet and another server answers.", logs
	}
	return cmp.Or(waiting.Reason, string(pod.Status.Phase)), cmp.Or(waiting.Message, pod.condition(corev1.PodReady).Message), describe
}
