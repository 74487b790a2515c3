package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// judgePod says why a pod has no value, or an old one.
func (j judgement) judgePod() {
	subject := "Pod " + j.Namespace + "/" + j.Pod
	if !j.hasSubject(subject) {
		return
	}
	p := j.pods[j.Namespace][0]
	if p.Status.Phase != corev1.PodRunning {
		j.fail(subject, fmt.Sprintf("is %s, and only running pods have metrics", p.Status.Phase), "Run: kubectl -n "+j.Namespace+" describe pod "+j.Pod)
		return
	}
	if j.judgeValues([]*pod{p}, true) {
		j.pass(subject, "fresh, from node "+p.Spec.NodeName)
	}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		flaw, _ := p.flaw(usage{resource, "", true})
		j.hint(only(flaw != "", fmt.Sprintf("If an HPA has a %s utilization target for it: the pod %s.", resource, flaw)))
	}
}

// judgeValues records each of some running pods that is not well, and the problem behind it.
func (j judgement) judgeValues(pods []*pod, needsMemory bool) (allWell bool) {
	if len(j.nodes) == 0 {
		return false
	}
	j.judgeHoldfast()
	unwell := 0
	for _, n := range j.nodes {
		before := unwell
		j.skipped("the diagnosis, which has the cause of a node's trouble", n.err)
		for _, p := range filter(pods, func(p *pod) bool { return p.Spec.NodeName == n.name }) {
			if trouble := j.troubleOf(p.key(), n, needsMemory); trouble != "" {
				if unwell++; unwell <= maxListed {
					j.fail("Pod "+p.Namespace+"/"+p.Name, trouble, "")
				}
			}
		}
		if unwell > before && n.isDiagnosed && !n.Deleted {
			j.addProblem(n)
		}
	}
	return unwell == 0 && j.podMetricsErr == nil
}

// troubleOf says how a pod stands on its node. It is empty if nothing is known against the pod.
func (j judgement) troubleOf(name podName, n *node, needsMemory bool) string {
	switch pod, isUnknown := n.pod(name), isNotFound(n.err) || n.Deleted; {
	case isUnknown && j.viewIsLost():
		return "its node " + n.name + " is not in holdfast's view of the cluster"
	case isUnknown:
		return "its node " + n.name + " is deleted, or holdfast's --node-selector leaves it out"
	case pod.State != "":
		return printer{now: j.now}.state(pod.State, pod.Reason, pod.StaleSince) + " on node " + n.name + only(pod.Detail != "", ": "+pod.Detail)
	case needsMemory && n.Cause == holdfast.CauseMemoryUnreliable:
		return "its node " + n.name + " reports no memory"
	case n.isAbnormal():
		return "its values are live, but its node " + n.name + " is in trouble (" + string(cmp.Or(n.Cause, causeUndiagnosed)) + ")"
	}
	return ""
}

// judgeSpecs names the first pod that spoils a metric, or else the first that puts it off a little.
func (j judgement) judgeSpecs(a *autoscaler, u usage) {
	var skew string
	for _, p := range a.pods {
		if flaw, fix := p.flaw(u); fix != "" {
			j.fail(a.String(), "pod "+p.Name+" "+flaw, fix)
			return
		} else if flaw != "" && p.isRunning() {
			skew = cmp.Or(skew, "The pod "+p.Name+" "+flaw+".")
		}
	}
	j.hint(skew)
}

// flaw says what in a pod makes an HPA fail on a usage, or miscount it. There is no fix for one that is slight, or passes.
func (p *pod) flaw(u usage) (flaw, fix string) {
	counted := filter(holdfast.LastingContainers(&p.Spec), func(c corev1.Container) bool { return u.container == "" || u.container == c.Name })
	unset := first(counted, func(c corev1.Container) bool { _, isSet := c.Resources.Requests[u.resource]; return !isSet })
	// In a pod with any request of its own, the HPA needs only a total.
	isPodLevel := u.container == "" && resourcehelper.IsPodLevelRequestsSet(&p.Pod)
	measured := &corev1.Pod{Spec: corev1.PodSpec{Containers: counted}}
	if isPodLevel {
		measured = &p.Pod
	}
	total, hasTotal := resourcehelper.PodRequests(measured, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})[u.resource]
	isSidecar := slices.ContainsFunc(p.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == unset.Name })
	request, list := "resources.requests."+string(u.resource), cmp.Or(only(isSidecar, "initContainers"), "containers")
	switch {
	case len(counted) == 0:
		return "has no spec.containers[" + u.container + "]", "Correct the container's name in the HPA's metric."
	case u.ofRequest && unset.Name != "" && (!isPodLevel || !hasTotal):
		return "has no spec." + list + "[" + unset.Name + "]." + request + ", and so no utilization", "Set it on every container, sidecars too, or give the HPA an AverageValue target."
	case u.ofRequest && total.IsZero():
		return "has 0 for " + request + ", so its use counts against no request", "Raise that request, or give the HPA an AverageValue target."
	case u.ofRequest && isPodLevel && len(p.Spec.Overhead) > 0:
		return "has spec.overhead, which the HPA of 1.34 adds to its spec.resources, and so finds less utilization", ""
	case u.ofRequest && p.condition(corev1.PodResizePending).Status == corev1.ConditionTrue:
		return "has not been resized to the " + request + " in its spec, which the HPA already counts", ""
	case u.resource == corev1.ResourceCPU && p.condition(corev1.PodReady).Reason == "ReadinessGatesNotReady":
		return "waits for its spec.readinessGates, and the HPA ignores its CPU until it has been Ready", ""
	case u.container == "" && slices.ContainsFunc(p.Status.EphemeralContainerStatuses, isRunning):
		return "runs one of its spec.ephemeralContainers, whose use the HPA counts too", ""
	}
	return "", ""
}
