package kubeletsim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Kubelet is one simulated node. It is safe for concurrent use. Methods that
// name a pod or a container panic if there is none: that is a mistake in the test.
type Kubelet struct {
	spec   Node // immutable, and without its Pods
	closed chan struct{}
	close  sync.Once

	mu      sync.Mutex
	machine meter
	boots   int
	booted  time.Time
	pods    []*pod
	added   int // pods ever added, which makes their UIDs differ

	faults     Faults
	faultsSet  time.Time
	faultsSeen [endpointCount]int // requests since faultsSet
	frozen     *Stats
	// faultsChanged is closed and replaced to wake the calls that wait for the runtime.
	faultsChanged chan struct{}

	counts Counts
}

// Counts is the traffic that a Kubelet has seen.
type Counts struct {
	// Requests is indexed by Endpoint. Pings are the requests for Probes, and Strays those for any other path.
	Requests      [Probes]int
	Pings, Strays int
	// Waiting is the number of calls in the runtime now, and PeakWaiting the most ever.
	Waiting, PeakWaiting int
}

type pod struct {
	spec       Pod // without its Containers
	started    time.Time
	containers []container
}

type container struct {
	spec     Container
	meter    meter
	finished time.Time
	restarts int32
}

// New returns the kubelet of a machine that has been up for an hour.
func New(node Node) *Kubelet {
	node.setDefaults()
	now := time.Now()
	node.UID = cmp.Or(node.UID, derivedUID(node.Name, now.String()))
	pods := node.Pods
	node.Pods = nil

	k := &Kubelet{spec: node, closed: make(chan struct{}), faultsChanged: make(chan struct{})}
	k.faults.ClockOffset = node.Faults.ClockOffset
	k.boot(node.Load, now.Add(-uptime))
	for _, pod := range pods {
		pod.Age = cmp.Or(pod.Age, uptime)
		k.AddPod(pod)
	}
	k.SetFaults(node.Faults)
	return k
}

// Name returns the node's name.
func (k *Kubelet) Name() string { return k.spec.Name }

// Close ends every request that is waiting, and any that would wait later.
func (k *Kubelet) Close() { k.close.Do(func() { close(k.closed) }) }

// Counts returns the traffic so far.
func (k *Kubelet) Counts() Counts {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.counts
}

// SetFaults replaces the faults in force, and restarts their schedules.
func (k *Kubelet) SetFaults(faults Faults) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if faults.Frozen || faults.ClockOffset != k.faults.ClockOffset {
		// Reading takes the samples that fell due on the old clock.
		k.frozen = k.read(now)
	}
	if !faults.Frozen {
		k.frozen = nil
	}
	k.faults, k.faultsSet, k.faultsSeen = faults, now, [endpointCount]int{}
	close(k.faultsChanged)
	k.faultsChanged = make(chan struct{})
}

// Heal ends all faults.
func (k *Kubelet) Heal() { k.SetFaults(Faults{}) }

// SetNodeLoad changes the whole machine's load.
func (k *Kubelet) SetNodeLoad(load Load) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.machine.setLoad(load, time.Now(), k.faults.ClockOffset)
}

// Reboot gives the node a new boot ID and counter, restarts its running containers, and ends a freeze of its samples.
func (k *Kubelet) Reboot() {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	k.boot(k.machine.load, now)
	k.frozen, k.faults.Frozen = nil, false
	for _, p := range k.pods {
		for i := range p.containers {
			if c := &p.containers[i]; c.spec.State == Running {
				k.restart(p, c, now)
			}
		}
	}
}

// AddPod starts a pod, in place of any with the same name.
func (k *Kubelet) AddPod(spec Pod) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.added++
	spec.Namespace = cmp.Or(spec.Namespace, "default")
	if spec.UID == "" {
		spec.UID = derivedUID(string(k.spec.UID), fmt.Sprint(k.added))
	}
	started := time.Now().Add(-spec.Age)
	p := &pod{spec: spec, started: started.Add(k.faults.ClockOffset), containers: make([]container, len(spec.Containers))}
	p.spec.Containers = nil
	for i, c := range spec.Containers {
		p.containers[i] = container{spec: c, meter: k.containerMeter(p, c, started), finished: p.started}
	}
	k.remove(spec.Namespace, spec.Name)
	k.pods = append(k.pods, p)
}

// SetPodUID gives a pod the UID that an API server chose for it.
func (k *Kubelet) SetPodUID(namespace, name string, uid types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pod(namespace, name).spec.UID = uid
}

// RemovePod makes the kubelet forget a pod, if it knows it.
func (k *Kubelet) RemovePod(namespace, name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.remove(namespace, name)
}

// SetLoad changes a container's load.
func (k *Kubelet) SetLoad(namespace, pod, container string, load Load) {
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.pod(namespace, pod).container(container)
	c.spec.Load = load
	c.meter.setLoad(load, time.Now(), k.faults.ClockOffset)
}

// SetState stops a container or, given Running, starts a new instance of it with a new counter.
func (k *Kubelet) SetState(namespace, pod, container string, state State) {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := k.pod(namespace, pod)
	c := p.container(container)
	now := time.Now()
	if state == Running {
		k.restart(p, c, now)
	}
	c.spec.State, c.finished = state, now.Add(k.faults.ClockOffset)
}

// Restart replaces a container with a new instance.
func (k *Kubelet) Restart(namespace, pod, container string) {
	k.SetState(namespace, pod, container, Running)
}

func (k *Kubelet) boot(load Load, at time.Time) {
	period := k.spec.Refresh
	if !k.spec.Windows {
		period = k.jitteredRefresh("")
	}
	k.machine = newMeter(load, at, period, k.faults.ClockOffset)
	k.boots, k.booted = k.boots+1, at
}

func (k *Kubelet) restart(p *pod, c *container, now time.Time) {
	c.meter = k.containerMeter(p, c.spec, now)
	c.restarts++
}

func (k *Kubelet) containerMeter(p *pod, c Container, started time.Time) meter {
	var period time.Duration // Windows asks the runtime on every request.
	if !k.spec.Windows {
		period = k.jitteredRefresh(p.spec.Name + c.Name)
	}
	return newMeter(c.Load, started, period, k.faults.ClockOffset)
}

// jitteredRefresh depends on names alone, so that a test runs the same way every time.
func (k *Kubelet) jitteredRefresh(cgroup string) time.Duration {
	permille := time.Duration(crc32.ChecksumIEEE([]byte(k.spec.Name+cgroup)) % 1000)
	return k.spec.Refresh + k.spec.Refresh*permille/1000
}

func (k *Kubelet) remove(namespace, name string) {
	k.pods = slices.DeleteFunc(k.pods, func(p *pod) bool { return p.is(namespace, name) })
}

func (k *Kubelet) pod(namespace, name string) *pod {
	for _, p := range k.pods {
		if p.is(namespace, name) {
			return p
		}
	}
	panic(fmt.Sprintf("kubeletsim: node %s has no pod %s/%s", k.spec.Name, namespace, name))
}

func (p *pod) is(namespace, name string) bool {
	return p.spec.Name == name && p.spec.Namespace == cmp.Or(namespace, "default")
}

func (p *pod) container(name string) *container {
	for i := range p.containers {
		if p.containers[i].spec.Name == name {
			return &p.containers[i]
		}
	}
	panic(fmt.Sprintf("kubeletsim: pod %s has no container %s", p.spec.Name, name))
}

// kubeletUID is the UID that the kubelet knows: for a static pod, the hash of its manifest.
func (p *pod) kubeletUID() string {
	if p.spec.Static {
		return digest(p.spec.Namespace, p.spec.Name)[:32]
	}
	return string(p.spec.UID)
}

// digest returns 64 hexadecimal digits, which is also the form of a container ID.
func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts)))
}

func derivedUID(parts ...string) types.UID {
	d := digest(parts...)
	return types.UID(d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32])
}

func containerID(podUID, name string, start time.Time) string {
	return digest(podUID, name, fmt.Sprint(start.UnixNano()))
}
