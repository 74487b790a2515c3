package autoscaler

import (
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Estimate gives each pod its fresh value, and each lost one an estimate. Going up, the HPA counts a pod with no value as idle,
// and would stall. Two rules keep it from counting load twice, or load that is not there:
//
//   - A new pod is left out until its older siblings have been measured with it at work. Their figures
//     from before then include the very load that it was added to take, so counting it as idle gives the right sum.
//   - Each fresh pod vouches for one pod that was created during the trouble. Such pods may be taking no load at all, and
//     the siblings then stay hot however many are added. The older pods are a fixed number, and need no such limit.
func Estimate(pods []Pod, now time.Time) {
	measuredSince := oldestWindow(pods, now)
	anyLost := false
	for i := range pods {
		switch p := &pods[i]; {
		case !p.Current && !p.IsLost():
			p.leaveOut(NoValue)
		case p.isNewerThan(measuredSince, now):
			p.leaveOut(TooNew)
		case p.IsLost():
			p.leaveOut(NoSibling)
			anyLost = true
		default:
			p.Given, p.Outcome = p.View.Value, Measured
		}
	}
	if !anyLost {
		return
	}

	fresh := sumOfFresh(pods)
	roomForNew := fresh.pods
	for i := range pods {
		p := &pods[i]
		if p.Outcome != NoSibling {
			continue
		}
		estimate, isNew := fresh.estimate(p), p.Created.After(p.LostSince)
		switch {
		case estimate == nil && p.View.State == holdfast.StateStale: // it is within the hold for controllers
			p.Given, p.Outcome = p.View.Value, Held
		case estimate == nil && p.View.State == holdfast.StateFresh: // it is an average over the outage
			p.Given, p.Outcome = p.View.Value, Measured
		case estimate == nil:
		case isNew && roomForNew == 0:
			p.leaveOut(MayBeIdle)
		default:
			p.Given, p.Outcome = estimate, Estimated
			if isNew {
				roomForNew--
			}
		}
	}
}

// oldestWindow returns the earliest moment, on our clock, from which a fresh pod's figure covers its work. It is zero if none is fresh.
func oldestWindow(pods []Pod, now time.Time) (oldest time.Time) {
	for i := range pods {
		p := &pods[i]
		if !p.Current || !p.takesLoad() {
			continue
		}
		// ReadyChanged is rounded down, so a window must begin a second after it to be sure to be later.
		from := p.View.Value.Timestamp.Add(-p.View.Value.Window - time.Second)
		if from.Before(p.ReadyChanged) {
			from = p.ReadyChanged // so a pod never waits for itself, or for one that became Ready with it
		}
		if from = from.Add(-p.clockAhead(now)); oldest.IsZero() || from.Before(oldest) {
			oldest = from
		}
	}
	return oldest
}

// isNewerThan reports whether the pod became Ready after a moment on our clock. That holds only in its first minutes:
// an older pod that is Ready again may be flapping from overload, and must not then count as idle.
func (p *Pod) isNewerThan(moment, now time.Time) bool {
	ahead := p.clockAhead(now)
	return !moment.IsZero() && p.takesLoad() && now.Sub(p.Started)+ahead < startUpPeriod && p.ReadyChanged.Sub(moment) > ahead
}

// clockAhead returns how far the clock of the pod's node is ahead of ours, as far as its value shows.
func (p *Pod) clockAhead(now time.Time) time.Duration {
	if p.View.Value == nil {
		return 0
	}
	return p.View.Value.Age(now) - now.Sub(p.View.Value.Timestamp)
}

// siblings is the sum of the fresh pods that are at work.
type siblings struct {
	pods int
	// from and to span all of their windows. firstSeen is that of the oldest value.
	from, to, firstSeen time.Time
	// nanoCores and bytes are by container.
	nanoCores, bytes map[string]sum
}

type sum struct{ total, count float64 }

func (s sum) plus(figure int64) sum { return sum{s.total + float64(figure), s.count + 1} }

func (s sum) mean() int64 { return int64(s.total / max(s.count, 1)) }

func sumOfFresh(pods []Pod) siblings {
	s := siblings{nanoCores: map[string]sum{}, bytes: map[string]sum{}}
	for i := range pods {
		p, value := &pods[i], pods[i].Given
		if value == nil || !p.takesLoad() || p.WasStarting(value) {
			continue
		}
		if from := value.Timestamp.Add(-value.Window); s.pods == 0 || from.Before(s.from) {
			s.from, s.firstSeen = from, value.FirstSeen
		}
		if value.Timestamp.After(s.to) {
			s.to = value.Timestamp
		}
		s.pods++
		for _, usage := range value.Usage {
			s.nanoCores[usage.Name] = s.nanoCores[usage.Name].plus(usage.NanoCores)
			if !value.MemoryUnreliable {
				s.bytes[usage.Name] = s.bytes[usage.Name].plus(usage.MemoryBytes)
			}
		}
	}
	return s
}

// estimate gives each container of a lost pod its siblings' mean, or its own last figure if that is higher, so that a lost pod
// cannot be talked down. It returns nil with no sibling, or if a container would have no figure: the HPA adds up whichever it is given.
func (s *siblings) estimate(p *Pod) *storage.Value {
	last := p.View.Value
	if last == nil || p.WasStarting(last) {
		last = &storage.Value{}
	}
	estimate := &storage.Value{Timestamp: s.to, Window: s.to.Sub(s.from), FirstSeen: s.firstSeen}
	for _, c := range p.Containers {
		if c.State != cluster.Running || c.Ephemeral {
			continue
		}
		usage := storage.Usage{Name: c.Name, NanoCores: s.nanoCores[c.Name].mean(), MemoryBytes: s.bytes[c.Name].mean(), SwapBytes: storage.NoSwap}
		if i := slices.IndexFunc(last.Usage, func(u storage.Usage) bool { return u.Name == c.Name }); i >= 0 {
			usage.NanoCores = max(usage.NanoCores, last.Usage[i].NanoCores)
			if !last.MemoryUnreliable {
				usage.MemoryBytes = max(usage.MemoryBytes, last.Usage[i].MemoryBytes)
			}
		} else if s.nanoCores[c.Name].count == 0 {
			return nil
		}
		estimate.Usage = append(estimate.Usage, usage)
		estimate.MemoryUnreliable = estimate.MemoryUnreliable || usage.MemoryBytes == 0
	}
	if s.pods == 0 || estimate.Usage == nil {
		return nil
	}
	return estimate
}
