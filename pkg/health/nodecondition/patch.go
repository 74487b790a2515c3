package nodecondition

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
)

// Nodes is the part of client-go's Node client that is needed.
type Nodes interface {
	Get(context.Context, string, metav1.GetOptions) (*corev1.Node, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*corev1.Node, error)
}

// patch gives a Node the condition, or removes it given nil. It fails if the Node has been
// re-created, or if it has changed since the resource version that it has here, if any.
//
// It is a strategic merge patch. A JSON merge patch would wipe the other conditions,
// and server-side apply would put ours last, where scripts expect Ready.
func patch(ctx context.Context, nodes Nodes, node *corev1.Node, condition *cluster.NodeCondition, options metav1.PatchOptions) error {
	entry := map[string]string{"type": holdfast.ConditionType, "$patch": "delete"}
	if condition != nil {
		entry = map[string]string{
			"type": holdfast.ConditionType, "status": string(corev1.ConditionTrue), "reason": "RuntimeNotResponding", "message": condition.Message,
			"lastTransitionTime": condition.Since.UTC().Format(time.RFC3339), "lastHeartbeatTime": condition.Heartbeat.UTC().Format(time.RFC3339),
		}
	}
	// Strings always marshal.
	encoded, _ := json.Marshal(entry)
	preconditions, _ := json.Marshal(metav1.ObjectMeta{UID: node.UID, ResourceVersion: node.ResourceVersion})
	body := fmt.Appendf(nil, `{"metadata":%s,"status":{"conditions":[%s]}}`, preconditions, encoded)
	_, err := nodes.Patch(ctx, node.Name, types.StrategicMergePatchType, body, options, "status")
	return err
}
