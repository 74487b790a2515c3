package scraper

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// loop carries out one node's plan. It shares nothing with other loops that it
// holds while waiting, so no node can delay another's round.
//
// It has no goroutine of its own, whose stack would be a tenth of a node's
// memory. It takes a step whenever its timer fires or one of its requests ends.
type loop struct {
	*Scraper
	node    *sample.Node
	kubelet Kubelet
	stop    context.CancelFunc
	settled atomic.Bool

	requests sync.WaitGroup
	// stepping is held for a step, and guards what follows.
	stepping sync.Mutex
	slot     *storage.Slot
	plan     *plan
	timer    *time.Timer
}

// answer is how one request ended: with a reading or a failure.
type answer struct {
	endpoint sample.Endpoint
	reading  *sample.Reading
	failure  *sample.Failure
}

// start has the loop make first contact after delay, and run until ctx ends or it is stopped.
func (l *loop) start(ctx context.Context, delay time.Duration) {
	l.stepping.Lock()
	defer l.stepping.Unlock()

	ctx, l.stop = context.WithCancel(ctx)
	l.kubelet = l.config.Connect(l.node)
	l.plan = newPlan(l.node, l.policy, l.config.Parallel, l.phase(l.node.Name), l.congestion.allowFallback)
	l.timer = time.AfterFunc(delay, func() { l.step(ctx, nil) })
	l.running.Add(1)
	context.AfterFunc(ctx, l.end)
}

// end runs once the loop's context has ended, after which no step does anything.
func (l *loop) end() {
	defer l.running.Done()
	l.stepping.Lock()
	l.timer.Stop()
	l.slot = nil // the runtime may keep a stopped timer, and so the loop, until its time
	l.stepping.Unlock()
	l.requests.Wait()
	l.kubelet.Close()
}

// step takes in the answer, if there is one, sends the requests that are due, and sets the timer.
func (l *loop) step(ctx context.Context, ended *answer) {
	l.stepping.Lock()
	defer l.stepping.Unlock()
	if ctx.Err() != nil {
		return // an answer now is only the cancellation
	}

	now := time.Now()
	if ended != nil {
		l.accept(ended, now)
	}
	for _, endpoint := range l.plan.due(now) {
		l.requests.Go(func() {
			a := l.ask(ctx, endpoint)
			l.step(ctx, &a)
		})
	}
	l.plan.status.Address = l.kubelet.Address()
	l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot { return s.WithStatus(l.plan.status) })
	l.settled.Store(l.plan.settled)
	l.timer.Reset(l.plan.nextWake(now).Sub(now))
}

func (l *loop) ask(ctx context.Context, endpoint sample.Endpoint) answer {
	ctx, cancel := context.WithTimeout(ctx, l.config.GiveUpAfter)
	defer cancel()
	reading, failure := l.kubelet.Read(ctx, endpoint)
	return answer{endpoint, reading, failure}
}

// accept records an answer, however late, and publishes its values.
func (l *loop) accept(a *answer, now time.Time) {
	p := l.plan
	p.ended(a.endpoint, a.failure, now)
	status := &p.status.Endpoints[a.endpoint]
	l.metrics.observe(a.endpoint, status)
	if a.reading == nil {
		return
	}
	defer l.kubelet.Recycle(a.reading)
	if a.endpoint != sample.Cadvisor { // which is slow by nature
		l.congestion.observe(now.Sub(status.Asked), now)
	}
	pods := l.cluster.PodsOn(l.node.Name)
	l.slot.Update(func(previous *storage.Snapshot) *storage.Snapshot {
		next, outcome := previous.Merge(a.reading, p.status, pods, now)
		p.merged(a.endpoint, outcome, now)
		return next
	})
}
