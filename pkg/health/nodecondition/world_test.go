package nodecondition_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/health/nodecondition"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/self"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// The timings of the shipped manifests, and the shortest wait that the flag allows.
const (
	round, timeout, giveUp = 15 * time.Second, 10 * time.Second, 3 * time.Minute
	after                  = time.Minute
	rebootTakes            = 90 * time.Second
)

// world is a cluster on virtual time: machines, their Nodes, two replicas of holdfast, and a remediator.
type world struct {
	t *testing.T
	// repairAfter is how long the remediator lets a condition stand. With 0 there is no remediator.
	repairAfter time.Duration
	replicas    [2]*replica

	mu       sync.Mutex
	machines []*machine
	lease    *coordinationv1.Lease // nil while there is none
	leader   *replica
	version  int
	// writes are the patches that were made, as "node set", "node renewed" or "node removed". refusals counts the others.
	writes, events  []string
	eventTexts      []string
	refusals        int
	refusesNewLease bool
	model           model
}

// machine is the truth about one node.
type machine struct {
	node      *corev1.Node
	fault     fault
	faultEnds chan struct{}
	// refusesWrites stands for an admission policy. deselected keeps the Node out of holdfast's watch.
	refusesWrites, deselected bool
	// upAt is when the reboot that is under way ends, or zero.
	upAt time.Time
	past past
}

// condition returns holdfast's condition, or nil.
func (m *machine) condition() *corev1.NodeCondition {
	if len(m.node.Status.Conditions) == 0 {
		return nil
	}
	return &m.node.Status.Conditions[0]
}

// inWorld runs a test with a machine for each operating system given, named by its index. The model's invariants are checked throughout.
func inWorld(t *testing.T, systems []string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, lease: &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "lease"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("")}}}
		for i, system := range systems {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i), UID: types.UID(w.nextVersion()), ResourceVersion: w.nextVersion()}}
			node.Status.NodeInfo = corev1.NodeSystemInfo{OperatingSystem: system, BootID: "first"}
			w.machines = append(w.machines, &machine{node: node, fault: healthy, faultEnds: make(chan struct{})})
		}
		defer func() {
			for _, r := range w.replicas {
				r.stop()
			}
		}()
		for i := range w.replicas {
			w.replicas[i] = w.startReplica()
			synctest.Wait() // so that the first one leads
		}
		w.wait(2 * round)
		test(w)
	})
}

func (w *world) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func (w *world) machine(name string) *machine {
	i, _ := strconv.Atoi(name)
	return w.machines[i]
}

// write stores a patched Node. The world is locked.
func (w *world) write(by *replica, m *machine, patched *corev1.Node) {
	had := m.condition() != nil
	m.node, patched.ResourceVersion = patched, w.nextVersion()
	change := map[[2]bool]string{{false, true}: "set", {true, true}: "renewed", {true, false}: "removed"}[[2]bool{had, m.condition() != nil}]
	w.writes = append(w.writes, m.node.Name+" "+change)
	w.checkWrite(by, m, change)
}

// change alters machines, with the world locked.
func (w *world) change(alter func(*machine), indexes ...int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, i := range indexes {
		alter(w.machines[i])
		w.machines[i].past.changed = time.Now()
		w.machines[i].node.ResourceVersion = w.nextVersion()
	}
}

func (w *world) set(f fault, indexes ...int) {
	w.change(func(m *machine) { m.setFault(f) }, indexes...)
}

func (m *machine) setFault(f fault) {
	close(m.faultEnds)
	m.fault, m.faultEnds, m.upAt, m.past.changed = f, make(chan struct{}), time.Time{}, time.Now()
}

// wait lets time pass. Each second the remediator acts, the invariants are checked, and the replicas' watches catch up.
func (w *world) wait(d time.Duration) {
	for range d / time.Second {
		w.mu.Lock()
		w.observe()
		w.remediate()
		w.mu.Unlock()
		for _, r := range w.replicas {
			r.tick()
		}
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

// remediate reboots each machine whose condition has stood for long enough.
func (w *world) remediate() {
	now := time.Now()
	for _, m := range w.machines {
		switch c := m.condition(); {
		case !m.upAt.IsZero() && !now.Before(m.upAt):
			m.setFault(healthy)
			m.node.Status.NodeInfo.BootID, m.node.ResourceVersion = w.nextVersion(), w.nextVersion()
		case c != nil && w.repairAfter > 0 && now.Sub(c.LastTransitionTime.Time) >= w.repairAfter && m.past.repaired.Before(c.LastTransitionTime.Time):
			w.checkRepair(m)
			m.setFault(unreachable)
			m.upAt, m.past.repaired = now.Add(rebootTakes), now
		}
	}
}

// leaderIndex returns which replica has the Lease, or 0 if none has.
func (w *world) leaderIndex() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(slices.Index(w.replicas[:], w.leader), 0)
}

func (w *world) restart(i int) {
	w.replicas[i].stop()
	w.replicas[i] = w.startReplica()
}

// replica is one holdfast process: the real scraper, store and controller.
type replica struct {
	*nodecondition.Controller
	world    *world
	cluster  *cluster.Cluster
	health   *health.Tracker
	registry *prometheus.Registry
	stop     func()
	// watchLostSince goes into each heartbeat.
	watchLostSince time.Time

	// The world's lock guards what follows. resumed is nil unless the replica is paused.
	resumed              chan struct{}
	resumeAt             time.Time
	congested, watchLags bool
	// watchedVersion is the sum of the Nodes' versions when its watch last caught up.
	watchedVersion int
}

func (w *world) startReplica() *replica {
	r := &replica{world: w, cluster: cluster.New(), registry: prometheus.NewRegistry()}
	r.health = health.NewTracker(storage.NewStore(storage.Policy{Resolution: round, RequestTimeout: timeout, StaleHold: 24 * time.Hour}))
	r.tick()
	ctx, cancel := context.WithCancel(klog.NewContext(w.t.Context(), klog.Logger{}))
	scraping := scraper.New(scraper.Config{
		GiveUpAfter: giveUp, PausedLately: r.health.Self.PausedLately,
		Connect: func(node *cluster.Node) scraper.Kubelet { return kubelet{r, w.machine(node.Name)} },
	}, r.cluster, r.health.Store, r.registry)
	scraping.Start(ctx)
	r.Controller = nodecondition.New(nodecondition.Config{
		After: after, Health: r.health, Node: r.cluster.Node, Congested: r.isCongested,
		Nodes: nodeClient{r}, Lease: nodecondition.NewLease(leaseClient{replica: r}, "", "lease"), Events: r.writeEvent,
	}, r.registry)

	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		r.set(r.resume)
		running.Wait()
		scraping.Wait()
	}
	r.set(func() {})
	return r
}

// set alters the replica, with the world locked.
func (r *replica) set(alter func()) {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	alter()
	r.world.model.disturbed = time.Now()
}

// pause stops all of the replica's I/O and its heartbeat. As after SIGSTOP, it wakes still taking itself for the leader.
func (r *replica) pause(d time.Duration) {
	r.set(func() {
		r.resume()
		r.resumed, r.resumeAt = make(chan struct{}), time.Now().Add(d)
	})
}

func (r *replica) resume() {
	if r.resumed != nil {
		close(r.resumed)
		r.resumed = nil
	}
}

func (r *replica) awaitResume() {
	r.world.mu.Lock()
	resumed := r.resumed
	r.world.mu.Unlock()
	if resumed != nil {
		<-resumed
	}
}

func (r *replica) isCongested(time.Time) bool {
	r.world.mu.Lock()
	defer r.world.mu.Unlock()
	return r.congested
}

// tick is the replica's heartbeat, and its watch of Nodes.
func (r *replica) tick() {
	w := r.world
	w.mu.Lock()
	if !time.Now().Before(r.resumeAt) {
		r.resume()
	}
	paused, version := r.resumed != nil, 0
	for _, m := range w.machines {
		v, _ := strconv.Atoi(m.node.ResourceVersion)
		version += v
	}
	var nodes []*cluster.Node
	catchesUp := !paused && !r.watchLags && version != r.watchedVersion
	if catchesUp {
		r.watchedVersion = version
		for _, m := range w.machines {
			if !m.deselected {
				nodes = append(nodes, cluster.SlimNode(m.node))
			}
		}
	}
	w.mu.Unlock()

	if !paused {
		r.health.Self.Record(self.Beat{At: time.Now(), WatchLostSince: r.watchLostSince})
	}
	if catchesUp {
		r.cluster.Load(nodes, nil)
	}
}

func (w *world) String() string { return fmt.Sprintf("writes %q", w.writes) }
