package doctor

import (
	"cmp"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// The values of --hpa-yaml, and the advice to use them.
const (
	addMirrors, removeMirrors = "add", "remove"

	howToAdd    = "holdfast doctor --hpa-yaml=add prints the YAML for every such HPA."
	howToRemove = "holdfast doctor --hpa-yaml=remove prints the YAML for every such HPA."
	needsNone   = "holdfast serves the HPA itself, which needs no custom metric to scale through a wedge"
)

// whyMirrorsFail is empty if the HPA would get them.
func (f *facts) whyMirrorsFail() string {
	switch a := f.adapter; {
	case a != nil:
		return "the HPA asks only another adapter for custom metrics: APIService " + a.name + only(a.err == nil, ", at "+a.Spec.Service.String())
	case isNotFound(f.customErr):
		return "holdfast's custom metrics are not served"
	case f.customErr != nil:
		return holdfast.Custom.Group + " does not answer: " + f.customErr.Error()
	}
	return ""
}

// whyNotToAdd is empty if mirrors would work. An HPA with a metric that fails never scales down.
func (f *facts) whyNotToAdd() string {
	return f.whyMirrorsFail() + only(isNotFound(f.customErr), ". First set the chart's customMetrics.enabled=true (the flag --custom-metrics, and its APIService)")
}

// judgeMirrors returns what is wrong with an HPA's mirrors, and the metrics that it should have. Either may be empty.
func (j judgement) judgeMirrors(a *autoscaler) (faults []Check, wanted []autoscalingv2.MetricSpec) {
	if len(a.mirrors) > len(a.originals) {
		j.hint("An HPA has a metric of holdfast's with no Resource metric beside it, so an estimate that is too low could cost it replicas.")
	}
	switch hasMirrors := len(a.mirrors) > 0; {
	case hasMirrors && j.customErr != nil && !isServersFault(j.customErr):
		return []Check{{a.String(), Unknown, j.customErr.Error(), fixForRead(j.customErr)}}, nil
	case hasMirrors && j.whyMirrorsFail() != "":
		return a.fault("never scales down while its "+a.mirrors[0].name+" fails, and "+j.whyMirrorsFail(), "Unless that is about to end, take the metric out: "+howToRemove), a.withoutMirrors()
	case a.drift() != "" && j.isBeside():
		return a.fault(a.drift(), "Give both the same target: "+howToAdd), a.withMirrors()
	case a.drift() != "":
		return a.fault(a.drift(), "Take the metric out: "+howToRemove), nil
	case hasMirrors && j.servesHPA():
		j.hint(needsNone + ". So what an earlier patch added can go: " + howToRemove)
	case !j.isBeside() || a.isMirrored():
	case j.whyNotToAdd()+a.whyUneditable() != "":
		j.hint("holdfast's custom metrics would keep an HPA scaling through a wedge, but " + cmp.Or(a.whyUneditable(), j.whyNotToAdd()+"."))
	default:
		j.hint("holdfast's custom metrics keep an HPA scaling through a wedge: " + howToAdd)
		return nil, a.withMirrors()
	}
	return nil, nil
}

// judgeEdits returns what --hpa-yaml prints, which is empty if no HPA needs a change.
func judgeEdits(f *facts) (edits script, _ error) {
	switch isAdding := f.HPAYAML == addMirrors; {
	case f.subjectErr != nil:
		return "", fmt.Errorf("%w. %s", f.subjectErr, fixForRead(f.subjectErr))
	case isAdding && f.servesHPA():
		return "", errors.New(needsNone)
	case isAdding && f.whyNotToAdd() != "":
		return "", errors.New(f.whyNotToAdd())
	}
	for _, a := range f.autoscalers {
		if f.HPAYAML == addMirrors && !a.isMirrored() {
			edits += a.yamlFor(a.withMirrors())
		} else if f.HPAYAML == removeMirrors && len(a.mirrors) > 0 {
			edits += a.yamlFor(a.withoutMirrors())
		}
	}
	return edits, nil
}
