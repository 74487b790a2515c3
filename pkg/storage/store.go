// Package storage turns kubelet readings into the values that are served, and
// keeps the last good ones. It does no I/O and reads no clock.
//
// Snapshot.Merge takes each container's sample through five steps. The first three
// return a verdict, and pkg/storage/verdict lists them all.
//
//	identify  Whose sample is it?                    identify.go
//	validate  Is it a measurement at all?            validate.go
//	classify  How does it follow from the baseline?  pkg/storage/rate
//	apply     Change the baseline accordingly.       pkg/storage/rate
//	assemble  Is the pod whole?                      assemble.go
//
// pod.go and node.go run the steps. track.go chooses between the kubelet's value and an exporter's.
// docs/glossary.md defines the terms.
package storage

import (
	"sync"
	"sync/atomic"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Store holds the current snapshot of every node. It is safe for concurrent use.
type Store struct {
	policy Policy

	mu    sync.RWMutex
	slots map[string]*Slot
	// restored snapshots wait here until their node is opened.
	restored map[string]*Snapshot
}

// Slot is where a node's snapshots are published. A slot that has
// been replaced or removed can still be written, to no effect.
type Slot struct {
	writing sync.Mutex
	current atomic.Pointer[Snapshot]
}

// Load returns the current snapshot. It never waits.
func (s *Slot) Load() *Snapshot { return s.current.Load() }

// Update replaces the snapshot with what change makes of it.
func (s *Slot) Update(change func(*Snapshot) *Snapshot) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.current.Store(change(s.Load()))
}

// NewStore returns an empty store.
func NewStore(policy Policy) *Store {
	return &Store{policy: policy, slots: map[string]*Slot{}, restored: map[string]*Snapshot{}}
}

// Policy returns the timings by which the store's values age.
func (s *Store) Policy() Policy { return s.policy }

// Open gives the node a new slot. Values carry over from the old one, unless
// the node has since been re-created or rebooted.
func (s *Store) Open(node *cluster.Node) *Slot {
	s.mu.Lock()
	defer s.mu.Unlock()

	previous := s.restored[node.Name]
	delete(s.restored, node.Name)
	if old := s.slots[node.Name]; old != nil {
		previous = old.Load()
	}
	first := &Snapshot{Node: node}
	if previous != nil && previous.Node.UID == node.UID {
		first.WasInTrouble = previous.WasInTrouble
	}
	if previous != nil && previous.Node.SameBoot(node.UID, node.BootID) {
		*first = *previous
		first.Node, first.Status = node, source.Status{}
	}
	first.policy = &s.policy

	slot := &Slot{}
	slot.current.Store(first)
	s.slots[node.Name] = slot
	return slot
}

// Remove forgets a node's values.
func (s *Store) Remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.slots, name)
}

// Get returns a node's snapshot, or nil.
func (s *Store) Get(name string) *Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()

	if slot := s.slots[name]; slot != nil {
		return slot.Load()
	}
	return nil
}

// All returns every node's snapshot, in no particular order.
func (s *Store) All() []*Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()

	all := make([]*Snapshot, 0, len(s.slots))
	for _, slot := range s.slots {
		all = append(all, slot.Load())
	}
	return all
}
