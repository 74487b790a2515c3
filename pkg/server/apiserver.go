package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/runtime/serializer"
	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/features"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/api/custom"
	"github.com/holdfast-metrics/holdfast/pkg/api/openapi"
	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
)

// newAPIServer returns a server for the metrics API that is listening but not yet serving.
func (o *Options) newAPIServer(metrics *api.API, ready *readiness, version string) (*genericapiserver.GenericAPIServer, error) {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		// Outside a cluster these have no default, and most users have only one kubeconfig.
		o.authentication.RemoteKubeConfigFile = cmp.Or(o.authentication.RemoteKubeConfigFile, o.kubeconfig)
		o.authorization.RemoteKubeConfigFile = cmp.Or(o.authorization.RemoteKubeConfigFile, o.kubeconfig)
	}
	if err := o.serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return nil, fmt.Errorf("--cert-dir must be writable, unless --tls-cert-file is given: %w", err)
	}

	scheme := api.NewScheme()
	config := genericapiserver.NewConfig(serializer.NewCodecFactory(scheme))
	// Priority and fairness would need RBAC that metrics-server's manifests do not grant.
	o.features.EnablePriorityAndFairness = false
	if err := errors.Join(o.generic.ApplyTo(config), o.features.ApplyTo(config, nil, nil), o.audit.ApplyTo(config)); err != nil {
		return nil, fmt.Errorf("applying the generic, feature and audit flags: %w", err)
	}
	if err := o.serving.ApplyToConfig(config); err != nil {
		return nil, fmt.Errorf("check --secure-port, --bind-address and the --tls flags: %w", err)
	}
	if err := o.authentication.ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return nil, fmt.Errorf("setting up delegated authentication: %w", err)
	}
	if err := o.authorization.ApplyTo(&config.Authorization); err != nil {
		return nil, fmt.Errorf("setting up delegated authorization: %w", err)
	}

	namer := openapinamer.NewDefinitionNamer(scheme, holdfast.OwnScheme())
	config.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(openapi.GetOpenAPIDefinitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.Info.Version = "holdfast", version
	config.OpenAPIV3Config.Info.Title, config.OpenAPIV3Config.Info.Version = "holdfast", version
	config.BuildHandlerChainFunc = handlerChain(metrics, ready)
	config.SecureServing.Listener = overload.CutOffStalledConnections(config.SecureServing.Listener)
	overload.ExemptProbes(config)
	config.AddReadyzChecks(ready)

	server, err := config.Complete(nil).New("holdfast", genericapiserver.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	if o.customMetrics {
		if err := custom.Install(server, metrics); err != nil {
			return nil, err
		}
	}
	return server, metrics.Install(server, scheme)
}

// handlerChain puts holdfast's filters in and around the library's, which authenticate and authorize.
func handlerChain(metrics *api.API, ready *readiness) func(http.Handler, *genericapiserver.Config) http.Handler {
	return func(handler http.Handler, config *genericapiserver.Config) http.Handler {
		if config.FeatureGate.Enabled(features.APIResponseCompression) {
			handler = api.WithCompression(handler)
		}
		handler = overload.WithUserShare(overload.WithTurns(ready.withInstance(metrics.WithAudience(handler))), config)
		return overload.CutOffStalledStreams(genericapiserver.DefaultBuildHandlerChain(handler, config))
	}
}

// drainTimeout is how long requests get to finish at shutdown. With the chart's shutdown
// delay before it, and a last save after it, the process is gone within a pod's 30 s of grace.
const drainTimeout = 10 * time.Second

// serve returns once ctx has ended, and the requests in flight have ended too or had their time.
func serve(ctx context.Context, server *genericapiserver.GenericAPIServer) error {
	drained := make(chan error, 1)
	go func() { drained <- server.PrepareRun().RunWithContext(ctx) }()
	select {
	case err := <-drained:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-drained:
		return err
	case <-time.After(server.ShutdownDelayDuration + drainTimeout):
		klog.InfoS("Exiting without waiting longer for slow clients", "waited", drainTimeout)
		return nil
	}
}

// servesCertificate returns a test for the certificate that the server presents now.
func servesCertificate(server *genericapiserver.GenericAPIServer) func(*x509.Certificate) bool {
	return func(peer *x509.Certificate) bool {
		chain, _ := server.SecureServingInfo.Cert.CurrentCertKeyContent()
		leaf, _ := pem.Decode(chain)
		return leaf != nil && bytes.Equal(leaf.Bytes, peer.Raw)
	}
}
