package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

func (e *examination) checkService(ctx context.Context, ref serviceReference) {
	subject := ref.String()
	service, err := client.Get[corev1.Service](ctx, e.client, client.Query{Version: "v1", Namespace: ref.Namespace, Resource: "services", Name: ref.Name})
	switch {
	case isNotFound(err):
		e.fail(subject, "does not exist", "Install its server again, or point the APIService at holdfast's Service.")
		return
	case err != nil:
		e.unread(subject, err)
		return
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		e.pass(subject, "external name "+printable(service.Spec.ExternalName))
		return
	}

	endpoints, err := client.Get[discoveryv1.EndpointSliceList](ctx, e.client, client.Query{
		Group: discoveryv1.GroupName, Version: "v1", Namespace: ref.Namespace, Resource: "endpointslices",
		Labels: discoveryv1.LabelServiceName + "=" + ref.Name,
	})
	if err != nil {
		e.unread(subject, err)
		return
	}
	ready, total := countEndpoints(endpoints.Items)
	detail := fmt.Sprintf("%d of %d endpoints ready", ready, total)
	if ready == 0 {
		e.fail(subject, detail, "At least one of its pods must become ready.")
	} else {
		// One ready pod serves everyone, and a rollout always has an unready one.
		e.pass(subject, detail)
	}
	if selector := labels.FormatLabels(service.Spec.Selector); len(service.Spec.Selector) > 0 {
		e.checkPods(ctx, ref.Namespace, selector, ready > 0)
		e.checkDeployments(ctx, ref.Namespace, selector)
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

// checkPods lists the unready pods behind the Service. While another pod serves, they are a fault only once they have stalled.
func (e *examination) checkPods(ctx context.Context, namespace, selector string, oneServes bool) {
	subject := "Pods " + printable(selector)
	pods, err := client.List[corev1.Pod](ctx, e.client, client.Query{Version: "v1", Namespace: namespace, Resource: "pods", Labels: selector})
	switch {
	case err != nil && oneServes:
		e.skipped("the server's pods", err)
	case err != nil:
		e.unread(subject, err)
	case len(pods) == 0 && !oneServes:
		e.fail(subject, "none exist", "See why the Deployment made none: kubectl -n "+printable(namespace)+" describe replicasets")
	}
	for i := range pods {
		pod := &pods[i]
		leftOver := oneServes && (pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded)
		if leftOver || pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
			continue
		}
		state, detail, fix := whyUnready(pod)
		stalled := hasStalled(pod, e.report.Time)
		if state == stateUnready {
			words, cause := e.whyNoValue(ctx, pod)
			if words != "" {
				detail = "It has no fresh value: " + words
			}
			// A passing state of holdfast's own, such as waiting for first values, ends by itself.
			stalled = stalled || cause != "" && cause.Info().Fault != holdfast.FaultHoldfast
		}
		if stalled && oneServes {
			e.fail("Rollout", "stalled, because pod "+printable(pod.Name)+" does not become ready", "Mend the pod's cause, below, or roll back.")
		}
		e.report.ServerPods = append(e.report.ServerPods, ServerPod{
			Namespace: printable(pod.Namespace), Name: printable(pod.Name), Node: printable(pod.Spec.NodeName),
			State: printable(state), Detail: printable(detail), Fix: printable(fix),
		})
	}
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
