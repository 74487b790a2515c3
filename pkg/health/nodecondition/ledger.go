package nodecondition

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

const (
	// ledgerAnnotation is on the Lease, where it outlives a restart and a change of leader.
	ledgerAnnotation = "holdfast/recent-marks"
	ledgerSpan       = time.Hour
)

// ledger has when nodes lately got the condition, by operating system and then by lifeOf.
type ledger map[string]map[string]time.Time

// lifeOf names one boot of one machine. So a node that wedges again after each repair counts each time.
func lifeOf(node *cluster.Node) string {
	return fmt.Sprintf("%s/%08x", node.Name, crc32.ChecksumIEEE([]byte(node.UID+node.BootID)))
}

// hasRoomFor reports whether the node may get the condition, given how many machines have its operating system.
func (l ledger) hasRoomFor(node *cluster.Node, machines int, now time.Time) bool {
	others, life := 0, lifeOf(node)
	for other, at := range l[node.OS()] {
		if other != life && now.Sub(at) < ledgerSpan {
			others++
		}
	}
	return others < fifthOf(machines)
}

func ledgerOf(lease *coordinationv1.Lease) (ledger, error) {
	var l ledger
	if text := lease.Annotations[ledgerAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			return nil, fmt.Errorf("the annotation %s of the Lease %s is damaged, so remove it: %w", ledgerAnnotation, lease.Name, err)
		}
	}
	return l, nil
}

// with returns the ledger with the node's entry, and without those that no longer count.
func (l ledger) with(node *cluster.Node, at time.Time) ledger {
	next := ledger{node.OS(): {}}
	for os, entries := range l {
		next[os] = map[string]time.Time{}
		maps.Copy(next[os], entries)
		maps.DeleteFunc(next[os], func(_ string, then time.Time) bool { return at.Sub(then) > ledgerSpan+writeTimeout })
	}
	next[node.OS()][lifeOf(node)] = at.UTC().Truncate(time.Second)
	return next
}

var errNoRoom = errors.New("the hour's places are used up")

// reserve counts a condition before it is set, so that no crash can lose the count. Only the leader can.
func (l *Lease) reserve(ctx context.Context, node *cluster.Node, machines int) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := l.confirm(ctx)
		if err != nil {
			return err
		}
		recent, err := ledgerOf(lease)
		if err != nil {
			return err
		}
		if !recent.hasRoomFor(node, machines, time.Now()) {
			return errNoRoom
		}
		encoded, _ := json.Marshal(recent.with(node, time.Now().Add(writeTimeout))) // it is set by then
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, ledgerAnnotation, string(encoded))
		_, err = l.client.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
}
