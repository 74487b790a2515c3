package testbed

import (
	"errors"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

const frontProxyUser = "front-proxy"

// createCredentials writes the cluster's keys to Dir, and makes the administrator's clients.
func (b *Bed) createCredentials(apiPort int) (err error) {
	if err := b.writeKeys(); err != nil {
		return err
	}
	b.Kubeconfig = b.path("admin.kubeconfig")
	admin := &clientcmdapi.AuthInfo{ClientCertificate: b.path("admin.crt"), ClientKey: b.path("admin.key")}
	if err := b.writeKubeconfig(b.Kubeconfig, "https://"+loopback(apiPort), admin); err != nil {
		return err
	}
	if b.Config, err = clientcmd.BuildConfigFromFlags("", b.Kubeconfig); err != nil {
		return err
	}
	b.Config.QPS = -1 // no client-side rate limit
	if b.Client, err = kubernetes.NewForConfig(b.Config); err != nil {
		return err
	}
	b.Dynamic, err = dynamic.NewForConfig(b.Config)
	return err
}

func (b *Bed) writeKeys() error {
	b.ca = pki.NewAuthority("cluster")
	// The front proxy has its own authority, or any client could claim to be anyone.
	proxyCA := pki.NewAuthority("front-proxy")
	return errors.Join(
		b.ca.Write(b.path("ca")),
		proxyCA.Write(b.path("proxy-ca")),
		// One certificate serves kube-apiserver and every metrics server.
		b.ca.Server("localhost", "127.0.0.1", serviceName+".kube-system.svc").Write(b.path("serving")),
		b.ca.Client("admin", "system:masters").Write(b.path("admin")),
		proxyCA.Client(frontProxyUser).Write(b.path("proxy")),
		pki.NewAuthority("service-account-tokens").Write(b.path("token")),
	)
}

func (b *Bed) writeKubeconfig(path, server string, user *clientcmdapi.AuthInfo) error {
	const name = "testbed"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthority: b.path("ca.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
