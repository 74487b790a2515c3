package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func parse(args string) (*Options, error) {
	o, sets := NewOptions()
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, set := range sets.FlagSets {
		all.AddFlagSet(set)
	}
	if err := all.Parse(strings.Fields(args)); err != nil {
		return nil, err
	}
	return o, o.validate()
}

func TestBadFlagsSayWhatIsAccepted(t *testing.T) {
	for args, accepted := range map[string]string{
		"--metric-resolution=900ms":                                       "at least 1s",
		"--kubelet-request-timeout=0":                                     "above 0",
		"--kubelet-give-up-after=5s":                                      "at least --kubelet-request-timeout (10s)",
		"--request-timeout=0":                                             "at least 1s",
		"--node-condition-after=59s":                                      "at least 1m",
		"--node-condition-lease=":                                         "NAMESPACE/NAME",
		"--kubelet-service-account=a/b":                                   "without a namespace",
		"--stale-hold=-1s":                                                "0 or more",
		"--stale-hold-for-controllers=-1s":                                "0 or more",
		"--scrape-mode=fast":                                              "adaptive or parallel",
		"--secure-port=0":                                                 "between 1 and 65535",
		"--kubelet-port=70000":                                            "1 to 65535",
		"--node-selector=a=(b":                                            "label selector",
		"--interactive-clients=kubectl/v1":                                "product names",
		"--state-configmap=a/b/c":                                         "NAMESPACE/NAME",
		"--kubelet-preferred-address-types=InternalIP,Private":            "Hostname, InternalDNS, InternalIP, ExternalDNS, ExternalIP",
		"--kubelet-preferred-address-types=":                              "at least one",
		"--kubelet-max-response-size=16m":                                 "1Ki to 1Ti",
		"--kubelet-client-key=k":                                          "together",
		"--kubelet-insecure-tls --kubelet-certificate-authority=ca":       "only one",
		"--deprecated-kubelet-completely-insecure --kubelet-insecure-tls": "no TLS",
		"--windows-exporter-port=70000":                                   "or 0 for none",
		"--exporter-server-name=a --node-exporter-port=9100":              "needs --exporter-certificate-authority",
		"--exporter-certificate-authority=ca":                             "needs --windows-exporter-port or --node-exporter-port",
		"--max-requests-inflight=-1":                                      "negative",
	} {
		flag, _, _ := strings.Cut(strings.Fields(args)[0], "=")
		if _, err := parse(args); err == nil || !strings.Contains(err.Error(), flag) || !strings.Contains(err.Error(), accepted) {
			t.Errorf("%s gives error %v, want the flag's name and %q", args, err, accepted)
		}
	}
}

func TestGoodFlags(t *testing.T) {
	o, err := parse("--kubelet-preferred-address-types=internalip,HOSTNAME --metric-resolution=10m --kubelet-request-timeout=5m --state-configmap=ops/held")
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"InternalIP", "Hostname"}; !slices.Equal(o.kubelet.addressTypes, want) {
		t.Errorf("the address types are %v", o.kubelet.addressTypes)
	}
	if o.kubelet.giveUpAfter != 5*time.Minute {
		t.Errorf("requests are abandoned after %s, before their timeout", o.kubelet.giveUpAfter)
	}
	if namespace, name := qualify(o.stateConfigMap); namespace != "ops" || name != "held" {
		t.Errorf("the ConfigMap is %s in %s", name, namespace)
	}
}
