package server

import (
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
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

// addWriter has the server keep the condition up to date, unless that is turned off.
func (n *nodeConditionOptions) addWriter(s *server, config *rest.Config) error {
	if n.after == 0 {
		return nil
	}
	// Clients of their own keep the Lease and the condition from waiting behind the rate limit of other writes.
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 20, 30
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	namespace, name := qualify(n.lease)
	controller := nodecondition.New(nodecondition.Config{
		After: n.after, Health: s.health, Node: s.cluster.Node, Congested: s.scraper.Congested, Nodes: clients.CoreV1().Nodes(),
		Lease: nodecondition.NewLease(clients.CoordinationV1(), namespace, name), Events: report.WriteTo(clients.CoreV1().Events(metav1.NamespaceDefault)),
	}, legacyregistry.Registerer())
	s.api.AddToDiagnosis(controller.AddTo)
	s.writers = append(s.writers, controller.Run)
	return nil
}
