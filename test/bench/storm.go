package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

const (
	stormClients = 20
	// stormTime lets every hung node go stale, and stay so for two rounds.
	stormTime = 4 * resolution
	// These are the shortest times between two replaced pods, and two looks at the nodes.
	churnPeriod, watchPeriod = 100 * time.Millisecond, 500 * time.Millisecond
	// stormMemoryLimit is a multiple of the calm peak.
	stormMemoryLimit = 2
)

// storm is the record of one storm.
type storm struct {
	calmPeak, peak float64 // bytes
	used           usage
	hung           int
	cadvisorCalls  int

	mu        sync.Mutex
	listWalls []float64 // seconds
	replaced  int       // pods
	looks     int       // at the list of nodes
	failures  []error
	// lapsed are the healthy nodes that were ever stale or absent, and held the hung ones ever marked stale.
	lapsed, held sets.Set[string]
}

// runStorm hangs a fifth of the nodes, while pods churn and clients list them all.
func (t *trial) runStorm(ctx context.Context) (_ *storm, err error) {
	s := &storm{calmPeak: t.figures.peakMemory, lapsed: sets.New[string](), held: sets.New[string]()}
	for n, kubelet := range t.kubelets {
		if hangs(n) {
			kubelet.SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Hung})
			s.hung++
		}
	}
	t.progress("storm, for %s", stormTime)
	if err := t.profiled(ctx, "storm", stormTime, func() (err error) {
		s.used, err = usageDuring(t.pid, func() error { return t.rage(ctx, s) })
		return err
	}); err != nil {
		return nil, err
	}
	for _, kubelet := range t.kubelets {
		s.cadvisorCalls += kubelet.Counts().Requests[kubeletsim.Cadvisor]
	}
	s.peak, err = memory(t.pid, peakResident)
	return s, err
}

// rage runs the storm's clients. Requests that are under way at its end may finish.
func (t *trial) rage(ctx context.Context, s *storm) error {
	end := time.Now().Add(stormTime)
	var clients sync.WaitGroup
	every := func(period time.Duration, do request) {
		clients.Go(func() {
			for n := 0; time.Now().Before(end) && ctx.Err() == nil; n++ {
				next := time.Now().Add(period)
				if err := do(ctx, n); err != nil {
					s.record(func() { s.failures = append(s.failures, err) })
					next = next.Add(time.Second) // A dead server is not asked in a tight loop.
				}
				_ = sleep(ctx, time.Until(next)) // The loop's condition sees an interrupt.
			}
		})
	}
	for i := range stormClients {
		f := []format{protobufFormat, jsonFormat}[i%2]
		every(0, func(ctx context.Context, _ int) error {
			began := time.Now()
			// Unpacking twenty streams would take the cores from the server.
			if _, err := t.kubectl.weigh(ctx, podsPath, f); err != nil {
				return err
			}
			s.record(func() { s.listWalls = append(s.listWalls, time.Since(began).Seconds()) })
			return nil
		})
	}
	every(churnPeriod, func(ctx context.Context, n int) error {
		i := scatter(n, t.pods())
		if hangs(t.nodeOf(i)) {
			return nil // A hung runtime starts no pod.
		}
		if err := t.replacePod(ctx, i, n/t.pods()); err != nil {
			return fmt.Errorf("replacing a pod: %w", err)
		}
		s.record(func() { s.replaced++ })
		return nil
	})
	every(watchPeriod, func(ctx context.Context, _ int) error {
		var list metrics.NodeMetricsList
		if err := t.kubectl.decode(ctx, nodesPath, protobufFormat, &list); err != nil {
			return err
		}
		s.record(func() { s.look(t.nodes, list.Items) })
		return nil
	})
	clients.Wait()
	return context.Cause(ctx)
}

// replacePod deletes pod i, which has been replaced so many times before, and starts its successor.
func (c *cluster) replacePod(ctx context.Context, i, replacements int) error {
	kubelet, old, next := c.kubelets[c.nodeOf(i)], c.pod(i, replacements), c.pod(i, replacements+1)
	if err := kubelet.DeletePod(ctx, old.Namespace, old.Name); err != nil {
		return err
	}
	kubelet.RemovePod(old.Namespace, old.Name)

	kubelet.AddPod(next)
	pods := c.bed.Client.CoreV1().Pods(next.Namespace)
	pod, err := pods.Create(ctx, c.captures.fullPod(kubelet.Pod(next.Namespace, next.Name)), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	kubelet.SetPodUID(next.Namespace, next.Name, pod.UID)
	pod.Status = c.captures.fullPod(kubelet.Pod(next.Namespace, next.Name)).Status
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (s *storm) record(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// look takes in one list of a cluster of so many nodes.
func (s *storm) look(nodes int, list []metrics.NodeMetrics) {
	s.looks++
	marked := make(map[string]bool, len(list))
	for _, node := range list {
		marked[node.Name] = metav1.HasAnnotation(node.ObjectMeta, holdfast.AnnotationStale)
	}
	for n := range nodes {
		name := nodeName(n)
		switch stale, served := marked[name]; {
		case !hangs(n) && (stale || !served):
			s.lapsed.Insert(name)
		case stale:
			s.held.Insert(name)
		}
	}
}

// verdict returns an error unless holdfast weathered the storm.
func (s *storm) verdict() error {
	var errs []error
	if len(s.lapsed) > 0 {
		errs = append(errs, fmt.Errorf("%d healthy nodes were stale or absent, %s among them", len(s.lapsed), sets.List(s.lapsed)[0]))
	}
	if len(s.failures) > 0 {
		errs = append(errs, fmt.Errorf("%d requests failed, the first with: %w", len(s.failures), s.failures[0]))
	}
	if s.peak >= stormMemoryLimit*s.calmPeak {
		errs = append(errs, fmt.Errorf("peak memory was %.2f times the calm peak", s.peak/s.calmPeak))
	}
	return errors.Join(errs...)
}

func (s *storm) print(w io.Writer) error {
	lists := "none"
	if len(s.listWalls) > 0 {
		lists = fmt.Sprintf("%d, median %s", len(s.listWalls), milliseconds(median(s.listWalls)))
	}
	return printTable(w, [][]string{
		{"storm", "holdfast"},
		{"hung nodes", fmt.Sprintf("%d, of which %d were marked stale", s.hung, len(s.held))},
		{"cAdvisor requests", fmt.Sprint(s.cadvisorCalls)},
		{"pods replaced", fmt.Sprint(s.replaced)},
		{fmt.Sprintf("lists of all pods, by %d clients", stormClients), lists},
		{"CPU", millicores(s.used.cores())},
		{"healthy nodes stale or absent", fmt.Sprintf("%d, in %d looks", len(s.lapsed), s.looks)},
		{"failed requests", fmt.Sprint(len(s.failures))},
		{"peak memory", fmt.Sprintf("%s, %.2f × the calm peak (under %d ×)", mebibytes(s.peak), s.peak/s.calmPeak, stormMemoryLimit)},
	})
}
