package top

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

const (
	podExamples = `  # Which containers are near their memory limit?
  holdfast top pods -A --containers --sort-by memory/limit

  # Which pods ask for far more than they use?
  holdfast top pods -A --sort-by cpu/request --reverse

  # What does each namespace, workload or node use?
  holdfast top pods --group-by namespace
  holdfast top pods -A --group-by workload -o wide
  holdfast top pods --group-by node

  # What runs on this node?
  holdfast top pods --node win-1

  # For a script, with null for what has no value
  holdfast top pods -A -o json`

	nodeExamples = `  # What does each node use, against what its pods request?
  holdfast top nodes -o wide

  # Which nodes are in trouble? Keep looking.
  holdfast top nodes --stale --watch`

	details = `It also works where holdfast runs beside another server.

-o wide adds requests and limits. MEMORY-LIMIT is the limit, and MEMORY/LIMIT is how much of it is used.
<none> means that none is set, and <unknown> that there is no figure. A + marks a sum of limits that leaves out pods with none.`
)

// NewCommand returns "top", with "nodes" and "pods" under it.
func NewCommand() *cobra.Command {
	o := &Options{}
	command := o.newCommand("top", "nodes or pods", podExamples+"\n\n"+nodeExamples)
	o.connection = client.NewConnection(command)
	flags := command.PersistentFlags()
	flags.StringVarP(&o.LabelSelector, "selector", "l", "", "Label selector for what to show")
	flags.StringVarP(&o.Output, "output", "o", "", "Output format: wide, json or yaml")
	flags.StringVar(&o.SortBy, "sort-by", "", "Sort by cpu, memory, age or a column of -o wide such as memory/limit, the largest first")
	flags.BoolVar(&o.Reverse, "reverse", false, "Sort the smallest first")
	flags.BoolVar(&o.NoHeaders, "no-headers", false, "Print no headers")
	flags.BoolVar(&o.ShowSwap, "show-swap", false, "Also show swap")
	flags.BoolVar(&o.OnlyStale, "stale", false, "Show only what is stale, missing, or live from a node in trouble")
	flags.BoolVarP(&o.Watch, "watch", "w", false, "Keep showing it until interrupted")
	flags.DurationVar(&o.Interval, "interval", 15*time.Second, "Pause between the rounds of --watch")
	flags.Bool("use-protocol-buffers", true, "Has no effect")
	client.CompleteFlag(command, "output", client.OneOf(outputWide, outputJSON, outputYAML))
	client.CompleteFlag(command, "sort-by", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		o.Resource = command.Name()
		return o.sortKeys(), cobra.ShellCompDirectiveNoFileComp
	})

	nodes := o.newCommand("nodes [NAME]", client.Nodes, nodeExamples, "node", "no")
	nodes.Flags().BoolVar(&o.OfCapacity, "show-capacity", false, "Give percentages of the capacity, and not of what is allocatable")

	pods := o.newCommand("pods [NAME]", client.Pods, podExamples, "pod", "po")
	pods.Flags().BoolVarP(&o.AllNamespaces, "all-namespaces", "A", false, "Show the pods of all namespaces")
	pods.Flags().StringVar(&o.FieldSelector, "field-selector", "", "Field selector for the pods to show, such as spec.nodeName=win-1")
	pods.Flags().StringVar(&o.Node, "node", "", "Show the pods on this node, from all namespaces unless -n names one")
	pods.Flags().StringVar(&o.GroupBy, "group-by", "", "Add up the pods of each namespace, workload or node; the first and the last cover all namespaces unless -n names one")
	pods.Flags().BoolVar(&o.Containers, "containers", false, "Show each container")
	pods.Flags().BoolVar(&o.Sum, "sum", false, "Also show the sum")
	client.CompleteFlag(pods, "node", o.connection.CompleteNames(client.Nodes))
	client.CompleteFlag(pods, "group-by", client.OneOf(byNamespace, byWorkload, byNode))

	for _, subcommand := range []*cobra.Command{nodes, pods} {
		subcommand.ValidArgsFunction = client.FirstArgument(o.connection.CompleteNames(subcommand.Name()))
		// cobra knows a subcommand only by its exact names, so "top Pods" and "top pod/NAME" are run by top itself.
		command.Flags().AddFlagSet(subcommand.Flags())
		command.AddCommand(subcommand)
	}
	return command
}

func (o *Options) newCommand(use, what, examples string, aliases ...string) *cobra.Command {
	short := "Show the usage of " + what + ", with each value's age, source and status"
	return &cobra.Command{
		Use: use, Aliases: aliases, Args: cobra.ArbitraryArgs,
		Short: short, Long: short + ".\n" + details, Example: examples,
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.Complete(command, args); err != nil {
				return err
			}
			if err := o.Validate(); err != nil {
				return err
			}
			return o.Run(command.Context())
		},
	}
}
