package server

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/holdfast-metrics/holdfast/pkg/kubelet"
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

// kubeletConnector reaches kubelets with the credentials and trust of base, except where flags say otherwise.
func (o *Options) kubeletConnector(base *rest.Config, isOwn func(*x509.Certificate) bool) (*kubelet.Connector, error) {
	k, config := &o.kubelet, rest.CopyConfig(base)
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

	connector, err := kubelet.NewConnector(kubelet.Config{
		REST:              config,
		PlainHTTP:         k.plainHTTP,
		AddressTypes:      k.addressTypes,
		Port:              k.port,
		UseNodeStatusPort: k.useNodeStatusPort,
		MaxResponseBytes:  k.maxResponseSize.Value(),
		Resolution:        o.policy.Resolution,
		IsOwnCertificate:  isOwn,
	})
	if err != nil {
		return nil, fmt.Errorf("check --kubelet-certificate-authority, --kubelet-client-certificate and --kubelet-client-key: %w", err)
	}
	return connector, nil
}

func (o *Options) stateConfigMapName() (namespace, name string) {
	if namespace, name, qualified := strings.Cut(o.stateConfigMap, "/"); qualified {
		return namespace, name
	}
	if own, err := os.ReadFile(namespaceFile); err == nil {
		return strings.TrimSpace(string(own)), o.stateConfigMap
	}
	return metav1.NamespaceSystem, o.stateConfigMap
}
