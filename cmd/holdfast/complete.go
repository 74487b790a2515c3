package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/holdfast-metrics/holdfast/pkg/cmd/client"
)

// completionTimeout is how long a shell may hang on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// addCompletionCommand adds "completion SHELL", with cobra's plain help in place of the server's sections of flags.
func addCompletionCommand(root *cobra.Command) {
	root.CompletionOptions.DisableDefaultCmd = false
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	utilruntime.Must(err)
	var plain cobra.Command
	completion.SetHelpFunc(plain.HelpFunc())
	completion.SetUsageFunc(plain.UsageFunc())
}

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(command.RegisterFlagCompletionFunc(flag, complete))
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// firstArgument offers nothing once the command has an argument.
func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(command, args, prefix)
	}
}

// completeFlags completes --namespace and --context.
func (c *connection) completeFlags(command *cobra.Command) {
	completeFlag(command, "namespace", c.completeNames("namespaces"))
	completeFlag(command, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := c.loading.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

// completeNames offers the names of "nodes", "namespaces" or "pods". A shell has no place for an error, so a failure offers nothing.
func (c *connection) completeNames(resource string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := c.names(ctx, resource)
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *connection) names(ctx context.Context, resource string) (names []string, err error) {
	config, namespace, err := c.load()
	if err != nil {
		return nil, err
	}
	api, err := client.New(config, "completion", nil)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	q := client.Query{Version: "v1", Resource: resource, As: client.Metadata}
	if resource == "pods" {
		q.Namespace, q.Fields = namespace, "status.phase=Running"
	}
	err = client.Each(ctx, api, q, func(object *metav1.PartialObjectMetadata, _ client.Cells) { names = append(names, object.Name) })
	return names, err
}
