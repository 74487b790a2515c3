package top

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// statePartial is the state of a total that lacks some of its pods.
const statePartial holdfast.State = "Partial"

// group returns a total for each group, in no order.
func (r *round) group(pods []*row) (totals []*row) {
	groups := map[names][]*row{}
	for _, pod := range pods {
		name := r.groupOf(pod)
		groups[name] = append(groups[name], pod)
	}
	for name, members := range groups {
		totals = append(totals, r.totalOf(name, members))
	}
	return totals
}

func (r *round) groupOf(pod *row) names {
	switch {
	case r.GroupBy == byNamespace:
		return names{Name: pod.Namespace}
	case r.GroupBy == byNode:
		return names{Name: cmp.Or(pod.Node, unknown)}
	case pod.owner.Kind == "":
		return names{Namespace: pod.Namespace, Name: unknown}
	default:
		return names{Namespace: pod.Namespace, Name: pod.owner.Kind + "/" + pod.owner.Name}
	}
}

// totalOf adds up pods. Its age is that of the oldest value.
func (r *round) totalOf(name names, pods []*row) *row {
	total := &row{names: name, members: pods}
	total.Pods = &tally{MissingUnknown: r.missingUnknown}
	for _, pod := range pods {
		total.figures.add(&pod.figures)
		total.Pods.count(pod)
		if pod.AgeSeconds.known && pod.AgeSeconds.value >= total.AgeSeconds.value {
			total.age, total.AgeSeconds = pod.age, pod.AgeSeconds
		}
	}
	total.State, total.Status = total.Pods.state(), total.Pods.status()
	return total
}

// tally counts the pods of a total. It is part of the JSON output.
type tally struct {
	Count   int `json:"count"`
	Fresh   int `json:"fresh"`
	Stale   int `json:"stale"`
	Missing int `json:"missing"`
	// NodeInTrouble counts among the fresh ones, and WithoutMemory among the fresh and the stale.
	NodeInTrouble int `json:"nodeInTrouble"`
	WithoutMemory int `json:"withoutMemory"`
	// MissingUnknown is set if the user may not list pods, so that those without a value are not counted.
	MissingUnknown bool `json:"missingUnknown,omitempty"`
}

func (t *tally) count(pod *row) {
	t.Count++
	switch pod.State {
	case holdfast.StateFresh:
		t.Fresh++
	case holdfast.StateMissing:
		t.Missing++
	default:
		t.Stale++
	}
	if pod.NodeInTrouble {
		t.NodeInTrouble++
	}
	if pod.State != holdfast.StateMissing && !pod.figures[memory][usage].known {
		t.WithoutMemory++
	}
}

func (t *tally) state() holdfast.State {
	switch {
	case t.Missing == t.Count:
		return holdfast.StateMissing
	case t.Missing > 0 || t.WithoutMemory > 0 || t.MissingUnknown:
		return statePartial
	case t.Stale > 0:
		return holdfast.StateStale
	default:
		return holdfast.StateFresh
	}
}

// status is Fresh, or how many of the pods fall short of that.
func (t *tally) status() string {
	var parts []string
	tell := func(count int, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", what))
		}
	}
	tell(t.Stale, "stale")
	tell(t.Missing, "missing")
	tell(t.WithoutMemory, "without memory")
	tell(t.NodeInTrouble, "live on a node in trouble")
	if t.MissingUnknown {
		parts = append(parts, "missing pods not counted")
	}
	return cmp.Or(strings.Join(parts, ", "), string(holdfast.StateFresh))
}
