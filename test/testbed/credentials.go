package testbed

import (
	"errors"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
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

func (b *Bed) writeKeys() (err error) {
	if b.ca, err = newAuthority("cluster"); err != nil {
		return err
	}
	// The front proxy has its own authority, or any client could claim to be anyone.
	proxyCA, err := newAuthority("front-proxy")
	if err != nil {
		return err
	}
	// One certificate serves kube-apiserver and every metrics server.
	serving, servingErr := b.ca.issueServer("localhost", "127.0.0.1", serviceName+".kube-system.svc")
	admin, adminErr := b.ca.issueClient("admin", "system:masters")
	proxy, proxyErr := proxyCA.issueClient(frontProxyUser)
	tokenSigner, tokenErr := newAuthority("service-account-tokens")
	if err := errors.Join(servingErr, adminErr, proxyErr, tokenErr); err != nil {
		return err
	}
	return errors.Join(
		b.ca.write(b.path("ca")),
		proxyCA.write(b.path("proxy-ca")),
		serving.write(b.path("serving")),
		admin.write(b.path("admin")),
		proxy.write(b.path("proxy")),
		tokenSigner.write(b.path("token")),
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
