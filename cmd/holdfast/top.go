package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/holdfast-metrics/holdfast/internal/cli/top"
)

func newTopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "top",
		Short: "Show the usage of nodes or pods, with each value's age, source and status",
		Long:  "Show what kubectl top does, and each value's age, source and status. It also works where holdfast runs beside another server.",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("say what to show: top nodes, or top pods") },
	}
	var o top.Options
	var allNamespaces bool
	flags := command.PersistentFlags()
	flags.StringVarP(&o.LabelSelector, "selector", "l", "", "Label selector for what to show")
	flags.StringVar(&o.SortBy, "sort-by", "", "Sort by cpu or memory, the largest first")
	flags.BoolVar(&o.NoHeaders, "no-headers", false, "Print no headers")
	flags.BoolVar(&o.ShowSwap, "show-swap", false, "Also show swap")
	flags.BoolVar(&o.OnlyStale, "stale", false, "Show only what is not fresh")
	flags.Bool("use-protocol-buffers", true, "Has no effect")
	connection := newConnection(flags)

	subcommand := func(kind string, aliases []string, show func(*top.Client, context.Context, top.Options, io.Writer) error) *cobra.Command {
		return &cobra.Command{
			Use: kind + " [NAME]", Aliases: aliases, Short: "Show the usage of " + kind, Args: cobra.MaximumNArgs(1),
			RunE: func(command *cobra.Command, args []string) error {
				switch {
				case o.SortBy != "" && o.SortBy != "cpu" && o.SortBy != "memory":
					return fmt.Errorf("--sort-by must be cpu or memory, not %q", o.SortBy)
				case len(args) > 0 && (o.LabelSelector != "" || o.FieldSelector != "" || allNamespaces):
					return errors.New("a name cannot be given together with a selector or --all-namespaces")
				case len(args) > 0:
					o.Name = args[0]
				}
				config, namespace, err := connection.load()
				if err != nil {
					return err
				}
				if !allNamespaces {
					o.Namespace = namespace
				}
				client, err := top.Connect(command.Context(), config, command.ErrOrStderr())
				if err != nil {
					return err
				}
				return show(client, command.Context(), o, command.OutOrStdout())
			},
		}
	}
	nodes, pods := subcommand("nodes", []string{"node", "no"}, (*top.Client).Nodes), subcommand("pods", []string{"pod", "po"}, (*top.Client).Pods)
	nodes.Flags().BoolVar(&o.OfCapacity, "show-capacity", false, "Give percentages of the capacity, and not of what is allocatable")
	pods.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "Show the pods of all namespaces")
	pods.Flags().StringVar(&o.FieldSelector, "field-selector", "", "Field selector on metadata.name, metadata.namespace or spec.nodeName")
	pods.Flags().BoolVar(&o.Containers, "containers", false, "Show each container")
	pods.Flags().BoolVar(&o.Sum, "sum", false, "Also show the sum")
	command.AddCommand(nodes, pods)
	return command
}
