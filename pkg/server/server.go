// Package server wires holdfast's parts together, and runs them.
package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/api/autoscaler"
	"github.com/holdfast-metrics/holdfast/pkg/checkpoint"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/health/report"
	"github.com/holdfast-metrics/holdfast/pkg/scraper"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// kubeletRefresh is the least time between two samples of a Linux kubelet.
const kubeletRefresh = 10 * time.Second

// server is the set of parts, in the order in which data flows through them.
type server struct {
	cluster    *cluster.Cluster
	scraper    *scraper.Scraper
	health     *health.Tracker
	checkpoint *checkpoint.Checkpoint // nil when turned off
	api        *api.API
	// writers write Events, the log, the state ConfigMap and Node conditions, until their context ends.
	writers []func(context.Context)

	readiness       *readiness
	findOtherServer func(context.Context) presence
}

// Run serves until ctx ends, and then until the requests in flight have ended.
func Run(ctx context.Context, o *Options, version string) error {
	if err := o.apply(); err != nil {
		return err
	}
	config, err := o.restConfig(version)
	if err != nil {
		return err
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return fmt.Errorf("connecting to kube-apiserver: %w", err)
	}
	clients, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return fmt.Errorf("connecting to kube-apiserver: %w", err)
	}

	core, registry := clients.CoreV1(), legacyregistry.Registerer()
	s := &server{cluster: cluster.New(), health: health.NewTracker(storage.NewStore(o.policy)), readiness: newReadiness()}
	s.findOtherServer = s.readiness.findOtherServer(httpClient, func(path string) string { return core.RESTClient().Get().AbsPath(path).URL().String() })
	if o.api.Targets, err = autoscaler.NewTargets(config); err != nil {
		return fmt.Errorf("connecting to kube-apiserver: %w", err)
	}
	s.api = api.New(o.api, s.cluster, s.health, registry)
	apiServer, err := o.newAPIServer(s.api, s.readiness, version)
	if err != nil {
		return err
	}
	tokens := o.kubelet.tokens(core, clients.AuthenticationV1().TokenReviews())
	connector, err := o.kubeletConnector(config, tokens, servesCertificate(apiServer))
	if err != nil {
		return err
	}
	s.scraper = scraper.New(scraper.Config{
		GiveUpAfter: o.kubelet.giveUpAfter,
		Parallel:    o.scrapeMode == modeParallel,
		Connect:     func(node *cluster.Node) scraper.Kubelet { return connector.Connect(node) },
		Exporters:   connector,

		PausedLately: s.health.Self.PausedLately,
	}, s.cluster, s.health.Store, registry)
	if o.stateConfigMap != "" {
		namespace, name := qualify(o.stateConfigMap)
		s.checkpoint = checkpoint.New(core.ConfigMaps(namespace), name, s.cluster, s.health, registry)
		s.writers = append(s.writers, s.checkpoint.Run)
	}
	if err := o.nodeCondition.addWriter(s, config); err != nil {
		return fmt.Errorf("connecting to kube-apiserver: %w", err)
	}
	s.writers = append(s.writers, report.NewReporter(s.health, report.WriteTo(core.Events(metav1.NamespaceDefault))).Run)
	registry.MustRegister(report.NewGauges(s.health, s.cluster.PodsOn))

	// Scraping outlives ctx: values must stay fresh while the server drains.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	klog.InfoS("Starting holdfast", "version", version)
	running.Go(func() { s.health.Self.Monitor(s.cluster.LostSince, s.scraper.Congested, registry)(background) })
	running.Go(func() { s.health.Run(background) })
	if tokens != nil {
		running.Go(func() { tokens.Run(background) })
	}
	running.Go(func() { s.cluster.Run(background, core.RESTClient(), o.nodeSelector) })
	running.Go(func() { o.api.Targets.Run(background) })
	running.Go(func() { s.collect(background, ctx) })
	return serve(ctx, apiServer)
}

// apply checks the options, and puts into effect those that are process-wide.
func (o *Options) apply() error {
	if err := o.generic.ComponentGlobalsRegistry.Set(); err != nil {
		return fmt.Errorf("check --feature-gates and --emulated-version: %w", err)
	}
	if err := o.validate(); err != nil {
		return err
	}
	if err := logsapi.ValidateAndApply(o.logging, o.generic.ComponentGlobalsRegistry.FeatureGateFor(o.generic.ComponentName)); err != nil {
		return fmt.Errorf("check --logging-format and the other logging flags: %w", err)
	}
	o.kubelet.warnOfInsecureTLS()
	if o.policy.Resolution < kubeletRefresh {
		klog.Warningf("--metric-resolution is %s, but Linux kubelets take a new sample only every %s or more", o.policy.Resolution, kubeletRefresh)
	}
	return nil
}

// collect restores, scrapes, saves and reports until ctx ends. serving ends earlier, when shutdown begins.
func (s *server) collect(ctx, serving context.Context) {
	if s.cluster.WaitForSync(ctx) != nil {
		return
	}
	if s.checkpoint != nil {
		s.checkpoint.Restore(ctx)
	}
	s.scraper.Start(ctx)
	s.api.Open()

	// A process that never becomes ready is likely the misconfigured one. It must neither
	// blame the nodes nor touch the state of the one that serves, not even as it exits.
	var running sync.WaitGroup
	if s.readiness.await(serving, s.health, s.scraper.Settled, s.findOtherServer) {
		for _, write := range s.writers {
			running.Go(func() { write(ctx) })
		}
	}
	<-ctx.Done()
	running.Wait()
	s.scraper.Wait()
}
