package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/health/nodecondition"
)

type clearOptions struct {
	connection *connection
	lease      string
	dryRun     bool
}

func newClearCommand() *cobra.Command {
	var o clearOptions
	command := &cobra.Command{
		Use:   "clear-node-condition [NODE...]",
		Short: "Remove the condition KubeletStatsUnavailable from the named Nodes, or from all",
		Long: `Remove the condition KubeletStatsUnavailable from the named Nodes, or from all. Kubernetes
never does, so one that a stopped holdfast has left behind would go on triggering repairs.
A running holdfast sets it again on a node whose container runtime is still down.

The exit status is 1 if a Node could not be cleared, or if a named one does not have the
condition. The others are cleared all the same.`,
		Args: cobra.ArbitraryArgs,
		RunE: o.run,
	}
	command.Flags().StringVar(&o.lease, "lease", "", "Lease in the namespace to take first, so that a running holdfast sets no condition for 5 minutes")
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "Check and print what would be cleared, but change no Node and take no Lease")
	o.connection = newConnection(command.Flags())
	return command
}

func (o *clearOptions) run(command *cobra.Command, names []string) error {
	cleared, err := o.clear(command.Context(), names)
	outcome := "cleared"
	if o.dryRun {
		outcome = "cleared (dry run)"
	}
	for _, name := range cleared {
		fmt.Fprintf(command.OutOrStdout(), "node/%s %s\n", name, outcome)
	}
	if err == nil && len(cleared) == 0 {
		fmt.Fprintf(command.ErrOrStderr(), "No Node has the condition %s.\n", holdfast.ConditionType)
	}
	return err
}

func (o *clearOptions) clear(ctx context.Context, names []string) (cleared []string, _ error) {
	config, namespace, err := o.connection.load()
	if err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, 15*time.Second) // so that one stuck request does not hold up the other Nodes
	config.QPS = -1                                         // requests go one at a time
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if o.lease != "" && !o.dryRun {
		if err := nodecondition.NewLease(client.CoordinationV1(), namespace, o.lease).Seize(ctx); err != nil {
			return nil, fmt.Errorf("taking the Lease %q in namespace %q: %w", o.lease, namespace, err)
		}
	}
	remover := nodecondition.Remover{Nodes: client.CoreV1().Nodes(), DryRun: o.dryRun}
	if len(names) == 0 {
		return remover.RemoveFromAll(ctx)
	}
	return remover.RemoveFrom(ctx, names)
}
