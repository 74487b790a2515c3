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
	case s.arePodsListed && len(s.pods) == 0:
		j.fail(subject, "none exist", "See why the Deployment made none: kubectl -n "+ref.Namespace+" describe replicasets")
	}
	for i := range s.pods {
		j.judgeServerPod(&s.pods[i], ready > 0)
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
	seen := map[string]bool{}
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			identity := strings.Join(endpoint.Addresses, ",")
			if endpoint.TargetRef != nil {
				identity = endpoint.TargetRef.Name
			}
			if seen[identity] {
				continue
			}
			seen[identity] = true
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				ready++
			}
		}
	}
	return ready, len(seen)
}

// These match what a replica logs when it stays unready, in the text format and in JSON.
var (
	// unreadyLine captures the error, which is only for quoting.
	unreadyLine = regexp.MustCompile(`.*has no fresh value: ((?:[^"\\]|\\.)*).*`)
	// causeField is missing from the line in older releases.
	causeField = regexp.MustCompile(`\bcause"?[=:]"(\w+)"`)
)

// judgeServerPod lists a pod that is unready. While another pod serves, that is a fault only once it has stalled.
func (j judgement) judgeServerPod(pod *corev1.Pod, oneServes bool) {
	if isReady(pod) || oneServes && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded) {
		return
	}
	state, detail, fix := whyUnready(pod)
	stalled, log := hasStalled(pod, j.now), j.service.logs[pod.Name]
	if client.Status(log.err) == http.StatusForbidden && state == stateUnready {
		j.hint("With " + logQuery(pod).Permission() + ", doctor would say why " + pod.Name + " is unready.")
	}
	if lines := unreadyLine.FindAllSubmatch(log.tail, -1); len(lines) > 0 && state == stateUnready {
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

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// hasStalled tells an unready pod that will not get there from one that is merely starting or ending.
func hasStalled(pod *corev1.Pod, now time.Time) bool {
	failing := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return c.State.Terminated != nil || waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing"
	})
	since := cmp.Or(condition(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp)
	return pod.DeletionTimestamp == nil && (failing || !since.IsZero() && now.Sub(since.Time) >= longestStart)
}

// stateUnready is that of a pod which runs, and fails its readiness probe.
const stateUnready = "Unready"

// whyUnready reads the pod's status only.
func whyUnready(pod *corev1.Pod) (state, detail, fix string) {
	describe := fmt.Sprintf("Run: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	logs := fmt.Sprintf("Run: kubectl -n %s logs %s", pod.Namespace, pod.Name)
	if pod.DeletionTimestamp != nil {
		return "Terminating", "", "If it stays, check its node."
	}
	if pod.Status.Reason != "" {
		return pod.Status.Reason, pod.Status.Message, describe
	}
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return scheduled.Reason, scheduled.Message, "Make room on a Linux node, or change the pod's requests, tolerations or affinity."
	}

	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		waiting := container.State.Waiting
		switch {
		case container.Ready:
		case waiting != nil && slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, waiting.Reason):
			return waiting.Reason, waiting.Message, "Check the image's name, and that the node can pull it."
		case ended != nil:
			state = ended.Reason
			if waiting != nil {
				state = waiting.Reason
			}
			fix = logs
			if ended.Reason == "OOMKilled" {
				fix = "Raise the container's memory limit."
			} else if container.State.Terminated == nil {
				fix += " --previous"
			}
			if container.State.Running != nil {
				state = "Restarted"
			}
			return state, describeExit(container, ended), fix
		case waiting != nil:
			return waiting.Reason, waiting.Message, describe
		default:
			return stateUnready, "It runs but fails its readiness probe. holdfast does so until it has listed nodes and pods, " +
				"and while it can scrape no kubelet and another server answers.", logs
		}
	}
	return string(pod.Status.Phase), condition(pod, corev1.PodReady).Message, describe
}

func describeExit(container corev1.ContainerStatus, ended *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("container %s exited with %d (%s), restarts: %d", container.Name, ended.ExitCode, ended.Reason, container.RestartCount)
	// The message may be the tail of the log, and the reason for a crash is at its end.
	if message := strings.TrimSpace(ended.Message); message != "" {
		text += ": " + message[strings.LastIndexByte(message, '\n')+1:]
	}
	return text
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, candidate := range pod.Status.Conditions {
		if candidate.Type == kind {
			return candidate
		}
	}
	return corev1.PodCondition{}
}
