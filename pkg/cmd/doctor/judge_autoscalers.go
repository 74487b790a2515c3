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
	status, metrics := a.check(), a.usageMetrics()
	if status.Fix == "" && status.Verdict == Degraded {
		status.Fix = "If nothing else here explains it, run: kubectl -n " + a.Namespace + " describe hpa " + a.Name
	}
	j.report.Checks = append(j.report.Checks, status)
	if len(metrics) == 0 {
		j.hint("The HPA has no CPU or memory metric, so holdfast plays no part in it.")
		return
	}
	target, running := a.Spec.ScaleTargetRef.Kind+"/"+a.Spec.ScaleTargetRef.Name, a.running()
	switch {
	case isNotFound(a.err):
		j.fail(a.String(), "its target "+target+" does not exist, or cannot be scaled", "Correct the apiVersion, kind and name in its scaleTargetRef.")
	case a.err != nil:
		j.unread(a.String(), a.err)
	case a.scale.Spec.Replicas == 0:
	case a.scale.Status.Selector == "":
		j.fail(a.String(), target+" gives no selector for its pods", "Set labelSelectorPath in the scale subresource of its CustomResourceDefinition.")
	case len(running) == 0:
		j.fail(a.String(), target+" has no running pod", fmt.Sprintf("Run: kubectl -n %s get pods -l '%s'", a.Namespace, a.scale.Status.Selector))
	}
	for _, metric := range metrics {
		// The HPA knows best which requests it needs. But it does not tell of a pod that a mirror leaves out.
		if metric.isMirror || !a.hasValueFor(metric.index) {
			j.judgeRequests(a, metric)
		}
	}
	harmed, allWell := j.judgeValues(running, slices.ContainsFunc(metrics, func(m usageMetric) bool { return m.resource == corev1.ResourceMemory }))
	if j.addIfAffected(a, running, harmed); allWell {
		j.pass(a.String(), "holdfast has values for the "+count(len(running), "running pod")+" of "+target)
	}
	j.offerMirrors(a)
}

// judgeWorkloads lists the workloads and autoscalers that the nodes harm, or could, and the autoscalers that are stuck.
func (j judgement) judgeWorkloads() {
	harmed, byOwner := j.harmedPods(), map[client.Owner][]*pod{}
	for _, p := range j.pods {
		byOwner[p.workload] = append(byOwner[p.workload], p)
	}
	for owner, pods := range byOwner {
		if workload, worst := tally(owner, pods, harmed); worst > exposed {
			j.report.Workloads = append(j.report.Workloads, workload)
		}
	}
	for _, a := range j.autoscalers {
		if j.addIfAffected(a, a.pods, harmed) != unharmed && len(a.missingMirrors()) > 0 {
			j.report.ExposedAutoscalers = append(j.report.ExposedAutoscalers, a.Namespace+"/"+a.Name)
		}
		// One that is off or new is not stuck.
		if check := a.check(); j.coversAllAutoscalers() && check.Verdict == Degraded && !a.isOff() {
			check.Fix = cmp.Or(check.Fix, "Run: "+doctorCommand(a.Namespace, a.Name))
			j.report.StuckAutoscalers = append(j.report.StuckAutoscalers, check)
		}
	}
	slices.SortFunc(j.report.Workloads, worstFirst)
	slices.SortStableFunc(j.report.Autoscalers, func(a, b AffectedAutoscaler) int { return worstFirst(a.Target, b.Target) })
}

// addIfAffected returns the worst harm among the HPA's running pods.
func (j judgement) addIfAffected(a *autoscaler, running []*pod, harmed map[podName]harm) harm {
	target, worst := tally(a.target(), running, harmed)
	if worst > exposed {
		j.report.Autoscalers = append(j.report.Autoscalers, AffectedAutoscaler{Name: a.Name, Target: target, Effect: a.effect(target)})
	}
	return worst
}

func (a *autoscaler) target() client.Owner {
	return client.Owner{Namespace: a.Namespace, Kind: a.Spec.ScaleTargetRef.Kind, Name: a.Spec.ScaleTargetRef.Name}
}

// tally counts how a workload's running pods stand.
func tally(owner client.Owner, pods []*pod, harmed map[podName]harm) (_ AffectedWorkload, worst harm) {
	counts := map[harm]int{}
	for _, p := range pods {
		counts[harmed[p.key()]]++
		worst = max(worst, harmed[p.key()])
	}
	return AffectedWorkload{Namespace: owner.Namespace, Kind: owner.Kind, Name: owner.Name, Pods: len(pods), StalePods: counts[held], LostPods: counts[lost]}, worst
}

// worstFirst orders by the share of the pods that is lost, and then by their number.
func worstFirst(a, b AffectedWorkload) int {
	return cmp.Or(b.LostPods*a.Pods-a.LostPods*b.Pods, b.LostPods-a.LostPods, b.StalePods-a.StalePods,
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// offerMirrors gives the patch that adds the missing mirrors. An HPA with a metric that fails does not
// scale down, so there is no patch until holdfast is seen to serve them.
func (j judgement) offerMirrors(a *autoscaler) {
	const but = "holdfast's custom metrics keep an HPA scaling through a wedge, but "
	if !a.usesResourceMetrics() {
		j.hint("The HPA has holdfast's metrics alone, so an estimate that is too low could cost it replicas. Give it a Resource metric beside them.")
	}
	switch mirrors := a.missingMirrors(); {
	case j.custom.areHoldfasts && len(mirrors) > 0:
		j.report.Patch = patchCommand(a, mirrors)
	case j.custom.areHoldfasts:
	case j.custom.err == nil:
		j.hint(but + "another server has " + holdfast.Custom.Group + ", and only one can. docs/autoscaling.md has the other ways.")
	case isNotFound(j.custom.err):
		j.hint(but + "it does not serve them. First set the chart's customMetrics.enabled=true (the flag --custom-metrics, and its APIService). Then run this again.")
	default:
		j.hint(but + holdfast.Custom.Group + " does not answer: " + j.custom.err.Error())
	}
}
