package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/holdfast-metrics/holdfast/internal/health/nodecondition"
)

func newClearCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "clear-node-condition",
		Short: "Remove the condition KubeletStatsUnavailable from every Node",
		Long: `Remove the condition KubeletStatsUnavailable from every Node. Kubernetes never does,
so one that a stopped holdfast has left behind would go on triggering repairs.`,
		Args: cobra.NoArgs,
	}
	lease := command.Flags().String("lease", "", "Lease in the namespace to take first, so that a running holdfast does not set the condition again")
	connection := newConnection(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, namespace, err := connection.load()
		if err != nil {
			return err
		}
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return err
		}
		if *lease != "" {
			if err := nodecondition.NewLease(client.CoordinationV1(), namespace, *lease).Seize(command.Context()); err != nil {
				return fmt.Errorf("taking the Lease: %w", err)
			}
		}
		names, err := nodecondition.RemoveFromAll(command.Context(), client.CoreV1().Nodes())
		for _, name := range names {
			fmt.Fprintf(command.OutOrStdout(), "node/%s cleared\n", name)
		}
		return err
	}
	return command
}
