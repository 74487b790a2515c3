package scraper

import (
	"context"
	"runtime"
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
	ctx     context.Context
	stop    context.CancelFunc
	// settled is set once the node has answered in full or has failed. It then stays set.
	settled atomic.Bool

	requests sync.WaitGroup
	// stepping is held for a step, and guards what follows.
	stepping  sync.Mutex
	slot      *storage.Slot
	plan      *plan
	answering answeringNode
	timer     *time.Timer
	// endTurn is set while the loop has its turn at the connectLimiter.
	endTurn func()
	// progress has that of each request in flight.
	progress [source.Count]*transport.Progress
}

// answer is how one request ended: with a reading or a failure.
type answer struct {
	id      source.ID
	reading *source.Reading
	failure *source.Failure
}

// newLoop returns a loop that asks nothing until it is started, and lasts until ctx ends or it is stopped.
func (s *Scraper) newLoop(ctx context.Context, node *cluster.Node) *loop {
	l := &loop{Scraper: s, node: node, kubelet: s.config.Connect(node), plan: newPlan(node, s.policy, s.config.Parallel, s.phase(node.Name))}
	if s.config.Exporters != nil {
		l.plan.addExporter(s.config.Exporters.Has)
	}
	l.ctx, l.stop = context.WithCancel(ctx)
	l.timer = time.AfterFunc(time.Hour, l.wake)
	l.timer.Stop() // the first step sets it
	s.running.Add(1)
	context.AfterFunc(l.ctx, l.end)
	return l
}

// start has the loop make first contact in its turn.
func (l *loop) start() {
	l.stepping.Lock()
	defer l.stepping.Unlock()
	l.slot = l.store.Open(l.node)
	l.stepInTurn()
}

// wake is for the timer. After a pause all timers fire at once, and all connections have closed, just as at the start.
func (l *loop) wake() {
	if l.config.PausedLately(time.Now()) {
		l.stepInTurn()
	} else {
		l.step(nil)
	}
}

// stepInTurn takes a step in its turn at the connectLimiter. That lasts while it has requests in flight.
func (l *loop) stepInTurn() {
	acquire := l.connectLimiter.acquire
	if l.node.Windows {
		acquire = l.connectLimiter.acquireUrgently // its pods need a second sample, and that wait can overlap the others' turns
	}
	acquire(func(release func()) {
		l.stepping.Lock()
		l.endTurn = release
		l.stepping.Unlock()
		l.step(nil)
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
func (l *loop) step(ended *answer) {
	l.stepping.Lock()
	defer l.stepping.Unlock()
	if l.ctx.Err() != nil {
		return // the loop has been stopped, so an answer now only reports the cancellation
	}

	now := time.Now()
	l.plan.setShared(l.addressUsers.isShared(l.node, l.kubelet.Address()))
	if ended != nil {
		l.accept(ended, now)
	} else if l.plan.round.hasCompleteAnswer() && l.connectLimiter.hasQueue() {
		l.plan.schedule.putOff() // a node that has its values would take the CPU from those that have none yet
	}
	for id, progress := range l.progress {
		if progress != nil {
			l.plan.status.Endpoints[id].Stage = progress.Stage()
		}
	}
	answeredOrFailed := l.plan.isSettled() // asked before a new round forgets this one's results
	l.plan.beginRoundIfDue(now)
	for _, r := range l.plan.due(now) {
		if !r.rateLimited || l.congestion.takeTurn(r.id, now) {
			l.send(r.id, now)
		}
	}

	if l.endTurn != nil && !slices.Contains(l.plan.round.results[:], waiting) {
		l.endTurn()
		l.endTurn = nil
	}

	status := l.forSnapshot(l.plan.status)
	if l.slot.Load().Status != status { // a merge has often published it already
		l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot { return s.WithStatus(status) })
	}
	if answeredOrFailed {
		l.settled.Store(true)
	}
	l.timer.Reset(l.plan.nextDeadline(now).Sub(now))
}

// send starts a request. Its end is the loop's next step.
func (l *loop) send(id source.ID, now time.Time) {
	l.plan.requestStarted(id, now)
	progress, limit := &transport.Progress{}, l.config.GiveUpAfter
	l.progress[id] = progress
	if id == source.Ping {
		limit = l.policy.RequestTimeout // only a prompt answer is evidence
	}
	l.requests.Go(func() {
		growStack()
		ctx, cancel := context.WithTimeout(transport.WithProgress(l.ctx, progress), limit)
		defer cancel()
		reading, failure := l.kubelet.Read(ctx, id)
		l.step(&answer{id, reading, failure})
	})
}

// growStack gives a new goroutine the stack that a request needs while there is still nothing on it to move.
// Growing it in steps, deep in TLS and in Merge, takes 3% of the CPU for scraping.
//
//go:noinline
func growStack() { runtime.KeepAlive(new([20 << 10]byte)) }

// accept notes an answer, however late it is, and publishes its values.
func (l *loop) accept(a *answer, now time.Time) {
	if took := l.progress[a.id].ConnectTook(); took > 0 && source.Of(a.id).NeedsRuntime {
		l.connectLimiter.observe(took)
	}
	l.progress[a.id] = nil

	var outcome storage.Outcome
	if a.reading != nil && source.Of(a.id).GivesUsage() {
		defer l.kubelet.Recycle(a.reading)
		pods := l.cluster.PodsOn(l.node.Name)
		nameContainers(a.reading, pods)
		if a.failure = l.check(a.reading, pods, now); a.failure == nil {
			outcome = l.publish(a.reading, pods, now)
		}
	}
	l.plan.requestEnded(a.id, a.failure, outcome, now)

	status := l.plan.status.Of(a.id)
	l.metrics.observe(a.id, status)
	if !l.config.PausedLately(now) {
		l.congestion.observe(a.id, status)
	}
}

// check returns a failure if the reading is another machine's, or of no use. It notes which machine an exporter is on.
func (l *loop) check(reading *source.Reading, pods []*cluster.Pod, now time.Time) (failure *source.Failure) {
	from := source.Of(reading.Endpoint)
	switch {
	case !from.StandsIn && l.plan.addressIsShared:
		return l.answering.check(reading, l.node, pods)
	case !from.StandsIn:
		return nil
	case !from.GivesNode && reading.Trouble != nil:
		if failure = checkCoverage(reading, pods); failure != nil {
			return failure
		}
	}
	kubeletConfirms := l.plan.hasAnswered(l.plan.status.Primary) && !l.addressUsers.hostIsShared(l.kubelet.Address())
	l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot {
		var machine source.Machine
		machine, failure = checkMachine(s.ExporterNote().Machine, reading, l.node, kubeletConfirms, now)
		return s.WithMachine(machine)
	})
	return failure
}

// publish replaces the node's snapshot with one that has the reading's values or, for a probe, its comparison with the kubelet's.
func (l *loop) publish(reading *source.Reading, pods []*cluster.Pod, now time.Time) (outcome storage.Outcome) {
	id := reading.Endpoint
	status := l.forSnapshot(l.plan.statusAfter(id, nil, now))
	l.slot.Update(func(previous *storage.Snapshot) (next *storage.Snapshot) {
		if l.plan.isProbe(id, now) {
			next = previous.WithStatus(status).WithProbe(reading, now)
			outcome.Incomplete = next.ProbeLeftDoubt(id)
			return next
		}
		next, outcome = previous.Merge(reading, status, pods, now)
		if logger := klog.FromContext(l.ctx).V(2); logger.Enabled() {
			next.LogMerge(logger, previous, id)
		}
		return next
	})
	return outcome
}

// forSnapshot adds to a status what the plan does not keep in it.
func (l *loop) forSnapshot(status source.Status) source.Status {
	status.Address, status.NextRound = l.kubelet.Address(), l.plan.schedule.next
	return status
}
