package faults

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const (
	// A healthy kubelet's figure has at most this window, and ends less than that long ago.
	longestWindow = time.Minute
	// An app must have caught up this long after anything has happened: the HPA at most doubles it in a step, and then measures again.
	catchUpIn = 4 * time.Minute
	// figureError is how far off a right figure may be.
	figureError = 0.05
)

// TestTheHPAIsNeverMisled plays random demand, skew, wedges, flaps and restarts of holdfast through the HPA, in a closed loop.
// The app's nodes have the faults. Its twin has the same demand and HPA, on healthy nodes.
func TestTheHPAIsNeverMisled(t *testing.T) {
	cpu, memory := hpaMetric{Resource: corev1.ResourceCPU}, hpaMetric{Resource: corev1.ResourceMemory}
	rapid.Check(t, func(property *rapid.T) {
		spec := hpa{
			Metrics: rapid.SampledFrom([][]hpaMetric{{cpu}, {{cpu.Resource, true}}, {memory}, {{memory.Resource, true}, cpu}}).Draw(property, "metrics"),
			Window:  rapid.SampledFrom([]time.Duration{300, 60}).Draw(property, "window") * time.Second,
		}
		isWindows, replicas := rapid.Bool().Draw(property, "windows"), rapid.IntRange(2, 8).Draw(property, "replicas")
		story := rapid.SliceOfN(rapid.Custom(drawTurn), 2, 7).Draw(property, "story")
		var err error
		synctest.Test(t, func(t *testing.T) {
			err = newLoop(start(t, nil), spec, sim.Node{Windows: isWindows}, replicas).perform(story)
		})
		if err != nil {
			property.Fatal(err)
		}
	})
}

// With --housekeeping-interval=1m a kubelet samples every one to two minutes. Its values are often stale, but it is in no trouble.
func TestTheHPAScalesDownOnKubeletsThatSeldomSample(t *testing.T) {
	run(t, "from 8 pods to 2", func(r *rig) {
		l := newLoop(r, hpa{Metrics: []hpaMetric{{Resource: corev1.ResourceCPU}}, Window: 5 * time.Minute}, sim.Node{Refresh: time.Minute}, 8)
		a := l.app
		a.demand = 1.9
		a.spread()
		for range 12 * time.Minute / hpaPeriod {
			given := answer{}
			for _, p := range l.query(a) {
				given[p.Name] = p.Given
			}
			a.scale(a.hpa.decide(len(a.pods), a.hpa.propose(a.pods, given)), 0)
			l.report()
			l.wait(hpaPeriod)
		}
		if len(a.pods) != 2 {
			r.Errorf("the app has %d pods. Its HPA is given %s", len(a.pods), describeGiven(l.query(a)))
		}
	})
}

// turn is one thing that happens to the loop, and the time until the next.
type turn struct {
	description string
	happen      func(*loop)
	pause       time.Duration
}

// GoString is how rapid prints a story that fails.
func (t turn) GoString() string { return fmt.Sprintf("\n  %s, then %s", t.description, t.pause) }

func drawTurn(t *rapid.T) (next turn) {
	node := rapid.IntRange(0, 2).Draw(t, "node")
	switch rapid.SampledFrom([]string{"fault", "demand", "fault", "demand", "skew", "restart"}).Draw(t, "kind") {
	case "fault":
		faults := map[string]sim.Faults{
			"hangs":        {Replies: []sim.ReplyFault{{Delay: time.Hour}}},
			"fails":        {Replies: []sim.ReplyFault{{RuntimeError: true}}},
			"flaps":        {Replies: []sim.ReplyFault{{RuntimeError: true, When: sim.EveryOther(round)}}},
			"flaps slowly": {Replies: []sim.ReplyFault{{RuntimeError: true, When: sim.EveryOther(100 * time.Second)}}},
			"is well":      {},
		}
		name := keyOf(faults).Draw(t, "fault")
		next = turn{description: fmt.Sprint("node ", node, " ", name), happen: func(l *loop) { l.app.nodes[node].spoil(faults[name]) }}
	case "demand":
		demand := rapid.SampledFrom([]float64{7.4, 0.8, 3.7, 1.9, 12}).Draw(t, "demand")
		next = turn{description: fmt.Sprint("the demand is for ", demand, " pods"), happen: func(l *loop) {
			for _, a := range []*app{l.app, l.twin} {
				a.lastSeen[a.demand], a.demand = time.Now(), demand
			}
		}}
	case "skew":
		weight := rapid.SampledFrom([]float64{6, 1, 0.1}).Draw(t, "weight")
		next = turn{description: fmt.Sprint("pods on node ", node, " take ", weight, " shares"), happen: func(l *loop) { l.app.nodes[node].weight = weight }}
	default:
		down := rapid.SampledFrom([]time.Duration{0, 40}).Draw(t, "seconds down") * time.Second
		next = turn{description: fmt.Sprint("holdfast restarts after ", down), happen: func(l *loop) { l.restartHoldfast(down) }}
	}
	next.pause = rapid.SampledFrom([]time.Duration{259, 4, 22, 61, 110, 310}).Draw(t, "seconds") * time.Second
	return next
}

// loop is two apps, their HPAs, and holdfast between them.
type loop struct {
	*rig
	app, twin *app
	nextSync  time.Time
}

type app struct {
	name  string
	hpa   hpa
	nodes []*appNode
	pods  []appPod
	// demand is in pods that run at their target. lastSeen has, for each demand that there has been, when it last held.
	demand   float64
	lastSeen map[float64]time.Time
}

type appNode struct {
	*sim.Kubelet
	// weight is the share of the load that each of its pods takes, where 1 is usual.
	weight float64
	// faultySince is zero while it is well.
	faultySince time.Time
}

type appPod struct {
	name    string
	node    *appNode
	started time.Time
}

func (n *appNode) spoil(faults sim.Faults) {
	n.SetFaults(faults)
	if faults.Replies == nil {
		n.faultySince = time.Time{}
	} else if n.faultySince.IsZero() {
		n.faultySince = time.Now()
	}
}

func newLoop(r *rig, spec hpa, like sim.Node, replicas int) *loop {
	newApp := func(name string, nodes int) *app {
		a := &app{name: name, hpa: spec, demand: 0.92 * float64(replicas), lastSeen: map[float64]time.Time{}}
		for i := range nodes {
			like.Name, like.Addresses = fmt.Sprint(name, "-", i), internalIPs(fmt.Sprint("127.0.1.", len(r.kubelets)))
			kubelet, _ := r.add(like)
			a.nodes = append(a.nodes, &appNode{Kubelet: kubelet, weight: 1})
		}
		a.scale(replicas, time.Hour)
		return a
	}
	l := &loop{rig: r, app: newApp("app", 3), twin: newApp("twin", 2)}
	r.report()
	r.saveState()
	r.wait(3 * round)
	return l
}

func (l *loop) perform(story []turn) error {
	began := time.Now()
	for _, turn := range story {
		turn.happen(l)
		l.app.spread()
		l.twin.spread()
		for happened := time.Now(); time.Since(happened) < turn.pause; l.wait(time.Second) {
			if time.Now().Before(l.nextSync) {
				continue
			}
			l.nextSync = time.Now().Add(hpaPeriod + time.Second) // so that it meets the scrapes at every phase
			err := l.sync(l.twin)
			if err == nil {
				err = l.sync(l.app)
			}
			if err == nil && time.Since(happened) >= catchUpIn {
				err = l.keepsUp()
			}
			if err != nil {
				return fmt.Errorf("at %s: %w", time.Since(began), err)
			}
		}
	}
	return nil
}

// query is that of an app's HPA.
func (l *loop) query(a *app) []autoscaler.Pod {
	served := api.New(api.Config{}, l.cluster, l.health, prometheus.NewRegistry())
	served.Open()
	pods, now, err := served.Siblings(l.Context(), cluster.Query{Namespace: "default", Labels: labels.SelectorFromSet(labels.Set{"app": a.name})})
	if err != nil {
		l.Fatal(err)
	}
	autoscaler.Estimate(pods, now)
	autoscaler.KeepLostIfBusy(pods, a.hpa.targets(), now)
	return pods
}

// sync is one look of an app's HPA.
func (l *loop) sync(a *app) error {
	pods, given, current := l.query(a), answer{}, answer{}
	for _, p := range pods {
		if p.Given == nil {
			continue
		}
		given[p.Name] = p.Given
		// The model goes by a figure's own times. An estimate has those of its siblings, and says that it is one.
		if p.Outcome != autoscaler.Estimated && a.isCurrent(p.Name, p.Given.Timestamp, p.Given.Window) {
			current[p.Name] = p.Given
		}
	}

	proposed, replicas := a.hpa.propose(a.pods, given), len(a.pods)
	if without := a.hpa.propose(a.pods, current); proposed < without {
		return fmt.Errorf("%s has %d pods. Its HPA proposes %d, but %d from the current figures of %v alone. It is given %s",
			a.name, replicas, proposed, without, slices.Sorted(maps.Keys(current)), describeGiven(pods))
	}
	if needed := math.Ceil((1 + figureError) * a.recentPeak()); a == l.twin && proposed > max(replicas, int(needed)) {
		return fmt.Errorf("with no fault, the HPA proposes %d pods where %v do. It is given %s", proposed, needed, describeGiven(pods))
	}
	if decided := a.hpa.decide(replicas, proposed); decided != replicas {
		a.scale(decided, 0)
		l.report()
	}
	return nil
}

// recentPeak is the highest demand that a current figure can show.
func (a *app) recentPeak() float64 {
	peak := a.demand
	for demand, at := range a.lastSeen {
		if time.Since(at) <= 2*longestWindow {
			peak = max(peak, demand)
		}
	}
	return peak
}

// isCurrent is false for a figure that spans an outage, or whose node has failed for longer than it takes to notice.
func (a *app) isCurrent(name string, timestamp time.Time, window time.Duration) bool {
	node := a.pods[slices.IndexFunc(a.pods, func(p appPod) bool { return p.name == name })].node
	isFromBeforeFault := !node.faultySince.IsZero() && time.Since(node.faultySince) > staleAfter && !timestamp.After(node.faultySince)
	return !isFromBeforeFault && window <= longestWindow
}

// keepsUp wants an app with an even load and a pod on a healthy node to have as many pods as its twin, or to be within the HPA's tolerance.
func (l *loop) keepsUp() error {
	var healthy, createdInTrouble int
	for _, pod := range l.app.pods {
		switch {
		case pod.node.weight != l.app.pods[0].node.weight:
			return nil
		case pod.node.faultySince.IsZero():
			healthy++
		case pod.started.After(pod.node.faultySince):
			createdInTrouble++
		}
	}
	// Nobody can tell whether pods that were never measured take any load, so only as many count as there are healthy ones.
	pods := float64(len(l.app.pods))
	counted := pods - float64(max(createdInTrouble-healthy, 0))
	if healthy > 0 && len(l.app.pods) < len(l.twin.pods) && l.app.demand*counted/pods > pods*(1+hpaTolerance+figureError) {
		return fmt.Errorf("the app has %v pods for a demand of %v, and its twin %d", pods, l.app.demand, len(l.twin.pods))
	}
	return nil
}

// scale adds pods to the nodes in turn, or removes the newest.
func (a *app) scale(replicas int, age time.Duration) {
	for _, pod := range a.pods[min(replicas, len(a.pods)):] {
		pod.node.RemovePod("", pod.name)
	}
	for a.pods = a.pods[:min(replicas, len(a.pods))]; len(a.pods) < replicas; {
		started := time.Now().Add(-age)
		pod := appPod{fmt.Sprint(a.name, "-", len(a.pods), "-", started.Unix()), a.nodes[len(a.pods)%len(a.nodes)], started}
		pod.node.AddPod(sim.Pod{Name: pod.name, Labels: map[string]string{"app": a.name}, Age: age, Containers: []sim.Container{
			{Name: "app", RequestCores: requestCores, RequestMemory: requestedBytes, Load: loadOf(a.demand / float64(replicas))},
		}})
		a.pods = append(a.pods, pod)
	}
	a.spread()
}

// spread shares out the demand, as a load balancer would.
func (a *app) spread() {
	var shares float64
	for _, pod := range a.pods {
		shares += pod.node.weight
	}
	for _, pod := range a.pods {
		pod.node.SetLoad("", pod.name, "app", loadOf(a.demand*pod.node.weight/shares))
	}
}

// loadOf is for a pod at a multiple of its target.
func loadOf(timesTarget float64) sim.Load {
	return sim.Load{Cores: timesTarget * targetShare * requestCores, Memory: timesTarget * targetShare * requestedBytes}
}

func describeGiven(pods []autoscaler.Pod) (text string) {
	for _, p := range pods {
		text += fmt.Sprintf("\n  %s on %s: %s", p.Name, p.Node, p.Outcome)
		if v := p.Given; v != nil {
			text += fmt.Sprintf(", %.0f%% CPU over %s, %s ago", float64(v.Usage[0].NanoCores)/requestCores/1e7, v.Window, time.Since(v.Timestamp))
		}
	}
	return text
}
