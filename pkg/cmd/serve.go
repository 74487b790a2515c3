package cmd

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/server"
)

const helpColumns = 120

func newServeCommand(subcommands []*cobra.Command) *cobra.Command {
	options, flagSets := server.NewOptions()
	command := &cobra.Command{
		Use: "holdfast",
		Long: "holdfast serves metrics.k8s.io in place of metrics-server. When a kubelet stops\n" +
			"answering, its last good values stay, marked as stale.\n\n" +
			"Other commands, each with a --help of its own:\n" +
			"  holdfast doctor [NODE]         say what is wrong with a cluster's metrics\n" +
			"  holdfast top nodes|pods        show usage, with each value's age, source and status\n" +
			"  holdfast clear-node-condition  remove holdfast's condition from Nodes\n" +
			"  holdfast completion SHELL      print a script for shell completion\n" +
			"  holdfast version               print the version",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			tuneGarbageCollector()
			return server.Run(command.Context(), options, command.Version)
		},
	}
	flagSets.FlagSet("scraping").Bool("version", false, "Print the version and exit.")
	for _, set := range flagSets.FlagSets {
		command.Flags().AddFlagSet(set)
	}
	cliflag.SetUsageAndHelpFunc(command, *flagSets, helpColumns)

	command.AddCommand(subcommands...)
	command.InitDefaultCompletionCmd()
	var plain cobra.Command
	for _, subcommand := range command.Commands() {
		// It would otherwise inherit the sections of flags that it does not have.
		subcommand.SetHelpFunc(plain.HelpFunc())
		subcommand.SetUsageFunc(plain.UsageFunc())
	}
	return command
}

// tuneGarbageCollector sets what GOGC and GOMEMLIMIT would, unless they are set.
func tuneGarbageCollector() {
	// Scraping makes little garbage, so collecting sooner costs a few millicores
	// and saves a seventh of the heap.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
	// Near the container's limit, working harder beats being killed.
	if _, err := memlimit.Set(memlimit.WithRatio(0.9)); err != nil {
		klog.V(1).InfoS("Found no memory limit to follow", "err", err)
	}
}
