package testbed

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const defaultStateConfigMap = "holdfast-state"

// Server is one replica of a metrics server. The zero value is holdfast as its manifests run it.
type Server struct {
	// Binary defaults to Bed.Holdfast.
	Binary string
	// Args follow the bed's own, and so override them. Env is added to a nearly empty environment.
	Args, Env []string
	// MetricsServerRBAC runs it under an account with only metrics-server's permissions.
	MetricsServerRBAC bool
	// StateConfigMap is created and granted in place of holdfast-state, and passed as --state-configmap.
	StateConfigMap string
	// SelfSigned leaves the server to make its own certificate, which nobody then verifies.
	SelfSigned bool

	// The rest is set by StartServer.

	*Process
	Port int
	// Config reaches this replica directly, as the cluster's administrator.
	Config *rest.Config
}

// StartServer runs a server under its own ServiceAccount, and does not wait for it.
func (b *Bed) StartServer(ctx context.Context, s *Server) (err error) {
	account, token, err := b.createAccount(ctx, s)
	if err != nil {
		return err
	}
	if s.Port, err = freePort(); err != nil {
		return err
	}
	name := fmt.Sprint(account, "-", s.Port)
	kubeconfig := b.path(name + ".kubeconfig")
	if err := b.writeKubeconfig(kubeconfig, b.Config.Host, &clientcmdapi.AuthInfo{Token: token}); err != nil {
		return err
	}
	s.Config = rest.CopyConfig(b.Config)
	s.Config.Host = "https://" + loopback(s.Port)

	args := []string{
		"--kubeconfig=" + kubeconfig,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
		"--bind-address=127.0.0.1",
		fmt.Sprint("--secure-port=", s.Port),
		"--kubelet-use-node-status-port",
		"--metric-resolution=15s",
	}
	if s.SelfSigned {
		args = append(args, "--cert-dir="+b.path(name+"-certs"))
		s.Config.CAFile, s.Config.Insecure = "", true
	} else {
		args = append(args, "--tls-cert-file="+b.path("serving.crt"), "--tls-private-key-file="+b.path("serving.key"))
	}
	if s.StateConfigMap != "" {
		args = append(args, "--state-configmap="+s.StateConfigMap)
	}
	s.Process, err = b.startProcess(name, cmp.Or(s.Binary, b.Holdfast()), append(args, s.Args...), s.Env)
	return err
}

// Probe returns an error, which quotes the body, unless a path such as /livez
// gives status 200. Like a kubelet's probe, it has no credentials.
func (s *Server) Probe(ctx context.Context, path string) error {
	return probe(ctx, rest.AnonymousClientConfig(s.Config), path)
}

// AwaitReady waits until /readyz passes.
func (s *Server) AwaitReady(ctx context.Context) error {
	return s.await(ctx, func(ctx context.Context) error { return s.Probe(ctx, "/readyz") })
}
