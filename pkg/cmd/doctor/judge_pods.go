package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// maxListedPods keeps the checks of a large workload to one screen.
const maxListedPods = 10

// judgePod says why a pod has no value, or an old one.
func (j judgement) judgePod() {
	subject := "Pod " + j.Namespace + "/" + j.Pod
	if !j.hasSubject(subject) {
		return
	}
	p := j.pods[0]
	if p.Status.Phase != corev1.PodRunning {
		j.fail(subject, fmt.Sprintf("is %s, and only running pods have metrics", p.Status.Phase), "Run: kubectl -n "+j.Namespace+" describe pod "+j.Pod)
		return
	}
	if _, allWell := j.judgeValues(j.pods, true); allWell {
		j.pass(subject, "fresh, from node "+p.Spec.NodeName)
	}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if names := p.lackingRequest(usage{resource: resource}); names != "" {
			j.hint(fmt.Sprintf("The pod has no %[1]s request for container %[2]s. An HPA with a %[1]s utilization target shows <unknown> for that, and %[3]s leaves the pod out.",
				resource, names, usage{resource, "", true}.mirrorName()))
		}
	}
}

// judgeValues records each of some running pods that is not well, and the problem behind it.
// harmed has only the pods of which it is known what autoscalers get.
func (j judgement) judgeValues(pods []*pod, needsMemory bool) (harmed map[podName]harm, allWell bool) {
	if len(j.nodes) == 0 {
		return nil, false
	}
	j.judgeHoldfast()
	unread := slices.IndexFunc(j.nodes, func(n *node) bool { return n.err != nil && !isNotFound(n.err) })
	if unread >= 0 {
		j.unanswered("Node "+j.nodes[unread].name, j.nodes[unread].err)
	}
	harmed = map[podName]harm{}
	entered, unwell := map[*node]bool{}, 0
	for _, p := range pods {
		n := j.nodes[slices.IndexFunc(j.nodes, func(n *node) bool { return n.name == p.Spec.NodeName })]
		h, trouble := j.troubleOf(p.key(), n, needsMemory)
		if trouble == "" {
			continue
		}
		if !j.isBeside() || n.isDiagnosed && !j.sparesAutoscalers(n) {
			harmed[p.key()] = h
		}
		if unwell++; unwell <= maxListedPods {
			j.fail("Pod "+p.Namespace+"/"+p.Name, trouble, "")
		}
		if !entered[n] && n.isDiagnosed && !n.Deleted {
			entered[n] = true
			j.addProblem(n)
		}
	}
	// A diagnosis lists only the pods that are not fresh, which says nothing of one that holdfast has not heard of.
	return harmed, unwell == 0 && unread < 0 && !j.viewIsLost()
}

// troubleOf says how a pod stands on its node. The text is empty if nothing is known against it.
func (j judgement) troubleOf(name podName, n *node, needsMemory bool) (_ harm, trouble string) {
	at := slices.IndexFunc(n.Pods, func(pod holdfast.PodDiagnosis) bool { return podName{pod.Namespace, pod.Name} == name })
	switch isUnknown := isNotFound(n.err) || n.Deleted; {
	case isUnknown && j.viewIsLost():
		return lost, "its node " + n.name + " is not in holdfast's view of the cluster"
	case isUnknown:
		return lost, "its node " + n.name + " is deleted, or holdfast's --node-selector leaves it out"
	case at >= 0:
		pod := n.Pods[at]
		return j.harmIn(pod.State), strings.TrimSuffix(printer{now: j.now}.state(pod.State, pod.Reason, pod.StaleSince)+" on node "+n.name+": "+pod.Detail, ": ")
	case j.losesAllPods(n):
		return lost, "its values are live in holdfast, but its node " + n.name + " is in trouble, so the server that autoscalers use has none"
	case needsMemory && n.Cause == holdfast.CauseMemoryUnreliable:
		return lost, "its node " + n.name + " reports no memory"
	case n.isAbnormal():
		return unharmed, "its values are live, but its node " + n.name + " is in trouble (" + string(cmp.Or(n.Cause, causeUndiagnosed)) + ")"
	default:
		return unharmed, ""
	}
}

// judgeRequests names the first pod that lacks what a metric needs.
func (j judgement) judgeRequests(a *autoscaler, metric usageMetric) {
	outcome := "so it has no utilization"
	if metric.isMirror {
		outcome = "so " + metric.mirrorName() + " leaves it out"
	}
	for _, p := range a.pods {
		if metric.isMirror && !p.isRunning() {
			continue
		}
		if metric.container != "" && !slices.ContainsFunc(holdfast.LastingContainers(&p.Spec), func(c corev1.Container) bool { return c.Name == metric.container }) {
			j.fail(a.String(), "pod "+p.Name+" has no container "+metric.container, "Correct the container's name in the HPA's metric.")
			return
		}
		if names := p.lackingRequest(metric.usage); metric.ofRequest && names != "" {
			j.fail(a.String(), fmt.Sprintf("missing request: pod %s requests no %s for container %s, %s", p.Name, metric.resource, names, outcome),
				fmt.Sprintf("Set resources.requests.%s on every container, sidecars too, or give the HPA an AverageValue target.", metric.resource))
			return
		}
	}
}

// lackingRequest names the containers that count towards a usage, and do not request its resource.
// In a pod with any request of its own, the HPA needs only a total.
func (p *pod) lackingRequest(u usage) string {
	_, hasTotal := resourcehelper.PodRequests(&p.Pod, resourcehelper.PodResourcesOptions{})[u.resource]
	if u.container == "" && resourcehelper.IsPodLevelRequestsSet(&p.Pod) && hasTotal {
		return ""
	}
	var names []string
	for _, c := range holdfast.LastingContainers(&p.Spec) {
		if _, requests := c.Resources.Requests[u.resource]; !requests && (u.container == "" || u.container == c.Name) {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, ", ")
}
