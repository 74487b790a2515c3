//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

const (
	stateKey = "held.json.gz"
	// saveDelay is the most that may pass between going stale and being saved.
	saveDelay = 10 * time.Second
	// withoutValue marks an entry that only records trouble. A replica writes one for a node
	// that it cannot reach, and another replica deletes it for as long as the node is well there.
	withoutValue = " (no value)"
)

func (f *fixture) configMaps() corev1client.ConfigMapInterface {
	return f.bed.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
}

// saved passes if the test's state ConfigMap holds a value for each of these nodes, and nothing else.
func (f *fixture) saved(nodes ...*testbed.Node) check {
	var entries []string
	for _, node := range nodes {
		entries = append(entries, node.Name())
	}
	return f.stateHolds(entries...)
}

// stateHolds passes if the state has exactly these entries. Each is a node's name, perhaps with withoutValue.
func (f *fixture) stateHolds(want ...string) check {
	slices.Sort(want)
	return func(ctx context.Context) error {
		object, err := f.configMaps().Get(ctx, f.id, metav1.GetOptions{})
		if err != nil {
			return err
		}
		got, err := savedNodes(object)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("the state holds %v, want %v", got, want)
		}
		return err
	}
}

func savedNodes(object *corev1.ConfigMap) ([]string, error) {
	if object.Data["format"] != "1" {
		return nil, fmt.Errorf("the state has no format 1: %v", object.Data)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(object.BinaryData[stateKey]))
	if err != nil {
		return nil, err
	}
	var state struct {
		Nodes []struct {
			Name  string          `json:"name"`
			Value json.RawMessage `json:"value"`
		} `json:"nodes"`
	}
	if err := json.NewDecoder(unpacked).Decode(&state); err != nil {
		return nil, err
	}
	var names []string
	for _, node := range state.Nodes {
		if node.Value == nil {
			node.Name += withoutValue
		}
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return names, nil
}

func TestSuccessorServesWhatItsPredecessorHeld(t *testing.T) {
	f := newPrivateFixture(t)
	win, linux := f.windows("win"), f.linux("linux")
	server := f.replica()
	c := f.direct(server)
	victims := []subject{c.node(win), c.pod("win")}
	f.eventually(fresh(victims...))
	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, victims...))
	held := []value{f.read(victims[0]), f.read(victims[1])}
	f.within(saveDelay+slack, f.saved(win))

	server.Kill()
	must(t, server.Start())
	f.eventually(probes(server, "/readyz"))
	// Readiness promises the restored values, so there is no waiting for them.
	for i, victim := range victims {
		got := f.read(victim)
		if reason := holdfast.Reason(got.Annotations[holdfast.AnnotationStaleReason]); reason == holdfast.ReasonRestored {
			got.Annotations[holdfast.AnnotationStaleReason] = string(holdfast.ReasonTimeout) // as it is once a request has timed out
		}
		if diff := cmp.Diff(held[i], got); diff != "" {
			t.Errorf("%s (-predecessor +successor):\n%s", victim.name, diff)
		}
	}
	f.eventually(fresh(c.node(linux), c.pod("linux")), stale(holdfast.ReasonTimeout, victims...))

	win.Heal()
	f.eventually(fresh(victims...), f.saved())
}

func TestReplicasShareTheStateWithoutLosingAnEntry(t *testing.T) {
	f := newPrivateFixture(t)
	// Each replica can reach only one of the nodes, so each has an entry that the other lacks.
	inner, outer := f.windows("inner"), f.serveKubelet(kubeletsim.Node{Name: "outer", Windows: true})
	object := outer.Node()
	object.Status.Addresses[0].Type = corev1.NodeExternalIP
	_, err := f.bed.Client.CoreV1().Nodes().Create(t.Context(), object, metav1.CreateOptions{})
	must(t, err)
	first, second := f.replica("--kubelet-preferred-address-types=InternalIP"), f.replica("--kubelet-preferred-address-types=externalip")
	f.eventually(fresh(f.direct(first).node(inner), f.direct(first).pod("inner"), f.direct(second).node(outer)))
	f.expect(absent(f.direct(first).node(outer), f.direct(second).node(inner)))

	wedge(inner)
	wedge(outer)
	f.eventually(f.saved(inner, outer))
	f.throughout(saveDelay+resolution, f.saved(inner, outer))

	first.Kill()
	second.Kill()
	third := f.direct(f.replica())
	f.eventually(stale(holdfast.ReasonTimeout, third.node(inner), third.pod("inner"), third.node(outer)))
}

// The successor has no fresh value while the shared holdfast serves, so it never becomes ready.
func TestReplicaThatWasNeverReadyLeavesTheStateAlone(t *testing.T) {
	f := newPrivateFixture(t)
	selected := f.addNode(kubeletsim.Node{Name: "selected", Windows: true, Labels: map[string]string{"pool": "narrow"}})
	other := f.windows("other")
	predecessor := f.replica()
	f.eventually(probes(predecessor, "/readyz"), fresh(f.direct(predecessor).node(selected), f.direct(predecessor).node(other)))
	wedge(selected)
	wedge(other)
	f.eventually(f.saved(selected, other))
	predecessor.Kill() // or it could put back what the successor deletes

	successor := f.replica("--node-selector=pool=narrow," + f.selector())
	f.eventually(stale(holdfast.ReasonTimeout, f.direct(successor).node(selected)), unready(successor, ""))
	must(t, successor.Terminate(t.Context()))
	f.expect(f.saved(selected, other))
}

// inflating returns under 1 MiB of gzip that unpacks to half a gibibyte of JSON's start.
func inflating(t *testing.T) []byte {
	t.Helper()
	pack := func(text string) []byte {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(text))
		must(t, errors.Join(err, w.Close()))
		return packed.Bytes()
	}
	return append(pack(`{"nodes":[{"name":"`), bytes.Repeat(pack(strings.Repeat("a", kubeletsim.MiB)), 512)...)
}

func TestUnusableStateDoesNoHarm(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		format          string // empty for no ConfigMap
		payload         []byte
		denied, rewrite bool
	}{
		"corrupt":      {format: "1", payload: []byte("not gzip"), rewrite: true},
		"oversized":    {format: "1", payload: inflating(t), rewrite: true},
		"newer format": {format: "2", payload: []byte("from the future")},
		"forbidden":    {format: "1", denied: true},
		"missing":      {},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPrivateFixture(t)
			if !test.denied {
				must(t, f.bed.Grant(t.Context(), "system:serviceaccount:kube-system:holdfast", metav1.NamespaceSystem, f.id, rbacv1.PolicyRule{
					APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{f.id}, Verbs: []string{"get", "update"},
				}))
			}
			if test.format != "" {
				_, err := f.configMaps().Create(t.Context(), &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: f.id},
					Data:       map[string]string{"format": test.format},
					BinaryData: map[string][]byte{stateKey: test.payload},
				}, metav1.CreateOptions{})
				must(t, err)
			}
			version := func() string {
				return f.kubectl("get", "configmaps", "--all-namespaces", "--field-selector=metadata.name="+f.id,
					"--output=jsonpath={.items[*].metadata.resourceVersion}").Stdout
			}
			before := version()

			win := f.windows("win")
			server := f.start(&testbed.Server{Args: shortTimings("--node-selector="+f.selector(), "--state-configmap="+f.id)})
			node := f.direct(server).node(win)
			f.eventually(probes(server, "/readyz"), fresh(node))
			wedge(win)
			f.eventually(stale(holdfast.ReasonTimeout, node))
			f.throughout(saveDelay+slack, probes(server, "/readyz"), stale(holdfast.ReasonTimeout, node))

			if test.rewrite {
				f.eventually(f.saved(win))
			} else if after := version(); after != before {
				t.Errorf("the ConfigMap went from version %q to %q", before, after)
			}
			// On a busy machine a request can time out. That is another complaint, after which the first is news again.
			lines := linesWith(server.Log(), "Cannot use the state ConfigMap")
			if timeouts := len(linesWith(lines, "deadline exceeded")); len(lines) <= timeouts || len(lines) > 1+2*timeouts {
				t.Errorf("the log complains %d times, want once: %q", len(lines), lines)
			}
		})
	}
}
