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
// holds while waiting, so no node can delay another.
type loop struct {
	*Scraper
	node    *sample.Node
	slot    *storage.Slot
	stop    context.CancelFunc
	settled atomic.Bool
}

// answer is how one request ended: with a reading or a failure.
type answer struct {
	endpoint sample.Endpoint
	reading  *sample.Reading
	failure  *sample.Failure
}

func (l *loop) run(ctx context.Context, delay time.Duration) {
	kubelet := l.config.Connect(l.node)
	defer kubelet.Close()
	var requests sync.WaitGroup
	defer requests.Wait()

	p := newPlan(l.node, l.policy, l.config.Parallel, l.phase(l.node.Name))
	// There is one request in flight per endpoint at most, so no sender ever blocks.
	answers := make(chan answer, sample.EndpointCount)
	timer := time.NewTimer(delay)
	defer timer.Stop()

	for {
		var ended *answer
		select {
		case <-ctx.Done():
		case <-timer.C:
		case a := <-answers:
			ended = &a
		}
		if ctx.Err() != nil {
			return // an answer now is only the cancellation
		}

		now := time.Now()
		if ended != nil {
			l.accept(ended, p, now)
			if ended.reading != nil {
				kubelet.Recycle(ended.reading)
			}
		}
		for _, endpoint := range p.due(now) {
			requests.Go(func() { answers <- l.ask(ctx, kubelet, endpoint) })
		}
		p.status.Address = kubelet.Address()
		l.slot.Update(func(s *storage.Snapshot) *storage.Snapshot { return s.WithStatus(p.status) })
		l.settled.Store(p.settled)
		timer.Reset(p.nextWake(now).Sub(now))
	}
}

func (l *loop) ask(ctx context.Context, kubelet Kubelet, endpoint sample.Endpoint) answer {
	ctx, cancel := context.WithTimeout(ctx, l.config.GiveUpAfter)
	defer cancel()
	reading, failure := kubelet.Read(ctx, endpoint)
	return answer{endpoint, reading, failure}
}

// accept records an answer, however late, and publishes its values.
func (l *loop) accept(a *answer, p *plan, now time.Time) {
	p.ended(a.endpoint, a.failure, now)
	l.metrics.observe(a.endpoint, &p.status.Endpoints[a.endpoint])
	if a.reading == nil {
		return
	}
	pods := l.cluster.PodsOn(l.node.Name)
	l.slot.Update(func(previous *storage.Snapshot) *storage.Snapshot {
		next, outcome := previous.Merge(a.reading, p.status, pods, now)
		p.merged(a.endpoint, outcome, now)
		return next
	})
}
