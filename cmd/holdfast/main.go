// Command holdfast serves metrics.k8s.io, and keeps the last good values of
// kubelets that stop answering. Named kubectl-holdfast, it is a kubectl plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	command, args := newDoctorCommand(), argv[1:]
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == "kubectl-holdfast" {
		command.Version = version
		command.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl holdfast"}
		command.CompletionOptions.DisableDefaultCmd = true
		if len(args) > 0 && args[0] == "doctor" {
			args = args[1:] // so "doctor top" is still about a node of that name
		} else {
			command.AddCommand(newTopCommand(), newClearCommand())
		}
	} else {
		command = newServeCommand(command, newTopCommand(), newClearCommand())
	}
	command.SetVersionTemplate("holdfast {{.Version}}\n")
	command.SetArgs(args)
	command.SilenceErrors, command.SilenceUsage = true, true
	return command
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
