package holdfast

// AnnotationEstimated marks a pod whose figures were not measured, but worked out from its siblings'. Only the HPA
// gets one. In a custom metric, it is a label of the value's selector.
const AnnotationEstimated = "holdfast/estimated"

const (
	// AsHPA is a User-Agent. A list of pods that has it is answered as the HPA's is, with Warning headers that say why.
	AsHPA = "holdfast-as-hpa"
	// TargetsUnknown opens the one of those warnings which says why holdfast cannot read the HPA's targets.
	TargetsUnknown = "holdfast cannot read the targets of HPAs"
)
