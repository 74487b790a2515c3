package client

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// The resources that a command line can name.
const (
	Nodes       = "nodes"
	Pods        = "pods"
	Namespaces  = "namespaces"
	Autoscalers = "horizontalpodautoscalers"
)

// ParseObject reads TYPE, TYPE/NAME or TYPE NAME as kubectl does: the type may be singular, plural or short,
// in any letter case, and followed by its version and group. The resource is "" for any other type.
func ParseObject(args ...string) (resource, name string) {
	kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	for resource, short := range map[string]string{Nodes: "no", Pods: "po", Namespaces: "ns", Autoscalers: "hpa"} {
		if kind == resource || kind+"s" == resource || kind == short || kind == short+"s" {
			return resource, name
		}
	}
	return "", name
}

// CheckOneOf returns an error if a flag has a value, and it is none of those allowed.
func CheckOneOf(flag, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	last := len(allowed) - 1
	return fmt.Errorf("%s must be %s or %s, not %q", flag, strings.Join(allowed[:last], ", "), allowed[last], value)
}

// CompleteFlag says how a shell completes one of the command's flags.
func CompleteFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, complete))
}

// OneOf offers a shell these values.
func OneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// FirstArgument offers nothing once the command has an argument.
func FirstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, args, prefix)
	}
}
