package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// oneConfigMap is a ConfigMap with optimistic concurrency. The e2e tests use a real one.
type oneConfigMap struct {
	mu      sync.Mutex
	stored  corev1.ConfigMap
	updates int
	refusal error
}

func (o *oneConfigMap) Get(context.Context, string, metav1.GetOptions) (*corev1.ConfigMap, error) {
	o.mu.Lock()
	stored, refusal := o.stored.DeepCopy(), o.refusal
	o.mu.Unlock()
	time.Sleep(time.Millisecond) // long enough for another replica to read the same version
	return stored, refusal
}

func (o *oneConfigMap) Update(_ context.Context, update *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if update.ResourceVersion != o.stored.ResourceVersion {
		return nil, apierrors.NewConflict(corev1.Resource("configmaps"), "state", errors.New("it has changed"))
	}
	o.updates++
	o.stored = *update.DeepCopy()
	o.stored.ResourceVersion = strconv.Itoa(o.updates)
	return update, nil
}

// summary lists each stored node with its number of pods, and counts the updates.
func (o *oneConfigMap) summary(t *testing.T) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	held, err := decode(&o.stored)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, node := range held.Nodes {
		words = append(words, fmt.Sprint(node.Name, ":", len(node.Pods)))
	}
	return fmt.Sprintf("%v after %d updates", words, o.updates)
}

// twoNodes is a cluster of nodes a and b, each with one pod. Suffixes change their identities.
type twoNodes struct {
	nodeUID, bootID, podUID string
}

func (c twoNodes) Node(name string) *cluster.Node {
	if name != "a" && name != "b" {
		return nil
	}
	return &cluster.Node{Meta: cluster.Meta{Name: name, UID: "node-" + name + c.nodeUID}, BootID: "boot" + c.bootID}
}

func (c twoNodes) PodsOn(node string) []*cluster.Pod {
	return []*cluster.Pod{{Meta: cluster.Meta{Name: "web", UID: "pod-" + node + c.podUID}, Node: node}}
}

// replica is one holdfast process.
type replica struct {
	*Checkpoint
	slots map[string]*storage.Slot
	log   ktesting.Buffer
	stop  func()
}

func startReplica(t *testing.T, configMap ConfigMaps, cluster twoNodes) *replica {
	store := storage.NewStore(storage.Policy{Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour})
	logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logger))
	r := &replica{Checkpoint: New(configMap, "state", cluster, health.NewTracker(store), prometheus.NewRegistry()), log: logger.GetSink().(ktesting.Underlier).GetBuffer()}
	r.Restore(ctx)
	r.slots = map[string]*storage.Slot{"a": store.Open(cluster.Node("a")), "b": store.Open(cluster.Node("b"))}

	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

// scrape gives the node and its pod a fresh value.
func (r *replica) scrape(node string) {
	point := source.Point{Time: time.Now(), CPUCores: source.Reported(0.5), Memory: source.Reported(1 << 20)}
	reading := &source.Reading{Endpoint: source.Summary, Node: point, Instances: []source.Instance{{Pod: "web", Container: "app", Point: point}}}
	next, _ := r.slots[node].Load().Merge(reading, source.Status{Primary: source.Summary}, r.cluster.PodsOn(node), time.Now())
	r.slots[node].Update(func(*storage.Snapshot) *storage.Snapshot { return next })
}

func (r *replica) views(node string) (nodeView, podView storage.View) {
	snapshot := r.slots[node].Load()
	return snapshot.NodeView(time.Now()), snapshot.PodView(r.cluster.PodsOn(node)[0], time.Now())
}

func (r *replica) complaints() int {
	return strings.Count(r.log.String(), "Cannot use the state ConfigMap")
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// staleAndSaved is long enough for a value to go stale, and for the promised 10 s after.
const staleAndSaved = 35 * time.Second
