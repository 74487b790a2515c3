// Command holdfast serves metrics.k8s.io, and keeps the last good values of
// kubelets that stop answering. Named kubectl-holdfast, it is a kubectl plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/logs"
)

// version is set by the linker.
var version = "unknown"

func main() {
	logs.InitLogs()
	code := run(genericapiserver.SetupSignalContext(), newCommand(os.Args))
	logs.FlushLogs()
	os.Exit(code)
}

// newCommand returns the command that a program of this name is, set to these arguments.
func newCommand(argv []string) *cobra.Command {
	var command *cobra.Command
	args := argv[1:]
	switch strings.TrimSuffix(filepath.Base(argv[0]), ".exe") {
	case "kubectl-holdfast":
		command, args = newPlugin(args)
	case "kubectl_complete-holdfast": // kubectl runs this with the words so far, of which the last is to be completed.
		last := max(len(args)-1, 0)
		var words []string
		command, words = newPlugin(args[:last])
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, words, args[last:])
	default:
		command = newServeCommand(newDoctorCommand(), newTopCommand(), newClearCommand())
		addCompletionCommand(command)
	}
	command.SetVersionTemplate("holdfast {{.Version}}\n")
	command.SetArgs(args)
	command.SilenceErrors, command.SilenceUsage = true, true
	return command
}

// newPlugin returns the kubectl plugin, which is doctor with the other commands under it, and the arguments to give it.
func newPlugin(args []string) (*cobra.Command, []string) {
	command := newDoctorCommand()
	command.Version = version
	command.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl holdfast"}
	command.CompletionOptions.DisableDefaultCmd = true
	if len(args) > 0 && args[0] == "doctor" {
		return command, args[1:] // so "doctor top" is still about a node of that name
	}
	command.AddCommand(newTopCommand(), newClearCommand())
	return command, args
}

// run executes the command, and returns the process's exit code.
func run(ctx context.Context, command *cobra.Command) int {
	err := command.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(command.ErrOrStderr(), "Error:", err)
	}
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}
