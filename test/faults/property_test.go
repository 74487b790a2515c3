package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/seed"
)

func TestMain(m *testing.M) {
	seed.Fix(140)
	m.Run()
}

// mostExcused is the share of all figures that may be wrong with an excuse.
const mostExcused = 0.0075

// TestNothingUnmarkedIsWrong plays random stories of changing loads behind a kubelet and an exporter with random faults,
// in which holdfast restarts too. At every second, what is served unmarked must be or have been true, no sample may replace
// a newer one, and what is not fresh must have a reason. Once the faults end, everything must be fresh again.
func TestNothingUnmarkedIsWrong(t *testing.T) {
	counts := &tally{excused: map[excuse]int{}}
	rapid.Check(t, func(property *rapid.T) {
		stage := rapid.Custom(drawStage).Draw(property, "stage")
		story := rapid.SliceOfN(rapid.Custom(stage.drawScene), 1, 12).Draw(property, "story")
		if stage.StandsIn {
			// With no time before it, holdfast first meets the node during the outage.
			calm := scene{description: "all is well", happen: func(*play) {}, pause: rapid.SampledFrom([]time.Duration{47, 16, 0}).Draw(property, "seconds before") * time.Second}
			story = slices.Insert(story, 0, calm, rapid.Custom(drawOutage).Draw(property, "outage"))
		}
		var err error
		synctest.Test(t, func(t *testing.T) { err = newPlay(start(t, []setup{stage.setUp}), stage, counts).perform(story) })
		if err != nil {
			property.Fatal(err)
		}
	})
	excused := 0
	for count := range maps.Values(counts.excused) {
		excused += count
	}
	share := float64(excused) / float64(counts.figures)
	t.Logf("%d of %d figures (%.3f%%) were excused: %v", excused, counts.figures, 100*share, counts.excused)
	if share > mostExcused {
		t.Errorf("that is more than %g%%", 100*mostExcused)
	}
}

// stage is what stays the same throughout a story.
type stage struct {
	Windows, Parallel, HasExporter bool
	// StandsIn is set if the story is mostly about the exporter, and so begins with an outage.
	StandsIn bool
	// Exporter is how that is installed. Cgroup is the path of cAdvisor's containers, if they have no labels.
	Exporter installation
	Cgroup   string
}

func drawStage(t *rapid.T) stage {
	s := stage{Windows: rapid.Bool().Draw(t, "windows"), Parallel: rapid.Bool().Draw(t, "parallel"), StandsIn: rapid.Bool().Draw(t, "stands in")}
	s.HasExporter = s.StandsIn || rapid.Bool().Draw(t, "exporter")
	s.Exporter = drawInstallation(t)
	if rapid.Bool().Draw(t, "unlabelled") {
		s.Cgroup = cgroupPaths()[keyOf(cgroupPaths()).Draw(t, "cgroup")]
	}
	return s
}

func (s stage) setUp(node *sim.Node, config *scraper.Config) {
	node.Windows, config.Parallel = s.Windows, s.Parallel
	node.Faults.Replies = []sim.ReplyFault{unlabelled(s.Cgroup)}
	if s.HasExporter {
		withExporter(s.Exporter.with(exportersim.Faults{}))(node, config)
	}
}

// scene is one thing that happens, and the time until the next.
type scene struct {
	description string
	happen      func(*play)
	pause       time.Duration
}

// GoString is how rapid prints a story that fails.
func (s scene) GoString() string { return fmt.Sprintf("\n  %s, then %s", s.description, s.pause) }

func (s stage) drawScene(t *rapid.T) scene {
	kinds := []func(*rapid.T) scene{drawFaults, drawFaults, drawFaults, drawLoad, drawLoad, drawLifeEvent, drawLifeEvent, drawClockStep, drawRestart, drawLateAnswers}
	if s.StandsIn {
		kinds = []func(*rapid.T) scene{s.drawSeriesFault, s.drawSeriesFault, s.drawSeriesFault, drawLoad, drawExporterFault, drawRestart, drawLifeEvent, drawOutage, drawFaults, drawLateAnswers}
	} else if s.HasExporter {
		kinds = append(kinds, drawExporterFault)
	}
	next := rapid.SampledFrom(kinds).Draw(t, "kind")(t)
	next.pause += drawPause(t)
	return next
}

func drawPause(t *rapid.T) time.Duration {
	return rapid.SampledFrom([]time.Duration{1, 4, 11, 16, 31, 47, 70, 130, 320}).Draw(t, "seconds") * time.Second
}

// drawOutage leaves the node with nothing but its exporter.
func drawOutage(t *rapid.T) scene {
	outages := map[string]sim.ReplyFault{"fails": {RuntimeError: true}, "hangs": {Delay: time.Hour}}
	name := keyOf(outages).Draw(t, "outage")
	return scene{description: "the whole kubelet " + name, pause: drawPause(t), happen: func(p *play) {
		p.setFaults(sim.Faults{Replies: []sim.ReplyFault{outages[name]}})
	}}
}

func drawRestart(t *rapid.T) scene {
	pause := rapid.SampledFrom([]time.Duration{0, 5, 40}).Draw(t, "seconds down") * time.Second
	return scene{description: fmt.Sprint("holdfast restarts after ", pause), happen: func(p *play) {
		p.restartHoldfast(pause)
		p.reportAt, p.accountedFor = time.Time{}, time.Now()
		p.truth.restarted()
	}}
}

// drawLateAnswers has each endpoint work, fail, hang, or measure at once and answer late.
func drawLateAnswers(t *rapid.T) scene {
	manners := map[string]sim.ReplyFault{
		"works": {}, "fails": {RuntimeError: true}, "hangs": {Delay: time.Hour},
		"is 12 s late": {Lag: 12 * time.Second}, "is 45 s late": {Lag: 45 * time.Second}, "is 110 s late": {Lag: 110 * time.Second},
	}
	var faults sim.Faults
	var words []string
	for _, endpoint := range []sim.Endpoint{sim.Resource, sim.Summary, sim.Cadvisor} {
		manner := keyOf(manners).Draw(t, endpoint.Path())
		faults.Replies, words = append(faults.Replies, on(manners[manner], endpoint)), append(words, endpoint.Path()+" "+manner)
	}
	return scene{description: strings.Join(words, ", "), happen: func(p *play) { p.setFaults(faults) }}
}

func drawFaults(t *rapid.T) scene {
	faults := sim.Faults{
		Runtime: rapid.SampledFrom([]sim.Runtime{sim.Healthy, sim.Healthy, sim.Healthy, sim.Hung, sim.Crashed}).Draw(t, "runtime"),
		Frozen:  rapid.IntRange(0, 9).Draw(t, "frozen") == 9,
	}
	words := []string{fmt.Sprintf("runtime %d, frozen %v", faults.Runtime, faults.Frozen)}
	catalog := replyFaults()
	schedules := map[string]sim.Schedule{"always": nil, "every other request": sim.EveryOtherRequest, "every other round": sim.EveryOther(round)}
	names := rapid.SliceOfNDistinct(keyOf(catalog), 0, 3, rapid.ID).Draw(t, "faults")
	slices.Sort(names) // "zero memory" must see what the others have left
	for _, name := range names {
		fault, when := catalog[name], keyOf(schedules).Draw(t, "when")
		fault.When = schedules[when]
		fault.On = rapid.SliceOfNDistinct(rapid.SampledFrom([]sim.Endpoint{sim.Resource, sim.Summary, sim.Cadvisor}), 0, 2, rapid.ID).Draw(t, "on")
		faults.Replies, words = append(faults.Replies, fault), append(words, fmt.Sprintf("%q %s on %v", name, when, fault.On))
	}
	return scene{description: strings.Join(words, "; "), happen: func(p *play) {
		p.startsAreWrong = slices.Contains(names, "null start") || slices.Contains(names, "drifting start")
		p.setFaults(faults)
	}}
}

func drawLoad(t *rapid.T) scene {
	name := rapid.SampledFrom([]string{"", "app", "proxy"}).Draw(t, "whose")
	load := sim.Load{
		Cores:  rapid.SampledFrom([]float64{0.05, 0.3, 1, 3.5}).Draw(t, "cores"),
		Memory: float64(rapid.IntRange(4, 4000).Draw(t, "MiB")) * sim.MiB,
	}
	return scene{description: fmt.Sprintf("%q uses %v", name, load), happen: func(p *play) {
		p.truth.record(name, load)
		if name == "" {
			p.SetNodeLoad(load)
		} else {
			p.SetLoad("default", "web", name, load)
		}
	}}
}

func drawLifeEvent(t *rapid.T) scene {
	events := map[string]func(*play){
		"app restarts":   func(p *play) { p.Restart("default", "web", "app") },
		"proxy restarts": func(p *play) { p.Restart("default", "web", "proxy") },
		"proxy stops":    func(p *play) { p.SetState("default", "web", "proxy", sim.Waiting) },
		"node reboots":   (*play).reboot,
		"pod is re-created": func(p *play) {
			p.AddPod(web())
			p.recordLoadsOf(web())
		},
	}
	name := keyOf(events).Draw(t, "event")
	lag := rapid.SampledFrom([]time.Duration{0, 3 * time.Second, 20 * time.Second}).Draw(t, "status lag")
	return scene{description: fmt.Sprintf("%s, reported after %s", name, lag), happen: func(p *play) {
		events[name](p)
		p.reportAt = time.Now().Add(lag)
	}}
}

func (p *play) reboot() {
	p.Reboot()
	p.report() // a kubelet reports its boot ID as it starts
	p.faults.Frozen = false
	p.truth.rebooted()
}

// drawClockStep leaves out what cannot be told from a late sample: a step shorter than
// the slowest answers, one while samples are frozen, or one before the kubelet has been read.
func drawClockStep(t *rapid.T) scene {
	step := rapid.SampledFrom([]time.Duration{-1202, -601, 601, 1202}).Draw(t, "step") * time.Second
	return scene{description: fmt.Sprint("the clock steps by ", step), happen: func(p *play) {
		if p.faults.Frozen || !p.truth.clockIsKnown() {
			return
		}
		p.clockOffset += step
		p.truth.clock.set(p.clockOffset)
		p.setFaults(p.faults)
	}}
}

func keyOf[V any](m map[string]V) *rapid.Generator[string] {
	return rapid.SampledFrom(slices.Sorted(maps.Keys(m)))
}

// play is a story in progress.
type play struct {
	*rig
	stage       stage
	truth       *truth
	faults      sim.Faults
	clockOffset time.Duration
	// reportAt is when the kubelet next updates the API, or zero.
	reportAt time.Time
	// startsAreWrong rules out a late status. With neither that nor a start time, only a drop of the counter could show a restart.
	startsAreWrong bool
	// accountedFor is when the pod was last fresh, or its node in trouble, or when the API last changed.
	accountedFor time.Time
}

func newPlay(r *rig, stage stage, counts *tally) *play {
	r.saveState()
	p := &play{rig: r, stage: stage, truth: newTruth(counts), accountedFor: time.Now()}
	if stage.HasExporter {
		r.exporter.Watch(p.truth.witness)
	}
	p.truth.record("", sim.Load{Cores: 1, Memory: 2 * sim.GiB})
	p.recordLoadsOf(web())
	p.setFaults(sim.Faults{})
	return p
}

func (p *play) recordLoadsOf(pod sim.Pod) {
	for _, container := range pod.Containers {
		p.truth.record(container.Name, container.Load)
	}
}

func (p *play) setFaults(faults sim.Faults) {
	p.faults, faults.ClockOffset = faults, p.clockOffset
	p.truth.kubelet.set(faults)
	if len(faults.Replies) == 0 && !faults.Frozen {
		faults.Replies = []sim.ReplyFault{{Edit: p.truth.witnessSoundRead}}
	}
	faults.Replies = append(slices.Clip(faults.Replies), unlabelled(p.stage.Cgroup))
	p.SetFaults(faults)
}

func (p *play) perform(story []scene) error {
	// Recovery may have to outwait a slow answer, and then a back-off.
	ending := scene{description: "all faults end", happen: func(p *play) { p.setFaults(sim.Faults{}) }, pause: 7 * time.Minute}
	for i, s := range append(slices.Clone(story), ending) {
		s.happen(p)
		for elapsed := time.Duration(0); elapsed < s.pause; elapsed += time.Second {
			if !p.reportAt.IsZero() && (p.startsAreWrong || !time.Now().Before(p.reportAt)) {
				p.report()
				p.reportAt, p.accountedFor = time.Time{}, time.Now()
			}
			p.truth.statusLags.set(!p.reportAt.IsZero())
			p.wait(time.Second)
			pod := p.cluster.Pod("default", "web")
			if err := errors.Join(p.truth.bearsOut("", p.nodeView()), p.truth.bearsOut(pod.UID, p.podView()), p.wholeOrWithheld(), p.gapsHaveReasons()); err != nil {
				return fmt.Errorf("%s into scene %d: %w", elapsed, i+1, err)
			}
		}
	}
	if d := p.diagnose(); d.State != holdfast.StateFresh || d.FreshPods != 1 || d.Cause != "" {
		return fmt.Errorf("long after the faults have ended, the diagnosis is %+v", d)
	}
	return nil
}

// wholeOrWithheld checks that controllers get every container that the API shows as running.
func (p *play) wholeOrWithheld() error {
	view := p.podView()
	if view.Value == nil || view.State == holdfast.StateWithheld {
		return nil
	}
	served := map[string]bool{}
	for _, usage := range view.Value.Usage {
		served[usage.Name] = true
	}
	for _, status := range p.cluster.Pod("default", "web").Containers {
		if status.State == cluster.Running && !served[status.Name] {
			return fmt.Errorf("controllers get %+v, which lacks %s", *view.Value, status.Name)
		}
	}
	return nil
}

func (p *play) gapsHaveReasons() error {
	node, pod := p.nodeView(), p.podView()
	if cause := p.assess().Cause; pod.State == holdfast.StateFresh || cause != "" && cause != holdfast.CauseStarting {
		p.accountedFor = time.Now()
	}
	if node.State == holdfast.StateFresh && pod.State == holdfast.StateFresh {
		return nil
	}
	d := p.diagnose()
	switch {
	case node.State != holdfast.StateFresh && (d.Reason == "" || d.Explanation == "" || d.Fix == ""):
		return fmt.Errorf("the node is not fresh, and the diagnosis does not say why: %+v", d)
	case pod.State != holdfast.StateFresh && (len(d.Pods) != 1 || d.Pods[0].Reason == ""):
		return fmt.Errorf("the pod is not fresh, and the diagnosis does not say why: %+v", d)
	case time.Since(p.accountedFor) > time.Minute+staleAfter: // the minute counts from the first answer that could have covered the pod
		return fmt.Errorf("the pod has long had no fresh value, and its node is not shown as in trouble: %+v", d)
	}
	return nil
}
