package checkpoint

import (
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

func TestOnlyHeldValuesAreSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configMap := &oneConfigMap{}
		r := startReplica(t, configMap, twoNodes{})
		expect := func(when, want string) {
			t.Helper()
			if got := configMap.summary(t); got != want {
				t.Fatalf("%s: %s, want %s", when, got, want)
			}
		}
		r.scrape("a")
		r.scrape("b")
		wait(24 * time.Second)
		expect("while fresh", "[] after 0 updates")
		wait(11 * time.Second)
		expect("10 s after going stale", "[a:1 b:1] after 1 updates")
		wait(20 * time.Minute)
		expect("with no change", "[a:1 b:1] after 1 updates")
		r.scrape("a")
		wait(10 * time.Second)
		expect("once one is fresh", "[b:1] after 2 updates")
		r.health.Store.Remove("a")
		wait(time.Hour)
		expect("once one is gone and one past its hold, so that only its trouble is saved", "[b:0] after 3 updates")
	})
}

func TestASuccessorRestoresWhatStillExists(t *testing.T) {
	for name, test := range map[string]struct {
		cluster   twoNodes
		node, pod holdfast.State
	}{
		"nothing changed":     {twoNodes{}, holdfast.StateStale, holdfast.StateWithheld},
		"the pod re-created":  {twoNodes{podUID: "2"}, holdfast.StateStale, holdfast.StateMissing},
		"the node rebooted":   {twoNodes{bootID: "2"}, holdfast.StateMissing, holdfast.StateMissing},
		"the node re-created": {twoNodes{nodeUID: "2"}, holdfast.StateMissing, holdfast.StateMissing},
	} {
		synctest.Test(t, func(t *testing.T) {
			configMap := &oneConfigMap{}
			first := startReplica(t, configMap, twoNodes{})
			first.scrape("a")
			wait(25 * time.Second)
			before, _ := first.views("a")
			first.stop() // between two ticks, so it is the last save that stores the value
			wait(time.Minute)

			node, pod := startReplica(t, configMap, test.cluster).views("a")
			if node.State != test.node || pod.State != test.pod {
				t.Fatalf("%s: node is %s and pod %s", name, node.State, pod.State)
			}
			if v := node.Value; v != nil && (!v.Timestamp.Equal(before.Value.Timestamp) || !v.StaleAt.Equal(before.Value.StaleAt) || !cmp.Equal(v.Usage, before.Value.Usage)) {
				t.Errorf("%s: restored %+v, saved %+v", name, v, before.Value)
			}
		})
	}
}

func TestReplicasMergeByNewestSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configMap := &oneConfigMap{}
		one, two := startReplica(t, configMap, twoNodes{}), startReplica(t, configMap, twoNodes{})
		one.scrape("a")
		two.scrape("b")
		wait(time.Second)
		newest := time.Now()
		two.scrape("a")
		wait(staleAndSaved)

		third := startReplica(t, configMap, twoNodes{})
		a, podOnA := third.views("a")
		b, _ := third.views("b")
		if a.Value == nil || b.Value == nil || !a.Value.Timestamp.Equal(newest) || !podOnA.Value.Timestamp.Equal(newest) {
			t.Fatalf("restored a as %+v and b as %+v", a.Value, b.Value)
		}
		settled := configMap.summary(t)
		wait(30 * time.Minute)
		if later := configMap.summary(t); later != settled {
			t.Errorf("the replicas keep rewriting each other: %s, then %s", settled, later)
		}
	})
}

// Figures that are taken back keep their timestamp, and get a longer window.
func TestASavedValueGivesWayToItsCorrection(t *testing.T) {
	with := func(windowMillis int64) *state {
		return &state{Nodes: []savedNode{{Name: "a", Value: &savedValue{Timestamp: 1, WindowMillis: windowMillis}}}}
	}
	for _, pair := range [][2]*state{{with(30_000), with(15_000)}, {with(15_000), with(30_000)}} {
		ours, stored := pair[0], pair[1]
		if ours.keepNewer(stored); ours.Nodes[0].Value.WindowMillis != 30_000 {
			t.Errorf("%+v is kept", *ours.Nodes[0].Value)
		}
	}
}

func zipped(text string) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write([]byte(text)) // a Buffer takes everything
	zipper.Close()
	return packed.Bytes()
}

func holding(format string, packed []byte) corev1.ConfigMap {
	return corev1.ConfigMap{Data: map[string]string{formatKey: format, "note": "kept"}, BinaryData: map[string][]byte{heldKey: packed}}
}

func TestACorruptConfigMapIsLoggedOnceAndReplaced(t *testing.T) {
	const value = `{"timestamp":1,"firstSeen":1,"staleSince":1,"windowMillis":1,"usage":[{"nanoCores":-1}]}`
	for problem, stored := range map[string]corev1.ConfigMap{
		"is not gzip":         holding("1", []byte("plain text here")),
		"unexpected EOF":      holding("1", zipped(`{"nodes":[]}`)[:20]),
		"unpacks to over":     holding("1", zipped(strings.Repeat(" ", maxJSONBytes+1))),
		"parsing":             holding("1", zipped(`{"nodes":7}`)),
		"a value is empty":    holding("1", zipped(`{"nodes":[{"name":"a","pods":[{"uid":"pod-a"}]}]}`)),
		"a usage is negative": holding("1", zipped(`{"nodes":[{"name":"a","value":`+value+`}]}`)),
		"over 60000 nodes":    holding("1", zipped(`{"nodes":[`+strings.Repeat("{},", 5_000_000)+`{}]}`)),
		"over 120000 pods":    holding("1", zipped(`{"nodes":[{"pods":[`+strings.Repeat("null,", 3_000_000)+`{}]}]}`)),
		"over 400000 usages":  holding("1", zipped(`{"nodes":[{"value":{"usage":[`+strings.Repeat("{},", 5_000_000)+`{}]}}]}`)),
		"not a format number": holding("one", zipped(`{}`)),
	} {
		synctest.Test(t, func(t *testing.T) {
			configMap := &oneConfigMap{stored: stored}
			r := startReplica(t, configMap, twoNodes{})
			r.scrape("a")
			wait(2 * saveInterval)
			if got := configMap.summary(t); got != "[] after 1 updates" {
				t.Errorf("%s: with nothing held, the ConfigMap has %s", problem, got)
			}
			wait(staleAndSaved)
			if r.complaints() != 1 || !strings.Contains(r.log.String(), problem) {
				t.Errorf("want one complaint with %q, got:\n%s", problem, r.log.String())
			}
			if got := configMap.summary(t); got != "[a:1] after 2 updates" || configMap.stored.Data["note"] != "kept" {
				t.Errorf("%s: the ConfigMap has %s, and data %v", problem, got, configMap.stored.Data)
			}
		})
	}
}

func TestAnUnusableConfigMapIsLoggedOnceAndLeftAlone(t *testing.T) {
	resource := corev1.Resource("configmaps")
	for advice, configMap := range map[string]*oneConfigMap{
		"create the ConfigMap":       {refusal: apierrors.NewNotFound(resource, "state")},
		"grant get and update":       {refusal: apierrors.NewForbidden(resource, "state", errors.New("no"))},
		"later release, in format 2": {stored: holding("2", []byte("who knows"))},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := startReplica(t, configMap, twoNodes{})
			r.scrape("a")
			wait(10 * time.Minute)
			if r.complaints() != 1 || !strings.Contains(r.log.String(), advice) || configMap.updates != 0 {
				t.Errorf("want no update and one complaint with %q, got %d and:\n%s", advice, configMap.updates, r.log.String())
			}

			configMap.mu.Lock()
			configMap.refusal, configMap.stored = nil, corev1.ConfigMap{}
			configMap.mu.Unlock()
			wait(refusedInterval + 2*saveInterval)
			if got := configMap.summary(t); got != "[a:1] after 1 updates" {
				t.Errorf("once %q is mended: %s", advice, got)
			}
		})
	}
}

func TestASuccessorTakesUpWhatIsSavedAfterItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configMap := &oneConfigMap{}
		old := startReplica(t, configMap, twoNodes{})
		old.scrape("a")
		wait(20 * time.Second)
		successor := startReplica(t, configMap, twoNodes{})
		wait(15 * time.Second)
		old.stop()
		wait(10 * time.Second)
		if node, pod := successor.views("a"); node.Value == nil || pod.Value == nil {
			t.Errorf("node is %s and pod %s", node.State, pod.State)
		}
	})
}

func TestTheSaveAtExitPutsBackWhatAnotherReplicaDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configMap := &oneConfigMap{}
		holder := startReplica(t, configMap, twoNodes{})
		holder.scrape("a")
		wait(20 * time.Minute)
		other := startReplica(t, configMap, twoNodes{})
		other.scrape("a") // the node's last answer before it wedges again
		wait(2 * saveInterval)
		before := configMap.summary(t)
		holder.stop()
		if after := configMap.summary(t); before != "[] after 2 updates" || after != "[a:1] after 3 updates" {
			t.Errorf("the ConfigMap has %s before the exit, and %s after", before, after)
		}
	})
}
