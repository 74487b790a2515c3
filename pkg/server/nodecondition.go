package server

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/pflag"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/internal/health/nodecondition"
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
	// A client of its own keeps the Lease from waiting behind the rate limit of other writes.
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace, name := qualify(n.lease)
	lease := nodecondition.NewLease(leases, namespace, name)
	controller := nodecondition.New(nodecondition.Config{
		After: n.after, Store: s.store, Node: s.cluster.Node, Congested: s.scraper.Congested, Write: nodecondition.Patcher{Nodes: s.core.Nodes()}.Write,
	})
	return func(ctx context.Context) {
		var running sync.WaitGroup
		running.Go(func() { lease.Run(ctx) })
		controller.Run(ctx, lease.IsHeld)
		running.Wait()
	}, nil
}
