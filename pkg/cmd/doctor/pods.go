package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// maxListedPods keeps the checks of a large workload to one screen.
const maxListedPods = 10

// unreadSubject is unread for the very thing that doctor was asked about.
func (e *examination) unreadSubject(subject string, err error) {
	if isNotFound(err) {
		e.cannotTell(subject, "does not exist", "Check the name, and give its namespace with -n.")
	} else {
		e.unread(subject, err)
	}
}

// checkPod says why a pod has no value, or an old one.
func (e *examination) checkPod(ctx context.Context) {
	subject := "Pod " + printable(e.Namespace+"/"+e.Pod)
	pod, err := client.Get[corev1.Pod](ctx, e.client, client.Query{Version: "v1", Namespace: e.Namespace, Resource: "pods", Name: e.Pod})
	if err != nil {
		e.unreadSubject(subject, err)
		return
	}
	if pod.Status.Phase != corev1.PodRunning {
		e.fail(subject, printable(fmt.Sprintf("is %s, and only running pods have metrics", pod.Status.Phase)), printable("Run: kubectl -n "+e.Namespace+" describe pod "+e.Pod))
		return
	}
	if e.server == serverHoldfast {
		_, allWell := e.examinePods(ctx, []corev1.Pod{*pod}, true)
		if allWell {
			e.pass(subject, "fresh, from node "+printable(pod.Spec.NodeName))
		}
	}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if names := lackingRequest(pod, usage{resource: resource}); names != "" {
			e.hint(printable(fmt.Sprintf("The pod has no %[1]s request for container %[2]s. An HPA with a %[1]s utilization target shows <unknown> for that, and %[3]s leaves the pod out.",
				resource, names, usage{resource, "", true}.mirrorName())))
		}
	}
}

// examinePods diagnoses the nodes of some running pods. It records each pod that is not well, and the problem behind it.
// harmed has only the pods of which it is known what autoscalers get.
func (e *examination) examinePods(ctx context.Context, pods []corev1.Pod, needsMemory bool) (harmed map[podName]harm, allWell bool) {
	byNode := map[string]*nodeReport{}
	for _, pod := range pods {
		byNode[pod.Spec.NodeName] = newNodeReport(pod.Spec.NodeName)
	}
	nodes := slices.Collect(maps.Values(byNode))
	e.diagnoseAll(ctx, nodes, func(*nodeReport) bool { return true })
	e.checkClusterView(ctx, nodes)
	unread := slices.IndexFunc(nodes, func(n *nodeReport) bool { return n.err != nil && !isNotFound(n.err) })
	if unread >= 0 {
		e.unanswered("Node "+nodes[unread].Name, nodes[unread].err)
	}

	harmed = map[podName]harm{}
	entered, unwell := map[*nodeReport]bool{}, 0
	for _, pod := range pods {
		name, n := podName{pod.Namespace, pod.Name}, byNode[pod.Spec.NodeName]
		h, trouble := e.troubleOf(name, n, needsMemory)
		if trouble == "" {
			continue
		}
		if !e.isBeside() || n.err == nil && !e.sparesAutoscalers(n) {
			harmed[name] = h
		}
		unwell++
		if unwell <= maxListedPods {
			e.fail("Pod "+printable(pod.Namespace+"/"+pod.Name), trouble, "")
		}
		if !entered[n] && n.err == nil && !n.diagnosis.Deleted {
			entered[n] = true
			e.addProblem(n)
		}
	}
	// A diagnosis lists only the pods that are not fresh, which says nothing of one that holdfast has not heard of.
	return harmed, unwell == 0 && unread < 0 && !e.viewIsLost()
}

// troubleOf says how a pod stands on its diagnosed node. The text is empty if nothing is known against it.
func (e *examination) troubleOf(name podName, n *nodeReport, needsMemory bool) (_ harm, trouble string) {
	isUnknown := isNotFound(n.err) || n.err == nil && n.diagnosis.Deleted
	switch {
	case isUnknown && e.viewIsLost():
		return lost, "its node " + n.Name + " is not in holdfast's view of the cluster"
	case isUnknown:
		return lost, "its node " + n.Name + " is deleted, or holdfast's --node-selector leaves it out"
	case n.err != nil:
		return unharmed, ""
	}
	at := slices.IndexFunc(n.diagnosis.Pods, func(pod holdfast.PodDiagnosis) bool { return podName{pod.Namespace, pod.Name} == name })
	switch {
	case at >= 0:
		pod := n.diagnosis.Pods[at]
		trouble = printer{now: e.report.Time}.state(pod.State, pod.Reason, pod.StaleSince) + " on node " + n.Name
		if pod.Detail != "" {
			trouble += ": " + pod.Detail
		}
		return e.harmIn(pod.State), trouble
	case e.losesAllPods(n):
		return lost, "its values are live in holdfast, but its node " + n.Name + " is in trouble, so the server that autoscalers use has none"
	case needsMemory && n.diagnosis.Cause == holdfast.CauseMemoryUnreliable:
		return lost, "its node " + n.Name + " reports no memory"
	case n.isAbnormal():
		return unharmed, "its values are live, but its node " + n.Name + " is in trouble (" + string(cmp.Or(n.diagnosis.Cause, causeUndiagnosed)) + ")"
	default:
		return unharmed, ""
	}
}
