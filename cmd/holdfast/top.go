package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/top"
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

	wideHelp = `
-o wide adds requests and limits. MEMORY-LIMIT is the limit, and MEMORY/LIMIT is how much of it is used.
<none> means that none is set, and <unknown> that there is no figure. A + marks a sum of limits that leaves out pods with none.`
)

func newTopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "top",
		Short:   "Show the usage of nodes or pods, with each value's age, source and status",
		Long:    "Show what kubectl top does, and each value's age, source and status. It also works where holdfast runs beside another server.\n" + wideHelp,
		Example: podExamples + "\n\n" + nodeExamples,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return errors.New("say what to show: top nodes, or top pods") },
	}
	o := &top.Options{}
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
	connection := newConnection(flags)
	connection.completeFlags(command)
	completeFlag(command, "output", oneOf(top.Outputs()...))
	completeFlag(command, "sort-by", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		o.Kind = top.Kind(command.Name())
		return o.SortKeys(), cobra.ShellCompDirectiveNoFileComp
	})

	nodes := newTopSubcommand(top.Nodes, o, connection)
	nodes.Aliases, nodes.Example = []string{"node", "no"}, nodeExamples
	nodes.Flags().BoolVar(&o.OfCapacity, "show-capacity", false, "Give percentages of the capacity, and not of what is allocatable")

	pods := newTopSubcommand(top.Pods, o, connection)
	pods.Aliases, pods.Example = []string{"pod", "po"}, podExamples
	pods.Flags().BoolVarP(&o.AllNamespaces, "all-namespaces", "A", false, "Show the pods of all namespaces")
	pods.Flags().StringVar(&o.FieldSelector, "field-selector", "", "Field selector on metadata.name, metadata.namespace or spec.nodeName")
	pods.Flags().StringVar(&o.Node, "node", "", "Show the pods on this node, from all namespaces unless -n names one")
	pods.Flags().StringVar(&o.GroupBy, "group-by", "", "Add up the pods of each namespace, workload or node; the first and the last cover all namespaces unless -n names one")
	pods.Flags().BoolVar(&o.Containers, "containers", false, "Show each container")
	pods.Flags().BoolVar(&o.Sum, "sum", false, "Also show the sum")
	completeFlag(pods, "node", connection.completeNames("nodes"))
	completeFlag(pods, "group-by", oneOf(top.Groupings()...))

	command.AddCommand(nodes, pods)
	return command
}

func newTopSubcommand(kind top.Kind, flags *top.Options, connection *connection) *cobra.Command {
	return &cobra.Command{
		Use:               string(kind) + " [NAME]",
		Short:             "Show the usage of " + string(kind),
		Long:              "Show the usage of " + string(kind) + ", with each value's age, source and status.\n" + wideHelp,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: firstArgument(connection.completeNames(string(kind))),
		RunE: func(command *cobra.Command, args []string) error {
			o, given := *flags, command.Flags().Changed
			o.Kind = kind
			if len(args) > 0 {
				o.Name = args[0]
			}
			switch {
			case given("node") && o.Node == "":
				return errors.New("--node needs the name of a node")
			case given("interval") && !o.Watch:
				return errors.New("--interval needs --watch")
			}
			if err := o.Validate(); err != nil {
				return err
			}
			config, namespace, err := connection.load()
			if err != nil {
				return err
			}
			everywhere := kind == top.Nodes || o.AllNamespaces || o.SpansNamespaces() && !given("namespace")
			if !everywhere {
				o.Namespace = namespace
			}
			return top.Run(command.Context(), config, o, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
}
