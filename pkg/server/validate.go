package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxResponseSize keeps the limit, and cAdvisor's multiple of it, far from overflow.
const maxResponseSize = 1 << 40

// problems gathers every bad flag, so that one failed start shows them all.
type problems []error

func (p *problems) unless(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf(format, args...))
	}
}

// validate checks the flags, and puts address types into Kubernetes' spelling.
func (o *Options) validate() error {
	var p problems
	p.unless(o.policy.Resolution >= time.Second, "--metric-resolution must be at least 1s, not %s", o.policy.Resolution)
	p.unless(o.policy.RequestTimeout > 0, "--kubelet-request-timeout must be above 0, not %s", o.policy.RequestTimeout)
	p.unless(o.generic.RequestTimeout >= time.Second, "--request-timeout must be at least 1s, not %s", o.generic.RequestTimeout)
	p.unless(o.policy.StaleHold >= 0, "--stale-hold must be 0 or more, not %s", o.policy.StaleHold)
	p.unless(o.policy.ControllerHold >= 0, "--stale-hold-for-controllers must be 0 or more, not %s", o.policy.ControllerHold)
	p.unless(o.scrapeMode == modeAdaptive || o.scrapeMode == modeParallel,
		"--scrape-mode must be %s or %s, not %q", modeAdaptive, modeParallel, o.scrapeMode)

	_, err := labels.Parse(o.nodeSelector)
	p.unless(err == nil, "--node-selector must be a label selector such as pool=batch: %w", err)
	for i, client := range o.api.InteractiveClients {
		client = strings.TrimSpace(client)
		p.unless(client != "" && !strings.ContainsAny(client, "/ "),
			"--interactive-clients takes product names with no version, such as kubectl, not %q", client)
		o.api.InteractiveClients[i] = client
	}
	p.unless(o.stateConfigMap == "" || validObjectName(o.stateConfigMap), "--state-configmap must be NAME, NAMESPACE/NAME or empty, not %q", o.stateConfigMap)
	o.kubelet.validate(&p, o.policy.RequestTimeout)
	o.exporters.validate(&p)
	o.nodeCondition.validate(&p)
	return errors.Join(slices.Concat(p, o.generic.Validate(), o.serving.Validate(), o.authentication.Validate(),
		o.authorization.Validate(), o.audit.Validate(), o.features.Validate())...)
}

func (k *kubeletOptions) validate(p *problems, requestTimeout time.Duration) {
	known := addressTypes()
	accepted := strings.Join(known, ", ")
	p.unless(len(k.addressTypes) > 0, "--kubelet-preferred-address-types needs at least one of %s", accepted)
	for i, given := range k.addressTypes {
		match := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(given)) })
		p.unless(match >= 0, "--kubelet-preferred-address-types takes %s, not %q", accepted, given)
		if match >= 0 {
			k.addressTypes[i] = known[match]
		}
	}

	if k.giveUpAfter == defaultGiveUpAfter {
		// Arguments written for metrics-server cannot know of this flag, and must not be refused over it.
		k.giveUpAfter = max(k.giveUpAfter, requestTimeout)
	}
	p.unless(k.giveUpAfter >= requestTimeout,
		"--kubelet-give-up-after must be at least --kubelet-request-timeout (%s), not %s", requestTimeout, k.giveUpAfter)
	p.unless(validPort(k.port) || k.port == 0 && k.useNodeStatusPort, "--kubelet-port must be from 1 to 65535, not %d", k.port)
	p.unless(k.maxResponseSize.CmpInt64(1<<10) >= 0 && k.maxResponseSize.CmpInt64(maxResponseSize) <= 0,
		"--kubelet-max-response-size must be from 1Ki to 1Ti, not %s", &k.maxResponseSize.Quantity)

	p.unless(k.serviceAccount == "" || len(validation.IsDNS1123Subdomain(k.serviceAccount)) == 0,
		"--kubelet-service-account must be a service account's name, without a namespace, not %q", k.serviceAccount)
	p.unless((k.certFile == "") == (k.keyFile == ""), "--kubelet-client-certificate and --kubelet-client-key must be given together")
	p.unless(!k.insecureTLS || k.caFile == "", "--kubelet-insecure-tls would ignore --kubelet-certificate-authority: give only one")
	p.unless(!k.plainHTTP || k.caFile == "" && k.certFile == "" && !k.insecureTLS,
		"--deprecated-kubelet-completely-insecure uses no TLS: give it without --kubelet-certificate-authority, "+
			"--kubelet-client-certificate and --kubelet-insecure-tls")
}

func validPort(port int) bool { return port >= 1 && port <= 65535 }

func validObjectName(given string) bool {
	namespace, name := qualify(given)
	return len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0
}
