package main

import (
	"fmt"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // A kubeconfig that works for kubectl should work here.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connection is kubectl's flags for reaching a cluster.
type connection struct {
	loading   *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func newConnection(flags *pflag.FlagSet) *connection {
	c := &connection{loading: clientcmd.NewDefaultClientConfigLoadingRules()}
	flags.StringVar(&c.loading.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.Timeout.Description = "How long to wait for one request, such as 30s; 0 means 15s"
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
	return c
}

// load returns the configuration, and the namespace that -n or the context names.
func (c *connection) load() (config *rest.Config, namespace string, err error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.loading, &c.overrides)
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return config, namespace, nil
}
