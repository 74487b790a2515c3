package server

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	modeAdaptive = "adaptive"
	modeParallel = "parallel"

	defaultGiveUpAfter = 3 * time.Minute
)

// The libraries keep one feature gate per process, and close it when its flag is defined.
func init() {
	utilruntime.Must(logsapi.AddFeatureGates(utilfeature.DefaultMutableFeatureGate))
}

// Options holds the flags. Those that metrics-server has keep its meanings and defaults.
type Options struct {
	kubeconfig     string
	nodeSelector   string
	scrapeMode     string
	stateConfigMap string
	customMetrics  bool
	policy         storage.Policy
	api            api.Config
	kubelet        kubeletOptions
	exporters      exporterOptions
	nodeCondition  nodeConditionOptions

	// The library's RecommendedOptions would also link in etcd and admission, which adds 7 MiB of resident memory.
	generic        *genericoptions.ServerRunOptions
	serving        *genericoptions.SecureServingOptionsWithLoopback
	authentication *genericoptions.DelegatingAuthenticationOptions
	authorization  *genericoptions.DelegatingAuthorizationOptions
	audit          *genericoptions.AuditOptions
	features       *genericoptions.FeatureOptions
	logging        *logsapi.LoggingConfiguration
}

type kubeletOptions struct {
	addressTypes      []string
	port              int
	useNodeStatusPort bool
	giveUpAfter       time.Duration
	maxResponseSize   resource.QuantityValue

	insecureTLS, plainHTTP    bool
	caFile, certFile, keyFile string
	serviceAccount            string
	sendToken                 bool
}

// addressTypes returns every type of node address, in the default order of preference.
func addressTypes() []string {
	return []string{
		string(corev1.NodeHostName), string(corev1.NodeInternalDNS), string(corev1.NodeInternalIP),
		string(corev1.NodeExternalDNS), string(corev1.NodeExternalIP),
	}
}

// NewOptions returns options at their defaults, and the flags that set them.
func NewOptions() (*Options, *cliflag.NamedFlagSets) {
	o := &Options{
		generic:        genericoptions.NewServerRunOptions(),
		serving:        genericoptions.NewSecureServingOptions().WithLoopback(),
		authentication: genericoptions.NewDelegatingAuthenticationOptions(),
		authorization:  genericoptions.NewDelegatingAuthorizationOptions(),
		audit:          genericoptions.NewAuditOptions(),
		features:       genericoptions.NewFeatureOptions(),
		logging:        logsapi.NewLoggingConfiguration(),
	}
	o.serving.Required = true
	// The library has since begun to delete old audit logs by default. metrics-server keeps them.
	o.audit.LogOptions.MaxAge, o.audit.LogOptions.MaxBackups = 0, 0

	sets := &cliflag.NamedFlagSets{}
	o.addScrapingFlags(sets)
	o.addStalenessFlags(sets)
	sets.FlagSet("autoscaling").BoolVar(&o.customMetrics, "custom-metrics", false,
		"Also serve pods' CPU and memory as custom.metrics.k8s.io/v1beta2, with estimates for pods on a node in trouble. It needs an APIService, and is of use only beside another server.")
	o.addKubeletFlags(sets)
	o.exporters.addFlags(sets.FlagSet("exporter"))
	o.nodeCondition.addFlags(sets.FlagSet("node condition"))

	o.generic.AddUniversalFlags(sets.FlagSet("generic"))
	o.serving.AddFlags(sets.FlagSet("secure serving"))
	o.authentication.AddFlags(sets.FlagSet("authentication"))
	o.authorization.AddFlags(sets.FlagSet("authorization"))
	o.audit.AddFlags(sets.FlagSet("audit"))
	o.features.AddFlags(sets.FlagSet("features"))
	logsapi.AddFlags(o.logging, sets.FlagSet("logging"))
	sets.FlagSet("features").Lookup("enable-priority-and-fairness").Usage =
		"Has no effect. kube-apiserver applies its own before it passes a request on."
	return o, sets
}

func (o *Options) addScrapingFlags(sets *cliflag.NamedFlagSets) {
	fs := sets.FlagSet("scraping")
	fs.StringVar(&o.kubeconfig, "kubeconfig", "",
		"Kubeconfig with the credentials for kube-apiserver and the kubelets. Empty means the pod's service account.")
	fs.DurationVar(&o.policy.Resolution, "metric-resolution", time.Minute,
		"Time between two scrapes of a node. At least 1s; under 10s, Linux kubelets mostly repeat themselves.")
	fs.StringVarP(&o.nodeSelector, "node-selector", "l", "",
		"Label selector for the nodes to scrape and serve, such as pool=batch,zone!=b. Empty means all.")
	fs.StringVar(&o.scrapeMode, "scrape-mode", modeAdaptive,
		"adaptive asks a healthy node for one endpoint; parallel asks for both the summary and /metrics/resource in every round.")
}

func (o *Options) addStalenessFlags(sets *cliflag.NamedFlagSets) {
	fs := sets.FlagSet("staleness")
	fs.DurationVar(&o.policy.StaleHold, "stale-hold", 24*time.Hour,
		"How long stale nodes are served to everyone, and stale pods to interactive clients. 0 serves nothing stale.")
	fs.DurationVar(&o.policy.ControllerHold, "stale-hold-for-controllers", 90*time.Second,
		"How long stale pods are served to other clients. The HPA gets them only where they cannot remove a replica. --stale-hold caps it.")
	fs.StringSliceVar(&o.api.InteractiveClients, "interactive-clients", []string{"kubectl", "oc", "curl", "Mozilla", "holdfast"},
		"User-Agent products that count as interactive clients, in any letter case.")
	fs.BoolVar(&o.api.Warnings, "stale-warnings", true,
		"Send a Warning header that names the nodes with stale or missing values, to every client but kube-controller-manager.")
	fs.StringVar(&o.stateConfigMap, "state-configmap", "holdfast-state",
		"Existing ConfigMap in which held values outlive a restart, as NAME or NAMESPACE/NAME. "+
			"The namespace defaults to holdfast's own, or kube-system outside a cluster. Empty turns this off.")
}

func (o *Options) addKubeletFlags(sets *cliflag.NamedFlagSets) {
	fs, k := sets.FlagSet("kubelet"), &o.kubelet
	fs.StringSliceVar(&k.addressTypes, "kubelet-preferred-address-types", addressTypes(),
		"Types of node address to try, in order, in any letter case.")
	fs.IntVar(&k.port, "kubelet-port", 10250, "Port on which kubelets listen.")
	fs.BoolVar(&k.useNodeStatusPort, "kubelet-use-node-status-port", false,
		"Use the port in each node's status, where it has one, instead of --kubelet-port.")
	fs.DurationVar(&o.policy.RequestTimeout, "kubelet-request-timeout", 10*time.Second,
		"How long a kubelet may take before its other endpoint is asked as well. A later answer still counts.")
	fs.DurationVar(&k.giveUpAfter, "kubelet-give-up-after", defaultGiveUpAfter,
		"When an unanswered request is abandoned. Keep it past the kubelet's own runtime timeout of 2m, or calls pile up in a hung runtime.")
	k.maxResponseSize.Quantity = resource.MustParse("16Mi")
	fs.Var(&k.maxResponseSize, "kubelet-max-response-size",
		"Largest answer accepted, after decompression. /metrics/cadvisor may be four times as large.")
	fs.StringVar(&k.caFile, "kubelet-certificate-authority", "",
		"File with the authority that signs kubelets' serving certificates. Empty means the cluster's.")
	fs.StringVar(&k.certFile, "kubelet-client-certificate", "", "File with a client certificate to present to kubelets.")
	fs.StringVar(&k.keyFile, "kubelet-client-key", "", "File with the key of --kubelet-client-certificate.")
	fs.StringVar(&k.serviceAccount, "kubelet-service-account", "",
		"Service account whose short-lived tokens kubelets get, in place of holdfast's own credentials. "+
			"It is in holdfast's namespace, or kube-system outside a cluster.")
	fs.BoolVar(&k.sendToken, "kubelet-send-token", true, "False sends kubelets no token at all, for use with --kubelet-client-certificate.")
	fs.BoolVar(&k.insecureTLS, "kubelet-insecure-tls", false,
		"Accept any kubelet certificate. Whoever answers at a node's address then receives the token that kubelets get, and can make up that node's figures.")
	fs.BoolVar(&k.plainHTTP, "deprecated-kubelet-completely-insecure", false,
		"Talk to kubelets in plain HTTP, with no credentials. Deprecated.")
}
