// Package cmd puts the command line together: the server, the commands under it, and the kubectl plugin.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/clearcondition"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/doctor"
	"github.com/holdfast-metrics/holdfast/pkg/cmd/top"
)

// New returns the command that a program named argv[0] is, set to the other arguments.
func New(argv []string, version string) *cobra.Command {
	var root *cobra.Command
	args := argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl-holdfast":
		root, args = newPlugin(args)
	case "kubectl_complete-holdfast": // kubectl runs this with the words so far, of which the last is to be completed.
		last := max(len(args)-1, 0)
		var words []string
		root, words = newPlugin(args[:last])
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, words, args[last:])
	default:
		root = newServeCommand(append(subcommands(), pointToHelp(doctor.NewCommand())))
	}
	root.Version, root.SilenceErrors, root.SilenceUsage = version, true, true
	root.SetVersionTemplate("holdfast {{.Version}}\n")
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	root.SetArgs(args)
	return pointToHelp(root)
}

// subcommands returns those that both the server and the plugin have.
func subcommands() []*cobra.Command {
	version := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, Run: func(command *cobra.Command, _ []string) {
		fmt.Fprintln(command.OutOrStdout(), "holdfast", command.Root().Version)
	}}
	return []*cobra.Command{pointToHelp(top.NewCommand()), pointToHelp(clearcondition.NewCommand()), pointToHelp(version)}
}

// newPlugin returns the kubectl plugin, which is doctor with the other commands under it, and the arguments to give it.
func newPlugin(args []string) (*cobra.Command, []string) {
	command := doctor.NewCommand()
	command.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl holdfast"}
	command.CompletionOptions.DisableDefaultCmd = true
	if len(args) > 0 && args[0] == "doctor" {
		return command, args[1:] // so "doctor top" is still about a node of that name
	}
	command.AddCommand(subcommands()...)
	return command, args
}

// pointToHelp makes the error for a bad flag name the help of the command that was given it. Call it before the command has a parent.
func pointToHelp(command *cobra.Command) *cobra.Command {
	own := command.FlagErrorFunc()
	command.SetFlagErrorFunc(func(given *cobra.Command, err error) error {
		return own(given, fmt.Errorf("%w (see %s --help)", err, given.CommandPath()))
	})
	return command
}

// Run executes the command, and returns the process's exit code. An error may choose that, and may have no text.
func Run(ctx context.Context, command *cobra.Command) int {
	err := command.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(command.ErrOrStderr(), strings.TrimSpace("Error: "+err.Error()+"\n"+client.Fix(err)))
	}
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}
