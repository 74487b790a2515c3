// Package clearcondition removes holdfast's condition from Nodes, on an operator's word.
package clearcondition

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// Options are the command's flags and arguments.
type Options struct {
	// Nodes is empty for all that have the condition.
	Nodes       []string
	Lease       string
	DryRun      bool
	Out, ErrOut io.Writer

	connection *client.Connection
	api        *client.Client
}

// NewCommand returns "clear-node-condition".
func NewCommand() *cobra.Command {
	o := &Options{}
	command := &cobra.Command{
		Use:   "clear-node-condition [NODE...]",
		Short: "Remove the condition KubeletStatsUnavailable from the named Nodes, or from all",
		Long: `Remove the condition KubeletStatsUnavailable from the named Nodes, or from all. Kubernetes
never does, so one that a stopped holdfast has left behind would go on triggering repairs.
A running holdfast sets it again on a node whose container runtime is still down.

The exit status is 1 if a Node could not be cleared, or if a named one does not have the
condition. The others are cleared all the same.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			o.Complete(command, args)
			if err := o.Validate(); err != nil {
				return err
			}
			return o.Run(command.Context())
		},
	}
	command.Flags().StringVar(&o.Lease, "lease", "", "Lease in the namespace to take first, so that a running holdfast sets no condition for 5 minutes")
	command.Flags().BoolVar(&o.DryRun, "dry-run", false, "Check and print what would be cleared, but change no Node and take no Lease")
	o.connection = client.NewConnection(command)
	return command
}

// Complete takes the command's streams, and each NAME or node/NAME once.
func (o *Options) Complete(command *cobra.Command, args []string) {
	o.Out, o.ErrOut = command.OutOrStdout(), command.ErrOrStderr()
	for _, arg := range args {
		if resource, name := client.ParseObject(arg); resource == client.Nodes && name != "" {
			arg = name
		}
		o.Nodes = append(o.Nodes, arg)
	}
	slices.Sort(o.Nodes)
	o.Nodes = slices.Compact(o.Nodes)
}

// Validate keeps an unset shell variable from meaning every Node.
func (o *Options) Validate() error {
	if slices.Contains(o.Nodes, "") {
		return errors.New("the name of a node may not be empty")
	}
	return nil
}
