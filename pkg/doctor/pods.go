package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// maxListedPods keeps the checks of a large workload to one screen.
const maxListedPods = 10

// unreadSubject is unread for the very thing that doctor was asked about.
func (e *examination) unreadSubject(subject string, err *readError) {
	if err.status() == http.StatusNotFound {
		e.cannotTell(subject, "does not exist", "Check the name, and give its namespace with -n.")
	} else {
		e.unread(subject, err)
	}
}

// checkPod says why a pod has no value, or an old one.
func (e *examination) checkPod(ctx context.Context, namespace, name string, server server) {
	subject := "Pod " + printable(namespace+"/"+name)
	pod, err := get[corev1.Pod](ctx, e.client, query{version: "v1", namespace: namespace, resource: "pods", name: name})
	if err != nil {
		e.unreadSubject(subject, err)
		return
	}
	if pod.Status.Phase != corev1.PodRunning {
		e.fail(subject, printable(fmt.Sprintf("is %s, and only running pods have metrics", pod.Status.Phase)), printable("Run: kubectl -n "+namespace+" describe pod "+name))
		return
	}
	if server == serverHoldfast {
		if harmed, known := e.examinePods(ctx, []corev1.Pod{*pod}, true); known && len(harmed) == 0 {
			e.pass(subject, "fresh, from node "+printable(pod.Spec.NodeName))
		}
	}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if names := lackingRequest(pod, resourceMetric{resource: resource}); len(names) > 0 {
			e.report.Hints = append(e.report.Hints, printable(fmt.Sprintf(
				"The pod has no %[1]s request for container %[2]s. An HPA with a %[1]s utilization target shows <unknown> for that.", resource, strings.Join(names, ", "))))
		}
	}
}

// examinePods diagnoses the nodes of some running pods. It records each pod that is not fresh, and the problem behind it.
// known is false if it cannot be told what autoscalers get for some pod.
func (e *examination) examinePods(ctx context.Context, pods []corev1.Pod, needsMemory bool) (harmed map[podName]harm, known bool) {
	byNode := map[string]*patient{}
	for _, pod := range pods {
		byNode[pod.Spec.NodeName] = &patient{AffectedNode: AffectedNode{Name: printable(pod.Spec.NodeName)}, suspect: true}
	}
	e.diagnoseIll(ctx, slices.Collect(maps.Values(byNode)))

	harmed, known = map[podName]harm{}, true
	filed, listed := map[*patient]bool{}, 0
	for _, pod := range pods {
		name, p := podName{pod.Namespace, pod.Name}, byNode[pod.Spec.NodeName]
		if p.err != nil && p.err.status() != http.StatusNotFound {
			if known {
				e.unanswered("Node "+p.Name, p.err)
			}
			known = false
			continue
		}
		h, detail := e.harmTo(name, p, needsMemory)
		if h == unharmed {
			continue
		}
		if p.err == nil && !e.sparesAutoscalers(p) || !e.isBeside() {
			harmed[name] = h
		} else {
			known = false // holdfast cannot tell what the other server has
		}
		if listed++; listed <= maxListedPods {
			e.fail("Pod "+printable(pod.Namespace+"/"+pod.Name), detail, "")
		}
		if !filed[p] && p.err == nil && !p.diagnosis.Deleted {
			filed[p] = true
			e.file(p)
		}
	}
	return harmed, known
}

// harmTo says how a pod stands on its diagnosed node.
func (e *examination) harmTo(name podName, p *patient, needsMemory bool) (_ harm, detail string) {
	if p.err != nil || p.diagnosis.Deleted {
		return lost, "its node " + p.Name + " is deleted, or holdfast's --node-selector leaves it out"
	}
	at := slices.IndexFunc(p.diagnosis.Pods, func(pod sample.PodDiagnosis) bool { return podName{pod.Namespace, pod.Name} == name })
	switch {
	case at >= 0:
		pod := p.diagnosis.Pods[at]
		detail = printer{now: e.report.Time}.state(pod.State, pod.Reason, pod.StaleSince) + " on node " + p.Name
		if pod.Detail != "" {
			detail += ": " + pod.Detail
		}
		if pod.State == sample.StateStale && !e.isBeside() {
			return held, detail
		}
		return lost, detail
	case e.losesAllPods(p):
		return lost, "the kubelet of node " + p.Name + " gives nothing, so the server that autoscalers use has no value"
	case needsMemory && p.diagnosis.Cause == sample.CauseMemoryUnreliable:
		return lost, "its node " + p.Name + " reports no memory"
	default:
		return unharmed, ""
	}
}
