package api

import (
	"strings"
	"testing"
	"time"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

func TestTheWarningTellsOfMissingPodsAfterARestart(t *testing.T) {
	a, node, then := newAPI(nil), &cluster.Node{Meta: cluster.Meta{Name: "wedged"}}, time.Now().Add(-5*time.Minute)
	a.cluster.Load([]*cluster.Node{node}, []*cluster.Pod{{Meta: cluster.Meta{Namespace: "a", Name: "late"}, Node: node.Name}})
	held := &storage.Value{Usage: []storage.Usage{{}}, FirstSeen: then, StaleAt: then}
	a.health.Store.Restore(node, a.cluster.PodsOn(node.Name), storage.Saved{InTrouble: true, Value: held}, time.Now())
	a.health.Store.Open(node)

	ctx, warned := asking(a, kubectl, "a")
	listed(ctx, t, &pods{api: a}, metainternalversion.ListOptions{})
	if len(*warned) != 1 || !strings.HasPrefix((*warned)[0], "no metrics for some pods on wedged") {
		t.Errorf("the warnings are %q", *warned)
	}
}
