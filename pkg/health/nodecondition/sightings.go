package nodecondition

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// sightings is a client for the Lease that remembers its answers. The election asks every few seconds in each replica.
type sightings struct {
	coordinationclient.LeaseInterface

	mu   sync.Mutex
	last sighting
}

// sighting is what is known of the Lease.
type sighting struct {
	lease coordinationv1.Lease
	// renewed is when it was last seen to be renewed, on our clock. err is the last failure since then.
	renewed time.Time
	err     error
}

func (s *sightings) Leases(string) coordinationclient.LeaseInterface { return s }

func (s *sightings) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	return s.record(s.LeaseInterface.Get(ctx, name, options))
}

func (s *sightings) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return s.record(s.LeaseInterface.Create(ctx, lease, options))
}

func (s *sightings) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return s.record(s.LeaseInterface.Update(ctx, lease, options))
}

func (s *sightings) record(lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil && lease.Spec.RenewTime.Equal(s.last.lease.Spec.RenewTime):
		s.last.lease = *lease.DeepCopy()
	case err == nil:
		s.last = sighting{lease: *lease.DeepCopy(), renewed: time.Now()}
	case !apierrors.IsConflict(err): // that is only a race with another writer
		s.last.err = err
	}
	return lease, err
}

func (s *sightings) latest() sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}
