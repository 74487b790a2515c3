package server

import (
	"context"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/holdfast-metrics/holdfast/pkg/health/nodecondition"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
)

type nodeConditionOptions struct {
	after time.Duration
	lease string
}

func (n *nodeConditionOptions) addFlags(fs *pflag.FlagSet) {
	fs.DurationVar(&n.after, "node-condition-after", 0,
		"Set the Node condition KubeletStatsUnavailable once a node's container runtime has hung or failed for this long. At least 1m. 0 turns this off.")
	fs.StringVar(&n.lease, "node-condition-lease", "holdfast-node-condition",
		"Lease that chooses the replica which writes the condition, as NAME or NAMESPACE/NAME.")
}

func (n *nodeConditionOptions) validate(p *problems) {
	p.unless(n.after == 0 || n.after >= time.Minute, "--node-condition-after must be at least 1m, or 0 for never, not %s", n.after)
	p.unless(validObjectName(n.lease), "--node-condition-lease must be NAME or NAMESPACE/NAME, not %q", n.lease)
}

// writer returns what keeps the condition up to date until its context ends, or nil if that is turned off.
func (n *nodeConditionOptions) writer(s *server, config *rest.Config) (func(context.Context), error) {
	if n.after == 0 {
		return nil, nil
	}
	// Clients of their own keep the Lease and the condition from waiting behind the rate limit of other writes.
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 20, 30
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace, name := qualify(n.lease)
	controller := nodecondition.New(nodecondition.Config{
		After: n.after, Health: s.health, Node: s.cluster.Node, Congested: s.scraper.Congested,
		Nodes: core.Nodes(), Lease: nodecondition.NewLease(leases, namespace, name), Events: report.WriteTo(core.Events(metav1.NamespaceDefault)),
	}, legacyregistry.Registerer())
	s.api.AddToDiagnosis(controller.AddTo)
	return controller.Run, nil
}
