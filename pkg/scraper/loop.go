package scraper

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/scraper/transport"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// loop carries out one node's plan. While it waits for a kubelet it holds nothing
// that other loops need, so no node can delay another's round.
//
// It has no goroutine of its own, whose stack would be a tenth of a node's
// memory. It takes a step whenever its timer fires or one of its requests ends.
type loop struct {
	*Scraper
	node    *cluster.Node
	kubelet Kubelet
	stop    context.CancelFunc
	// settled is set once the node has answered in full or has failed. It then stays set.
	settled atomic.Bool

	requests sync.WaitGroup
	// stepping is held for a step, and guards what follows.
	stepping sync.Mutex
	slot     *storage.Slot
	plan     *plan
	identity identity
	timer    *time.Timer
	// releaseSlot is set while the loop has a slot of the connectLimiter.
	releaseSlot func()
	// progress has that of each request in flight.
	progress [source.Count]*transport.Progress
}

// answer is how one request ended: with a reading or a failure.
type answer struct {
	endpoint source.ID
	reading  *source.Reading
	failure  *source.Failure
}

// start has the loop make first contact in its turn, and run until ctx ends or it is stopped.
func (l *loop) start(ctx context.Context) {
	l.stepping.Lock()
	defer l.stepping.Unlock()

	ctx, l.stop = context.WithCancel(ctx)
	l.kubelet = l.config.Connect(l.node)
	l.plan = newPlan(l.node, l.policy, l.config.Parallel, l.phase(l.node.Name))
	if l.config.Exporters != nil {
		l.plan.addExporter(l.config.Exporters.Has)
	}
	l.timer = time.AfterFunc(time.Hour, func() { l.wake(ctx) })
	l.timer.Stop() // the first step sets it
	l.running.Add(1)
	context.AfterFunc(ctx, l.end)
	l.stepInTurn(ctx)
}

// wake is for the timer. After a pause all timers fire at once, and all connections have closed, just as at the start.
func (l *loop) wake(ctx context.Context) {
	if l.config.PausedLately(time.Now()) {
		l.stepInTurn(ctx)
	} else {
		l.step(ctx, nil)
	}
}

// stepInTurn takes a step once it has a slot of the connectLimiter. The loop keeps that while it has requests in flight.
func (l *loop) stepInTurn(ctx context.Context) {
	l.connectLimiter.acquire(func(release func()) {
		l.stepping.Lock()
		l.releaseSlot = release
		l.stepping.Unlock()
		l.step(ctx, nil)
	})
}

// end runs once the loop's context has ended, after which no step does anything.
func (l *loop) end() {
	defer l.running.Done()
	l.stepping.Lock()
	l.timer.Stop()
	l.slot = nil // Go may keep a stopped timer, and so the loop, in memory until the timer's time
	l.stepping.Unlock()
	l.requests.Wait()
	l.kubelet.Close()
}

// step takes in the answer, if there is one, sends the requests that are due, and sets the timer.
func (l *loop) step(ctx context.Context, ended *answer) {
	l.stepping.Lock()
	defer l.stepping.Unlock()
	if ctx.Err() != nil {
		return // the loop has been stopped, so an answer now only reports the cancellation
	}

	now := time.Now()
	l.plan.recordSharing(l.claims.isShared(l.node, l.kubelet.Address()))
	if ended != nil {
		l.accept(ctx, ended, now)
	}
	for endpoint, progress := range l.progress {
		if progress != nil {
			l.plan.recordStage(source.ID(endpoint), progress.Stage())
		}
	}
	answeredOrFailed := l.plan.isSettled() // asked before a new round forgets this one's results
	l.plan.beginRoundIfDue(now)
	for _, r := range l.plan.due(now) {
		allowed := !r.rateLimited || l.congestion.allow(r.endpoint, now)
		if allowed {
			l.send(ctx, r.endpoint, now)
		}
	}

	status := l.plan.currentStatus(l.kubelet.Address())
	if l.slot.Load().Status != status { // a merge has often published it already
		l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot { return s.WithStatus(status) })
	}
	if answeredOrFailed {
		l.settled.Store(true)
	}
	if l.releaseSlot != nil && !slices.Contains(l.plan.round.results[:], waiting) {
		l.releaseSlot()
		l.releaseSlot = nil
	}
	l.timer.Reset(l.plan.nextDeadline(now).Sub(now))
}

// send starts a request. Its end is the loop's next step.
func (l *loop) send(ctx context.Context, endpoint source.ID, now time.Time) {
	l.plan.recordStart(endpoint, now)
	progress, limit := &transport.Progress{}, l.config.GiveUpAfter
	l.progress[endpoint] = progress
	if endpoint == source.Ping {
		limit = l.policy.RequestTimeout // only a prompt answer is evidence
	}
	l.requests.Go(func() {
		requestCtx, cancel := context.WithTimeout(transport.WithProgress(ctx, progress), limit)
		defer cancel()
		reading, failure := l.read(requestCtx, endpoint)
		l.step(ctx, &answer{endpoint, reading, failure})
	})
}

// read makes one request. An exporter is asked on the host at which the kubelet is.
func (l *loop) read(ctx context.Context, endpoint source.ID) (*source.Reading, *source.Failure) {
	if source.Of(endpoint).Server != source.Kubelet {
		return l.config.Exporters.Read(ctx, endpoint, l.node.Name, hostOf(l.kubelet.Address()), l.cluster.PodsOn(l.node.Name))
	}
	return l.kubelet.Read(ctx, endpoint)
}

// accept records an answer, however late it is, and publishes its values.
func (l *loop) accept(ctx context.Context, a *answer, now time.Time) {
	if took := l.progress[a.endpoint].ConnectTook(); took > 0 && source.Of(a.endpoint).NeedsRuntime {
		l.connectLimiter.observe(took)
	}
	l.progress[a.endpoint] = nil
	if a.endpoint == source.Ping {
		l.plan.recordPing(a.failure, now)
	} else {
		l.acceptUsage(ctx, a, now)
	}
	status := l.plan.status.Of(a.endpoint)
	l.metrics.observe(a.endpoint, status)
	if !l.config.PausedLately(now) {
		l.congestion.observe(a.endpoint, status)
	}
}

func (l *loop) acceptUsage(ctx context.Context, a *answer, now time.Time) {
	pods, fromExporter := l.cluster.PodsOn(l.node.Name), source.Of(a.endpoint).StandsIn
	isProbe := fromExporter && !exporterIsNeeded(l.plan, now)
	if a.reading != nil && fromExporter {
		a.failure = l.checkMachine(a.reading, now)
	} else if a.reading != nil {
		defer l.kubelet.Recycle(a.reading)
		if source.Of(a.endpoint).ReadsCgroups {
			nameContainers(a.reading, pods)
		}
		if l.plan.addressIsShared {
			a.failure = l.identity.check(a.reading, l.node, pods)
		}
	}

	switch {
	case a.failure != nil:
		l.plan.recordFailure(a.endpoint, a.failure, now)
	case isProbe:
		l.plan.recordReading(a.endpoint, now)
		l.plan.recordProbe(a.endpoint, l.probe(a.reading, now))
	default:
		l.plan.recordReading(a.endpoint, now)
		l.plan.recordOutcome(a.endpoint, l.merge(ctx, a.reading, pods, now), now)
	}
}

// checkMachine returns a failure if an exporter's reading is another machine's or old, and otherwise notes the machine.
func (l *loop) checkMachine(reading *source.Reading, now time.Time) (failure *source.Failure) {
	vouched := l.plan.hasAnswered(l.plan.status.Primary) && !l.claims.hostIsShared(l.kubelet.Address())
	l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot {
		var machine source.Machine
		machine, failure = checkMachine(s.ExporterNote().Machine, reading, l.node, vouched, now)
		return s.WithMachine(machine)
	})
	return failure
}

// probe has storage compare an exporter's reading with the kubelet's, and reports whether that left a doubt.
func (l *loop) probe(reading *source.Reading, now time.Time) (leftDoubt bool) {
	status := l.plan.currentStatus(l.kubelet.Address())
	l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot { return s.WithStatus(status).WithProbe(reading, now) })
	return l.slot.Load().ProbeLeftDoubt(reading.Endpoint)
}

// merge replaces the node's snapshot with one that has the reading's values.
func (l *loop) merge(ctx context.Context, reading *source.Reading, pods []*cluster.Pod, now time.Time) (outcome storage.Outcome) {
	status := l.plan.currentStatus(l.kubelet.Address())
	l.slot.Update(func(previous *storage.Snapshot) (next *storage.Snapshot) {
		next, outcome = previous.Merge(reading, status, pods, now)
		if logger := klog.FromContext(ctx).V(2); logger.Enabled() {
			next.LogMerge(logger, previous, reading.Endpoint)
		}
		return next
	})
	return outcome
}
