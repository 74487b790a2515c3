package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// judgeAutoscaler gives the HPA's own word, and then looks at its pods for the reasons.
func (j judgement) judgeAutoscaler() {
	if !j.hasSubject("HPA " + j.Namespace + "/" + j.Autoscaler) {
		return
	}
	a := j.autoscalers[0]
	status := a.check()
	if status.Fix == "" && status.Verdict == Degraded {
		status.Fix = "If nothing else here explains it, run: kubectl -n " + a.Namespace + " describe hpa " + a.Name
	}
	faults, wanted := j.judgeMirrors(a)
	j.record(slices.Concat([]Check{status}, faults, a.foreignPods())...)
	if wanted != nil && a.manager()+a.whyUneditable() == "" {
		j.report.Patch = a.patchFor(wanted)
	} else if wanted != nil {
		j.report.YAML = a.yamlFor(wanted)
	}
	switch target := a.target().Kind + "/" + a.target().Name; {
	case !a.measuresUsage():
		j.hint("The HPA has no CPU or memory metric, so holdfast plays no part in it.")
	case isGone(a.err):
		j.fail(a.String(), "its target "+target+" does not exist, or cannot be scaled", "Correct the apiVersion, kind and name in its scaleTargetRef.")
	case a.err != nil:
		j.unread(a.String(), a.err)
	case a.scale.Spec.Replicas == 0: // Only the HPA's status tells whether that is its own doing.
	case a.scale.Status.Selector == "":
		j.fail(a.String(), target+" gives no selector for its pods", "Set labelSelectorPath in the scale subresource of its CustomResourceDefinition.")
	case len(a.running()) == 0:
		j.fail(a.String(), target+" has no running pod", fmt.Sprintf("Run: kubectl -n %s get pods -l '%s'", a.Namespace, a.scale.Status.Selector))
	default:
		j.judgeAnswer(a)
	}
}

// judgeAnswer says what one HPA is given, and what is wrong with its pods.
func (j judgement) judgeAnswer(a *autoscaler) {
	metrics, _ := usageMetrics(a.withoutMirrors())
	for _, m := range metrics {
		j.judgeSpecs(a, m.usage)
	}
	j.judgeValues(a.running(), slices.ContainsFunc(metrics, func(m metric) bool { return m.resource == corev1.ResourceMemory }))
	switch answer := a.answers[0]; {
	case j.addIfAffected(a, j.harmedPods()):
	case answer.err != nil:
		j.unanswered(a.String(), answer.err)
	case answer.lacking > 0 && !j.servesHPA():
		j.fail(a.String(), a.given(), "Unless those pods have only just started, read the log of the other server.")
	default:
		j.pass(a.String(), a.given())
	}
}

// foreignPods names a pod that the HPA counts, and that is not its target's. It takes one that is, to tell:
// an operator's object may have all of its pods through others.
func (a *autoscaler) foreignPods() []Check {
	foreign := filter(a.pods, func(p *pod) bool {
		return !a.owns(p) && p.DeletionTimestamp == nil && p.Status.Phase != corev1.PodFailed
	})
	if len(foreign) == 0 || !slices.ContainsFunc(a.pods, a.owns) {
		return nil
	}
	p := foreign[0]
	return a.fault(fmt.Sprintf("counts pod %s, of %s/%s, as one of %s/%s: the selector %s matches the metadata.labels of %s",
		p.Name, p.workload.Kind, p.workload.Name, a.target().Kind, a.target().Name, a.scale.Status.Selector, count(len(foreign), "foreign pod")),
		"Change the foreign pods' labels, or create the target anew with a selector that only its own pods match.")
}

// judgeWorkloads lists the workloads and autoscalers that the nodes harm, or could, and the autoscalers that are stuck.
func (j judgement) judgeWorkloads() {
	harmed, byOwner := j.harmedPods(), map[client.Owner][]*pod{}
	for _, pods := range j.pods {
		for _, p := range pods {
			byOwner[p.workload] = append(byOwner[p.workload], p)
		}
	}
	for owner, pods := range byOwner {
		if workload := tally(owner, pods, harmed); workload.affected() > 0 {
			j.report.Workloads = append(j.report.Workloads, workload)
		}
	}
	for _, a := range j.autoscalers {
		if !j.addIfAffected(a, harmed) && !j.coversAllAutoscalers() {
			continue
		}
		if j.isBeside() && !a.isMirrored() && !a.isOff() {
			j.report.ExposedAutoscalers = append(j.report.ExposedAutoscalers, a.Namespace+"/"+a.Name)
		}
		faults, _ := j.judgeMirrors(a)
		// A cause comes before the status that it leads to. An HPA that is off or new is not stuck.
		stuck := first(slices.Concat(faults, a.foreignPods(), []Check{a.check()}), func(c Check) bool { return c.Verdict == Degraded })
		if stuck.Verdict == Degraded && j.coversAllAutoscalers() && !a.isOff() {
			stuck.Fix = cmp.Or(stuck.Fix, "Run: holdfast doctor hpa/"+a.Name+" -n "+a.Namespace)
			j.report.StuckAutoscalers = append(j.report.StuckAutoscalers, stuck)
		}
	}
	slices.SortFunc(j.report.Workloads, worstFirst)
	slices.SortStableFunc(j.report.Autoscalers, func(a, b AffectedAutoscaler) int { return worstFirst(a.Target, b.Target) })
}

// addIfAffected spares an HPA that gets all of its pods from another server, which need not share holdfast's trouble.
func (j judgement) addIfAffected(a *autoscaler, harmed map[podName]holdfast.State) bool {
	target := tally(a.target(), a.running(), harmed)
	if target.affected() == 0 || j.isBeside() && a.answers[0].err == nil && a.answers[0].lacking == 0 {
		return false
	}
	j.report.Autoscalers = append(j.report.Autoscalers, AffectedAutoscaler{Name: a.Name, Target: target, Effect: a.given()})
	return true
}

// tally counts how a workload's running pods stand.
func tally(owner client.Owner, pods []*pod, harmed map[podName]holdfast.State) AffectedWorkload {
	counts := map[holdfast.State]int{}
	for _, p := range pods {
		counts[harmed[p.key()]]++
	}
	return AffectedWorkload{Namespace: owner.Namespace, Kind: owner.Kind, Name: owner.Name, Pods: len(pods), StalePods: counts[holdfast.StateStale], LostPods: counts[holdfast.StateMissing]}
}

// worstFirst orders by the share of the pods that is lost, and then by their number.
func worstFirst(a, b AffectedWorkload) int {
	return cmp.Or(b.LostPods*a.Pods-a.LostPods*b.Pods, b.LostPods-a.LostPods, b.StalePods-a.StalePods,
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}
