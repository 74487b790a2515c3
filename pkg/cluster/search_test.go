package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
)

func parse(t testing.TB, selector string) labels.Selector {
	parsed, err := labels.Parse(selector)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// TestSearchEqualsAScan churns enough pods for several batches, and compares every index with a plain filter.
func TestSearchEqualsAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(prefix string, n int) string { return fmt.Sprint(prefix, random.IntN(n)) }
	c, truth := New(), map[string]*Pod{}
	for range 6000 {
		pod := &Pod{Node: pick("node-", 4), Meta: Meta{
			Namespace: pick("ns-", 3), Name: pick("pod-", 700),
			Labels: NewLabels(map[string]string{"app": pick("", 5), pick("key-", 2): ""}),
		}}
		if key := pod.Namespace + "/" + pod.Name; random.IntN(4) == 0 {
			delete(truth, key)
			c.pods.set(&pod.Meta, nil)
		} else {
			truth[key] = pod
			c.pods.set(&pod.Meta, pod)
		}
	}
	all := slices.SortedFunc(maps.Values(truth), compare)

	for _, selector := range []string{"", "app=1", "app==9", "app in (1,3,1)", "app notin (1)", "app=2,key-0", "key-1=", "!key-0"} {
		for _, query := range []Query{
			{}, {Namespace: "ns-1"}, {Namespace: "ns"}, {Node: "node-2"}, {Name: all[5].Name}, {Namespace: all[5].Namespace, Name: all[5].Name},
			{Namespace: "ns-2", Node: "node-0"}, {After: &all[300].Meta}, {Namespace: "ns-0", After: &Meta{Namespace: "ns-0", Name: "pod-5x"}},
		} {
			query.Labels = parse(t, selector)
			var want []*Pod
			for _, pod := range all {
				if (query.Namespace == "" || pod.Namespace == query.Namespace) && (query.Name == "" || pod.Name == query.Name) &&
					(query.Node == "" || pod.Node == query.Node) && (query.After == nil || pod.Compare(query.After) > 0) && query.Labels.Matches(pod.Labels) {
					want = append(want, pod)
				}
			}
			if got := slices.Collect(c.Pods(query)); !slices.Equal(got, want) {
				t.Errorf("%+v gives %d pods, want %d", query, len(got), len(want))
			}
			count := len(want)
			if selector != "" || query.Name != "" || query.Node != "" {
				count = 0
			}
			if got := c.PodCount(query); got != count {
				t.Errorf("%+v counts %d pods, want %d", query, got, count)
			}
		}
	}

	for _, pod := range all {
		c.pods.set(&pod.Meta, nil)
	}
	if len(c.pods.all)+len(c.pods.byKey) != 0 {
		t.Errorf("with no pods, %d index entries remain", len(c.pods.byKey))
	}
}

func TestIndexedQueriesVisitOnlyTheirMatches(t *testing.T) {
	var pods []*Pod
	for i := range 3000 {
		pods = append(pods, &Pod{Node: fmt.Sprint("node-", i%100), Meta: Meta{
			Namespace: "ns", Name: fmt.Sprint("pod-", i), Labels: NewLabels(map[string]string{"app": fmt.Sprint(i / 10), "tier": "web"}),
		}})
	}
	c := New()
	c.Load(nil, pods)
	for want, query := range map[int]Query{
		1:  {Namespace: "ns", Name: "pod-7", Labels: labels.Everything()},
		10: {Namespace: "ns", Labels: parse(t, "tier=web,app=7")},
		20: {Labels: parse(t, "app in (7,8)")},
		30: {Node: "node-7", Labels: parse(t, "tier=web")},
	} {
		requirements, _ := query.Labels.Requirements()
		if got := len(c.pods.nextBatch(nil, &query, requirements)); got != want {
			t.Errorf("%+v visits %d pods, want %d", query, got, want)
		}
	}
}

func TestWatchNodes(t *testing.T) {
	node := func(name string) *Node { return &Node{Meta: Meta{Name: name}} }
	c := New()
	c.Load([]*Node{node("a"), node("b")}, nil)
	var got []string
	c.WatchNodes(func(name string, node *Node) { got = append(got, fmt.Sprint(name, " ", node != nil)) })
	c.nodes.set(&Meta{Name: "a"}, nil)
	c.Load([]*Node{node("c")}, nil)
	if diff := cmp.Diff([]string{"a true", "b true", "a false", "b false", "c true"}, got); diff != "" {
		t.Error(diff)
	}
}
