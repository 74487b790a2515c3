package server

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/scraper/client"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// restConfig returns the configuration for talking to kube-apiserver.
func (o *Options) restConfig(version string) (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if o.kubeconfig != "" {
		loader := &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.kubeconfig}
		config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(loader, &clientcmd.ConfigOverrides{}).ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("--kubeconfig must name a usable kubeconfig: %w", err)
		}
	} else if err != nil {
		return nil, fmt.Errorf("outside a cluster, --kubeconfig is required: %w", err)
	}
	config.UserAgent = "holdfast/" + version
	config.ContentType = runtime.ContentTypeProtobuf
	return config, nil
}

// kubeletConnector reaches exporters by way of base, and kubelets also with its credentials and trust, except where flags say otherwise.
func (o *Options) kubeletConnector(base *rest.Config, tokens *client.Tokens, isOwn func(*x509.Certificate) bool) (*client.Connector, error) {
	k, config := &o.kubelet, o.kubelet.credentials(base, tokens)
	if k.insecureTLS || k.caFile != "" {
		config.Insecure, config.CAFile, config.CAData = k.insecureTLS, k.caFile, nil
	}
	if k.certFile != "" {
		config.CertFile, config.CertData, config.KeyFile, config.KeyData = k.certFile, nil, k.keyFile, nil
	}
	for flag, file := range map[string]string{
		"--kubelet-certificate-authority": k.caFile, "--kubelet-client-certificate": k.certFile, "--kubelet-client-key": k.keyFile,
	} {
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, fmt.Errorf("%s must name a PEM file: %w", flag, err)
		}
	}

	e := &o.exporters
	return client.NewConnector(client.Config{
		REST: config, PlainHTTP: k.plainHTTP, IsOwnCertificate: isOwn,
		AddressTypes: k.addressTypes, Port: k.port, UseNodeStatusPort: k.useNodeStatusPort,
		ExporterPorts:         map[source.Server]int{source.WindowsExporter: e.windowsPort, source.NodeExporter: e.nodePort},
		ExporterAuthorityFile: e.caFile, ExporterServerName: e.serverName,
		MaxResponseBytes: k.maxResponseSize.Value(), Resolution: o.policy.Resolution, RequestTimeout: o.policy.RequestTimeout,
	})
}

// credentials returns base with only the credentials that kubelets are to get.
// tokens is nil unless they get those of --kubelet-service-account.
func (k *kubeletOptions) credentials(base *rest.Config, tokens *client.Tokens) *rest.Config {
	if tokens == nil && k.sendToken {
		return rest.CopyConfig(base)
	}
	config := rest.AnonymousClientConfig(base)
	if tokens != nil {
		config.WrapTransport = tokens.Wrap
	} else { // a kubeconfig's certificate may be the very thing that is meant to stand in for the token
		config.CertFile, config.CertData, config.KeyFile, config.KeyData = base.CertFile, base.CertData, base.KeyFile, base.KeyData
	}
	return config
}

// tokens returns the source of the kubelets' tokens, or nil if they get holdfast's own or none.
func (k *kubeletOptions) tokens(core corev1client.ServiceAccountsGetter, reviews client.Reviews) *client.Tokens {
	if k.serviceAccount == "" || !k.sendToken || k.plainHTTP {
		return nil
	}
	namespace, name := qualify(k.serviceAccount)
	return client.NewTokens(core.ServiceAccounts(namespace), reviews, name)
}

// warnOfInsecureTLS says what --kubelet-insecure-tls gives away.
func (k *kubeletOptions) warnOfInsecureTLS() {
	if !k.insecureTLS {
		return
	}
	gets := "holdfast's own token, which can list every pod and node. --kubelet-service-account would send one that cannot."
	if !k.sendToken {
		gets = "no token."
	} else if k.serviceAccount != "" {
		gets = "a short-lived token of the service account " + k.serviceAccount + ", which reads every kubelet's metrics."
	}
	klog.Warning("--kubelet-insecure-tls is set. Whoever answers at a node's address can make up that node's figures, and gets " + gets)
}

// qualify splits NAMESPACE/NAME. A bare NAME is in holdfast's own namespace, or in kube-system outside a cluster.
func qualify(given string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(given, "/"); qualified {
		return namespace, name
	}
	if own, err := os.ReadFile(namespaceFile); err == nil {
		return strings.TrimSpace(string(own)), given
	}
	return metav1.NamespaceSystem, given
}
