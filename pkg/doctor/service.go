package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

func (e *examination) checkService(ctx context.Context, ref serviceReference) {
	subject := "Service " + sample.Printable(ref.Namespace+"/"+ref.Name)
	service, err := get[corev1.Service](ctx, e.client, query{version: "v1", namespace: ref.Namespace, resource: "services", name: ref.Name})
	switch {
	case err != nil && err.status() == http.StatusNotFound:
		e.fail(subject, "does not exist", "Install holdfast again, or delete the APIService if nothing is meant to serve it.")
		return
	case err != nil:
		e.unread(subject, err)
		return
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		e.pass(subject, "external name "+sample.Printable(service.Spec.ExternalName))
		return
	}

	endpoints, err := get[discoveryv1.EndpointSliceList](ctx, e.client, query{
		group: discoveryv1.GroupName, version: "v1", namespace: ref.Namespace, resource: "endpointslices",
		selector: discoveryv1.LabelServiceName + "=" + ref.Name,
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
	subject := "Pods " + sample.Printable(selector)
	pods, err := getAll[corev1.Pod](ctx, e.client, query{version: "v1", namespace: namespace, resource: "pods", selector: selector})
	switch {
	case err != nil && oneServes:
		e.skipped("the server's pods", err)
	case err != nil:
		e.unread(subject, err)
	case len(pods) == 0 && !oneServes:
		e.fail(subject, "none exist", "See why the Deployment made none: kubectl -n "+sample.Printable(namespace)+" describe replicasets")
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
			if cause := e.causeInLog(ctx, pod); cause != "" {
				detail, stalled = "It has no fresh value: "+cause, true
			}
		}
		if stalled && oneServes {
			e.fail("Rollout", "stalled, because pod "+sample.Printable(pod.Name)+" does not become ready", "Mend the pod's cause, below, or roll back.")
		}
		e.report.ServerPods = append(e.report.ServerPods, ServerPod{
			Namespace: sample.Printable(pod.Namespace), Name: sample.Printable(pod.Name), Node: sample.Printable(pod.Spec.NodeName),
			State: sample.Printable(state), Detail: sample.Printable(detail), Fix: sample.Printable(fix),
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
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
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
