package nodecondition

import (
	"context"
	"crypto/rand"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

// These are the timings of Kubernetes' own controllers.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// Lease chooses the one replica that writes the condition.
type Lease struct {
	lock *resourcelock.LeaseLock
	// term is the context of the last time that this process led. It ends when the Lease is lost.
	term atomic.Pointer[context.Context]
}

// NewLease does no I/O.
func NewLease(client coordinationclient.LeasesGetter, namespace, name string) *Lease {
	host, _ := os.Hostname() // only a help to readers, since the random part is what tells processes apart
	return &Lease{lock: &resourcelock.LeaseLock{
		Client: client, LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
	}}
}

// Run competes for the Lease until ctx ends, and then gives it up.
func (l *Lease) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: l.lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { l.term.Store(&term) }, OnStoppedLeading: func() {}},
		})
	}, retryPeriod)
}

// IsHeld reports whether this process is the leader.
func (l *Lease) IsHeld() bool {
	term := l.term.Load()
	return term != nil && (*term).Err() == nil
}

// Seize keeps every replica from writing for five minutes. It returns once the leader must have noticed.
func (l *Lease) Seize(ctx context.Context) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if _, _, err := l.lock.Get(ctx); err != nil {
			return err
		}
		return l.lock.Update(ctx, resourcelock.LeaderElectionRecord{
			HolderIdentity: l.lock.Identity(), LeaseDurationSeconds: 300, AcquireTime: metav1.Now(), RenewTime: metav1.Now(),
		})
	})
	if err != nil {
		return err
	}
	select {
	case <-time.After(leaseDuration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
