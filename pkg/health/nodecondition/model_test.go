package nodecondition_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/test/seed"
)

func TestMain(m *testing.M) {
	seed.Fix(40)
	m.Run()
}

// How long holdfast may take, once nothing is in its way.
const (
	// toNotice is for a runtime that has gone down or come back.
	toNotice = round + 2*timeout
	// toSettle also covers a change of leader, the end of a pause's doubt, and a write's back-off.
	toSettle = toNotice + 45*time.Second
)

// model is what the invariants remember of the world. It knows the truth, and nothing of how holdfast decides.
type model struct {
	// disturbed is when a replica was last paused, slow, lagging or restarted, and crowded when several nodes were last down or marked.
	disturbed, crowded time.Time
	marks              []markMade
	violations         []string
}

type markMade struct {
	at           time.Time
	life, system string
}

// past is what the invariants remember of one machine. The times are when each thing last held.
type past struct {
	changed, wedged, repaired time.Time
	// mayHaveStats is when a replica could last get its stats, or was refused them.
	mayHaveStats time.Time
	// swallowing is when a proxy last swallowed requests. Those hide the truth until holdfast gives up on them.
	swallowing time.Time
	// markedBoot is the boot ID at its last mark.
	markedBoot string
}

// plainFor returns how long the machine has been as it is, with no request from before in the way.
func (p past) plainFor() time.Duration {
	return min(time.Since(p.changed), time.Since(p.swallowing)-giveUp)
}

func (w *world) violate(m *machine, format string, args ...any) {
	w.model.violations = append(w.model.violations,
		fmt.Sprintf("at %s, node %s (%s) %s", time.Now().Format(time.TimeOnly), m.node.Name, m.fault, fmt.Sprintf(format, args...)))
}

// observe runs every second, and checks that what should happen does so in time.
func (w *world) observe() {
	now, troubled := time.Now(), 0
	if slices.ContainsFunc(w.replicas[:], func(r *replica) bool { return r.resumed != nil || r.congested || r.watchLags }) {
		w.model.disturbed = now
	}
	for _, m := range w.machines {
		switch m.fault {
		case hung, crashed:
			m.past.wedged = now
		case healthy, slow, summaryFails, forbidden:
			m.past.mayHaveStats = now
		case swallowedForLeader:
			m.past.mayHaveStats, m.past.swallowing = now, now
		case swallowed, stalledBody:
			m.past.swallowing = now
		}
		if m.fault.isWedge() || m.fault == slow || m.condition() != nil {
			troubled++
		}
	}
	if troubled > 1 {
		w.model.crowded = now
	}

	for _, m := range w.machines {
		calm := min(m.past.plainFor(), time.Since(w.model.disturbed))
		switch marked := m.condition() != nil; {
		case m.refusesWrites || m.node.Labels != nil || len(w.model.violations) > 0:
		case marked && (m.fault == healthy || m.deselected) && calm > toSettle:
			w.violate(m, "is still marked")
		case !marked && m.fault.isWedge() && !m.deselected && min(calm, time.Since(w.model.crowded)) > after+2*toSettle && w.hasRoom(m, time.Hour+time.Minute):
			w.violate(m, "is the only one down, and is not marked")
		}
	}
}

func lifeOf(m *machine) string { return string(m.node.UID) + "/" + m.node.Status.NodeInfo.BootID }

// hasRoom reports whether fewer than a fifth of the other machines with this one's system were marked within the span.
func (w *world) hasRoom(m *machine, span time.Duration) bool {
	system, others, peers := m.node.Status.NodeInfo.OperatingSystem, map[string]bool{}, 0
	for _, mark := range w.model.marks {
		if mark.system == system && mark.life != lifeOf(m) && time.Since(mark.at) < span {
			others[mark.life] = true
		}
	}
	for _, peer := range w.machines {
		if peer.node.Status.NodeInfo.OperatingSystem == system {
			peers++
		}
	}
	return len(others) < max(peers/5, 1)
}

// checkWrite checks that nothing happens which should not.
func (w *world) checkWrite(by *replica, m *machine, change string) {
	if by != w.leader {
		w.violate(m, "is written by a replica that does not have the Lease")
	}
	switch change {
	case "set":
		down := 0
		for _, other := range w.machines {
			if other.fault.isWedge() && other.past.plainFor() > toNotice {
				down++
			}
		}
		if down > max(len(w.machines)/5, 1) {
			w.violate(m, "is marked while %d are down", down)
		}
		if !w.hasRoom(m, time.Hour) {
			w.violate(m, "is one mark too many in an hour")
		}
		if time.Since(m.past.wedged) > toNotice {
			w.violate(m, "is marked, and its runtime works")
		}
		w.model.marks = append(w.model.marks, markMade{time.Now(), lifeOf(m), m.node.Status.NodeInfo.OperatingSystem})
		m.past.markedBoot, m.past.mayHaveStats = m.node.Status.NodeInfo.BootID, latest(m.past.mayHaveStats, toNotice)
	case "removed":
		if m.past.mayHaveStats.IsZero() && m.past.markedBoot == m.node.Status.NodeInfo.BootID && !m.deselected && m.fault != healthy {
			w.violate(m, "is cleared, and has neither recovered nor rebooted")
		}
	}
}

// latest returns t if it is within the span before now, or else zero.
func latest(t time.Time, span time.Duration) time.Time {
	if time.Since(t) > span {
		return time.Time{}
	}
	return t
}

// checkRepair allows for a runtime that has healed since it was marked, too lately for holdfast to have said so.
func (w *world) checkRepair(m *machine) {
	if m.condition().LastTransitionTime.Sub(m.past.wedged) > toNotice {
		w.violate(m, "is repaired, and its runtime works")
	}
}

// scene is one step of a story.
type scene struct {
	description string
	play        func(*world)
	lasts       time.Duration
}

func (s scene) GoString() string { return fmt.Sprintf("\n  %s, then %s", s.description, s.lasts) }

func drawScene(t *rapid.T, machines int) (s scene) {
	one, replica := rapid.IntRange(0, machines-1), rapid.IntRange(0, 1)
	// A replica is counted from the leader.
	index := func(w *world, fromLeader int) int { return (w.leaderIndex() + fromLeader) % len(w.replicas) }
	switch kind := rapid.SampledFrom([]string{"wedge", "wedge", "wedge", "common cause", "fault", "fault", "heal", "refuse", "pause", "restart"}).Draw(t, "kind"); kind {
	case "wedge", "common cause", "fault":
		faults, most := []fault{hung, crashed}, 2
		switch kind {
		case "fault":
			faults = []fault{healthy, unreachable, forbidden, summaryFails, slow, emptyError, lateError, stalledBody, swallowed, swallowedForLeader}
		case "common cause":
			most = machines
		}
		f, which := rapid.SampledFrom(faults).Draw(t, "fault"), rapid.SliceOfN(one, max(most-1, 1), most).Draw(t, "machines")
		s = scene{description: fmt.Sprint(which, " ", f), play: func(w *world) { w.set(f, which...) }}
	case "heal":
		s = scene{description: "all heal", play: func(w *world) { w.set(healthy, upTo(machines)...) }}
	case "refuse":
		i := one.Draw(t, "machine")
		s = scene{description: fmt.Sprint(i, " starts or stops refusing writes"), play: func(w *world) {
			w.change(func(m *machine) { m.refusesWrites = !m.refusesWrites }, i)
		}}
	case "pause":
		i, d := replica.Draw(t, "replica"), rapid.SampledFrom([]time.Duration{7, 20, 100, 400}).Draw(t, "pause")*time.Second
		s = scene{description: fmt.Sprint("replica ", i, " pauses for ", d), play: func(w *world) { w.replicas[index(w, i)].pause(d) }}
	case "restart":
		i := replica.Draw(t, "replica")
		s = scene{description: fmt.Sprint("replica ", i, " restarts"), play: func(w *world) { w.restart(index(w, i)) }}
	}
	s.lasts = rapid.SampledFrom([]time.Duration{100, 3, 20, 50, 70, 130, 300, 1000}).Draw(t, "seconds") * time.Second
	return s
}

func upTo(n int) (indexes []int) {
	for i := range n {
		indexes = append(indexes, i)
	}
	return indexes
}

// TestTheConditionIsSafeToActOn plays random stories with a remediator in the loop.
func TestTheConditionIsSafeToActOn(t *testing.T) {
	marks := 0
	rapid.Check(t, func(property *rapid.T) {
		machines := rapid.SampledFrom([]int{10, 1, 3, 6, 15}).Draw(property, "machines")
		systems := rapid.SliceOfN(rapid.SampledFrom([]string{"windows", "linux"}), machines, machines).Draw(property, "systems")
		repairAfter := rapid.SampledFrom([]time.Duration{10 * time.Second, 5 * time.Minute, 0}).Draw(property, "repair after")
		story := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) scene { return drawScene(t, machines) }), 3, 12).Draw(property, "story")

		var played *world
		inWorld(t, systems, func(w *world) {
			played, w.repairAfter = w, repairAfter
			for _, s := range story {
				s.play(w)
				w.wait(s.lasts)
			}
			w.wait(after + 3*toSettle)
		})
		marks += len(played.model.marks)
		if len(played.model.violations) > 0 {
			property.Fatalf("%s; %s", played.model.violations[0], played)
		}
	})
	t.Logf("%d marks were made", marks)
	if marks == 0 {
		t.Error("no story led to a mark")
	}
}
