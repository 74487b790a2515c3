package nodecondition

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// These are the timings of Kubernetes' own controllers.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
	// writeTimeout is the least time for which no other replica can take a Lease that was renewed in time.
	writeTimeout = leaseDuration - renewDeadline
	// leaderlessAfter leaves time for one leader to take over from another.
	leaderlessAfter = 2 * leaseDuration
)

// Lease chooses the one replica that writes the condition.
type Lease struct {
	client coordinationclient.LeaseInterface
	name   string
	lock   *resourcelock.LeaseLock
	// term is the context of the last time that this process led. It ends when the Lease is lost.
	term atomic.Pointer[context.Context]
	seen atomic.Pointer[sighting]
}

// sighting is what the last look at the Lease found.
type sighting struct {
	// renewTime is as the Lease states it. renewed is when that was last seen to move, on our clock.
	renewTime *metav1.MicroTime
	renewed   time.Time
	recent    ledger
	err       error
}

// NewLease does no I/O.
func NewLease(client coordinationclient.LeasesGetter, namespace, name string) *Lease {
	host, _ := os.Hostname() // only a help to readers, since the random part is what tells processes apart
	l := &Lease{client: client.Leases(namespace), name: name, lock: &resourcelock.LeaseLock{
		Client: client, LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}}
	l.seen.Store(&sighting{renewed: time.Now()})
	return l
}

// run competes for the Lease until ctx ends, and then gives it up. The election creates a Lease that does not exist.
func (l *Lease) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: l.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { l.term.Store(&term) }, OnStoppedLeading: func() {}},
		})
	}, retryPeriod)

	// client-go's ReleaseOnCancel goes by what it last saw. So a leader that wakes from a pause would release its successor's Lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if lease, err := l.confirm(ctx); err == nil {
		lease.Spec.HolderIdentity = new("")
		_, _ = l.client.Update(ctx, lease, metav1.UpdateOptions{}) // if this fails, the Lease runs out by itself
	}
}

// seemsHeld reports whether this process takes itself for the leader. After a pause, it does so wrongly for a while.
func (l *Lease) seemsHeld() bool {
	term := l.term.Load()
	return term != nil && (*term).Err() == nil
}

// look reads the Lease, so that every replica can say what keeps the condition from a node.
func (l *Lease) look(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	seen := *l.seen.Load()
	lease, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
	if seen.err = err; err == nil {
		seen.recent, _ = ledgerOf(lease) // reserve has the last word, and logs a ledger that is damaged
		if !lease.Spec.RenewTime.Equal(seen.renewTime) {
			seen.renewTime, seen.renewed = lease.Spec.RenewTime, time.Now()
		}
	}
	l.seen.Store(&seen)
}

// whyLeaderless returns "" if some replica has lately been seen to lead.
func (l *Lease) whyLeaderless() string {
	switch seen, lease := l.seen.Load(), "the Lease "+l.lock.Describe(); {
	case time.Since(seen.renewed) < leaderlessAfter:
		return ""
	case seen.err == nil:
		return "No replica renews " + lease + ". Grant holdfast update on it, or wait five minutes if holdfast clear-node-condition has taken it."
	case apierrors.IsNotFound(seen.err):
		return "holdfast cannot create " + lease + ". Create it, or grant holdfast create on leases."
	default:
		return "holdfast cannot read " + lease + ": " + holdfast.Printable(seen.err.Error())
	}
}

var errNotLeader = errors.New("this replica is not the leader")

// confirm returns the Lease if kube-apiserver shows that this process has renewed it in time.
func (l *Lease) confirm(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := l.client.Get(ctx, l.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	if record.HolderIdentity != l.lock.Identity() || time.Since(record.RenewTime.Time) >= renewDeadline {
		return nil, errNotLeader
	}
	return lease, nil
}
