// Package checkpoint keeps held values in a ConfigMap, so that they outlive the
// process. Nothing that goes wrong here affects serving.
package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
)

const (
	// saveInterval debounces writes: nodes that go stale together are saved together.
	saveInterval = 4 * time.Second
	// resyncInterval is how often the ConfigMap is read though nothing changed
	// here, to take up what other replicas saved, and to clear what they left.
	resyncInterval = 5 * time.Minute
	// refusedInterval is the wait after a failure that takes a person to mend.
	refusedInterval = time.Minute
	// requestTimeout bounds a restore, which delays the start, and a save, which delays the exit.
	requestTimeout = 5 * time.Second
)

// ConfigMaps is the client for the ConfigMap's namespace. These two verbs can be granted on one name.
type ConfigMaps interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (*corev1.ConfigMap, error)
	Update(ctx context.Context, configMap *corev1.ConfigMap, options metav1.UpdateOptions) (*corev1.ConfigMap, error)
}

// Cluster tells which nodes and pods exist now.
type Cluster interface {
	Node(name string) *cluster.Node
	PodsOn(node string) []*cluster.Pod
}

// Checkpoint moves held values between a store and one ConfigMap.
type Checkpoint struct {
	configMaps ConfigMaps
	name       string
	cluster    Cluster
	health     *health.Tracker
	writes     *prometheus.CounterVec
	seed       maphash.Seed

	// saved is the fingerprint at the last save that succeeded.
	saved uint64
	// complaint is the last problem logged, so that a lasting one is logged once.
	complaint string
}

// New returns a checkpoint. Call Restore before the nodes are opened in the store, and Run after.
func New(configMaps ConfigMaps, name string, cluster Cluster, tracker *health.Tracker, registry prometheus.Registerer) *Checkpoint {
	c := &Checkpoint{
		configMaps: configMaps, name: name, cluster: cluster, health: tracker, seed: maphash.MakeSeed(),
		writes: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "holdfast_checkpoint_writes_total",
			Help: "Attempts to write held values to the state ConfigMap, by result.",
		}, []string{"result"}),
	}
	for _, result := range []string{"success", "conflict", "error"} {
		c.writes.WithLabelValues(result)
	}
	return c
}

// Restore gives the store the saved values of the nodes and pods that still exist.
func (c *Checkpoint) Restore(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	configMap, err := c.configMaps.Get(ctx, c.name, metav1.GetOptions{})
	var stored *state
	if err == nil {
		stored, err = decode(configMap)
	}
	if err != nil {
		c.complain(ctx, err)
		return
	}

	klog.FromContext(ctx).Info("Restored held values", "configMap", c.name, "nodes", c.adopt(stored))
}

// Run saves changes until ctx ends, and once more then.
func (c *Checkpoint) Run(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()

	began := time.Now()
	var resyncAt, notBefore time.Time
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-ticker.C:
		}
		now := time.Now()
		held := c.capture(last, now)
		fingerprint := held.fingerprint(c.seed, now)
		isDue := fingerprint != c.saved || !now.Before(resyncAt)
		if last { // another replica may have deleted what was saved
			isDue = fingerprint != c.saved || !held.isEmpty()
		}
		if now.Before(notBefore) || !isDue {
			continue
		}
		err := c.save(context.WithoutCancel(ctx), fingerprint != 0, last)
		switch {
		case err == nil:
			// Resyncs come often at first, while the process that this one replaces still saves.
			c.saved, resyncAt = fingerprint, now.Add(min(now.Sub(began), resyncInterval))
			continue
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), errors.Is(err, errNewerFormat):
			notBefore = now.Add(refusedInterval)
		}
		c.complain(ctx, err)
	}
}

// save merges our values into the ConfigMap. A failure counts as a failed write only if there were any.
func (c *Checkpoint) save(ctx context.Context, holding, exiting bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		wrote, err := c.trySave(ctx, exiting)
		switch {
		case apierrors.IsConflict(err):
			c.writes.WithLabelValues("conflict").Inc()
		case err != nil && holding:
			c.writes.WithLabelValues("error").Inc()
		case wrote:
			c.writes.WithLabelValues("success").Inc()
			c.complaint = ""
		}
		return err
	})
}

func (c *Checkpoint) trySave(ctx context.Context, exiting bool) (wrote bool, err error) {
	configMap, err := c.configMaps.Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	stored, err := decode(configMap)
	if errors.Is(err, errNewerFormat) {
		return false, err
	}
	corrupt := err != nil
	if corrupt {
		c.complain(ctx, err)
		stored = &state{}
	}

	c.adopt(stored)
	merged := c.capture(exiting, time.Now())
	merged.keepNewer(stored)
	if merged.isEmpty() && stored.isEmpty() && !corrupt {
		return false, nil
	}
	packed, err := encode(merged)
	if err != nil || bytes.Equal(packed, configMap.BinaryData[heldKey]) && !stored.isEmpty() {
		return false, err
	}
	if configMap.Data == nil {
		configMap.Data = map[string]string{}
	}
	if configMap.BinaryData == nil {
		configMap.BinaryData = map[string][]byte{}
	}
	delete(configMap.Data, heldKey) // a key may be in only one of the two maps
	delete(configMap.BinaryData, formatKey)
	configMap.Data[formatKey], configMap.BinaryData[heldKey] = strconv.Itoa(format), packed
	_, err = c.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err == nil, err
}

func (c *Checkpoint) complain(ctx context.Context, err error) {
	if err.Error() == c.complaint {
		return
	}
	c.complaint = err.Error()

	consequence := "held values may not outlive a restart"
	switch {
	case apierrors.IsNotFound(err):
		consequence += `: create the ConfigMap, or set --state-configmap=""`
	case apierrors.IsForbidden(err):
		consequence += `: grant get and update on the ConfigMap, or set --state-configmap=""`
	}
	klog.FromContext(ctx).Error(err, "Cannot use the state ConfigMap", "configMap", c.name, "consequence", consequence)
}
