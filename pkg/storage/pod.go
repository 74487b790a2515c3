package storage

import (
	"slices"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// podEntry is one pod's part of a snapshot.
type podEntry struct {
	value  Value // zero when there is nothing to serve
	series []series
	// lacking names the containers that kept the last answer from confirming the pod.
	lacking []string
}

// mergePod fills in the pod's next entry. The pod is confirmed whole or not
// at all, because the HPA adds up whichever containers it is given.
func (m *merger) mergePod(next, previous *podEntry, pod *sample.Pod, reported instances) {
	next.series = m.series.take(max(len(reported), len(previous.series)))
	parts := make([]*series, 0, 8)
	for _, instance := range reported {
		status, listed := statusOf(pod, instance.Container)
		if seriesOf(next.series, instance.Container) != nil || isGhost(instance, pod, status) {
			continue
		}
		next.series = append(next.series, series{usage: Usage{Name: instance.Container}})
		s := &next.series[len(next.series)-1] // stays valid: the slice has room for every instance
		if before := seriesOf(previous.series, instance.Container); before != nil {
			*s = *before
		}
		if listed {
			s.usage.Name = status.Name // the same text, next to the pod's others in memory
		}

		vouched := s.advance(&instance.Point, m, status.Since)
		switch {
		case listed && !required(status) && m.now.Sub(s.received) >= m.policy.lingerLimit():
			// What lingers of a container that need not be there must not hold its pod back.
		case vouched:
			parts = append(parts, s)
		case status.Ephemeral:
		case m.limits.usable(&instance.Point), !listed && !blank(&instance.Point):
			// It is alive, whatever its status says, so the pod is short without it.
			next.lacking = append(next.lacking, instance.Container)
		}
	}
	for _, status := range pod.Containers {
		if required(status) && !slices.Contains(next.lacking, status.Name) &&
			!slices.ContainsFunc(parts, func(s *series) bool { return s.usage.Name == status.Name }) {
			next.lacking = append(next.lacking, status.Name)
		}
	}

	switch whole := len(next.lacking) == 0; {
	case whole && len(parts) > 0:
		next.value = m.confirm(previous.value.orNil(), parts...)
	case whole && len(pod.Containers) > 0:
		// Nothing in it runs.
	default:
		m.outcome.Incomplete = m.outcome.Incomplete || !pod.Terminating
		next.value = m.fallBack(previous.value.orNil(), pod, parts)
	}

	// A container that was left out keeps its baseline for a while.
	for i := range previous.series {
		if s := &previous.series[i]; seriesOf(next.series, s.usage.Name) == nil && m.now.Sub(s.received) <= m.policy.baselineLife() {
			next.series = append(next.series, *s)
		}
	}
}

// fallBack returns the value of a pod that the answer did not confirm: the last
// whole one if that still stands, or else the parts that there are.
func (m *merger) fallBack(previous *Value, pod *sample.Pod, parts []*series) Value {
	if previous != nil && (previous.expired(m.policy, m.now) || pod.Terminating || previous.outgrownBy(pod)) {
		previous = nil
	}
	switch {
	case len(parts) > 0 && (previous == nil || previous.Partial):
		return m.confirmPart(previous, parts)
	case previous != nil:
		return m.hold(previous)
	default:
		return Value{}
	}
}

// confirmPart makes the value that people see of a pod that stays incomplete.
func (m *merger) confirmPart(previous *Value, parts []*series) Value {
	value := m.confirm(previous, parts...)
	value.Partial, value.StaleAt = true, m.now.Add(m.policy.incompleteAfter())
	if previous != nil {
		value.StaleAt = previous.StaleAt
	}
	return value
}

// required reports whether a pod is short without this container.
func required(status sample.Container) bool {
	return status.State == sample.Running && !status.Ephemeral
}

// outgrownBy reports whether a value that was whole no longer is, because a container has started since.
func (v *Value) outgrownBy(pod *sample.Pod) bool {
	return !v.Partial && slices.ContainsFunc(pod.Containers, func(status sample.Container) bool {
		return required(status) && !slices.ContainsFunc(v.Usage, func(u Usage) bool { return u.Name == status.Name })
	})
}

// statusOf returns a container's status, and whether the pod lists one.
func statusOf(pod *sample.Pod, name string) (sample.Container, bool) {
	i, listed := slices.BinarySearchFunc(pod.Containers, name, func(c sample.Container, name string) int {
		return strings.Compare(c.Name, name)
	})
	if !listed {
		return sample.Container{}, false
	}
	return pod.Containers[i], true
}

func seriesOf(all []series, name string) *series {
	for i := range all {
		if all[i].usage.Name == name {
			return &all[i]
		}
	}
	return nil
}
