package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig that works for kubectl should work here.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// completionTimeout is how long a shell may hang on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// Connection is kubectl's flags for reaching a cluster.
type Connection struct {
	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

// NewConnection gives the flags, with their completion, to a command and to those under it.
func NewConnection(command *cobra.Command) *Connection {
	c, flags := &Connection{loading: clientcmd.NewDefaultClientConfigLoadingRules()}, command.PersistentFlags()
	flags.StringVar(&c.loading.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.Timeout.Description = "How long to wait for one request, such as 30s; 0 means 15s"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	CompleteFlag(command, "namespace", c.CompleteNames(Namespaces))
	CompleteFlag(command, "context", func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		if config, err := c.loading.Load(); err == nil {
			names = slices.Sorted(maps.Keys(config.Contexts))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	})
	return c
}

// Connect loads the kubeconfig, and returns a client as New does.
func (c *Connection) Connect(command string, warnings rest.WarningHandler) (*Client, error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.loading, &c.overrides)
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	api, err := New(config, command, warnings)
	if err == nil {
		api.Namespace, _, err = loader.Namespace()
	}
	return api, err
}

// NamespaceGiven reports whether -n names a namespace.
func (c *Connection) NamespaceGiven() bool { return c.overrides.Context.Namespace != "" }

// CompleteNames offers the names of Nodes, Namespaces or Pods.
// A shell has no place for an error, so a failure offers nothing.
func (c *Connection) CompleteNames(resource string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		api, err := c.Connect("completion", nil)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer api.Close()
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		q := Query{Version: "v1", Resource: resource}
		if resource == Pods {
			q.Namespace, q.Fields = api.Namespace, "status.phase=Running"
		}
		_ = EachMetadata(ctx, api, q, func(object *metav1.ObjectMeta) { names = append(names, object.Name) })
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}
