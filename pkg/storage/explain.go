package storage

import (
	"slices"
	"strings"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// commands are what to type on a node. They are for containerd, and for the services' usual names.
type commands struct {
	restartKubelet, restartRuntime string
	// logs completes the sentence "Read ...".
	logs string
}

var (
	linuxCommands = commands{
		restartKubelet: "systemctl restart kubelet", restartRuntime: "systemctl restart containerd",
		logs: "journalctl -u kubelet -u containerd",
	}
	windowsCommands = commands{
		// The kubelet's service depends on containerd's, and so stops with it.
		restartKubelet: "Restart-Service kubelet", restartRuntime: "Restart-Service containerd -Force; Start-Service kubelet",
		logs: `the kubelet's log in C:\var\log\kubelet or C:\var\logs`,
	}
)

// explain puts a cause and its fix into words. Each must fit in what sample.Printable keeps.
func (s *Snapshot) explain(cause sample.Cause) sample.Finding {
	finding := func(explanation, fix string) sample.Finding {
		return sample.Finding{Cause: cause, Explanation: explanation, Fix: fix}
	}
	path, on := s.path(s.Status.Primary), linuxCommands
	if s.Node.Windows {
		on = windowsCommands
	}

	switch cause {
	case sample.CauseNoAddress:
		return finding("The node has no address of a type that holdfast may use.",
			"Add a type from the node's status.addresses to --kubelet-preferred-address-types.")
	case sample.CauseConnectionRefused:
		return finding("Nothing listens on the kubelet's port.",
			"On the node, run: "+on.restartKubelet+". Read "+on.logs+". If the kubelet runs, correct --kubelet-port or --kubelet-use-node-status-port.")
	case sample.CauseUnreachable:
		return finding("The kubelet cannot be reached.",
			"Check that the node is up, that firewalls let holdfast reach the kubelet's port, and that --kubelet-preferred-address-types picks an address that resolves and routes.")
	case sample.CauseOwnPort:
		return finding("The kubelet's address and port lead to holdfast itself, as on Fargate, where a pod has its node's IP.",
			"Set --secure-port (the chart's containerPort) to a port other than the kubelet's.")
	case sample.CauseWrongNode:
		return finding("Another node's kubelet answers at this node's address, as when a machine has gone and its IP has been given to a new one.",
			"If the machine is gone, delete its Node. Otherwise correct the Node's addresses.")
	case sample.CauseMemoryUnreliable:
		return finding("The kubelet reports a working set of 0 for its containers, so their pods are served without memory.",
			"Read "+on.logs+" for stats errors, and check that the runtime and the kubelet use the same cgroup driver.")
	case sample.CauseCapacityOutOfDate:
		return finding("The node uses over twice the CPU or memory that its Node states, so its capacity looks out of date. The figures are served.",
			"If the machine has been resized, run on it: "+on.restartKubelet)
	case sample.CauseUntrustedCertificate:
		return finding("The kubelet's serving certificate is not trusted.",
			"Have the cluster sign it (serverTLSBootstrap), or name its authority in --kubelet-certificate-authority; --kubelet-insecure-tls skips the check.")
	case sample.CauseHandshake:
		return finding("The TLS handshake with the kubelet failed.",
			"Check that the port is the kubelet's HTTPS port, and that the kubelet's serving certificate has been approved: kubectl get csr")
	case sample.CauseUnauthenticated:
		return finding("The kubelet does not accept holdfast's credentials (401), or cannot check them.",
			"Turn on the kubelet's authentication.webhook and check that it can reach kube-apiserver, or set --kubelet-client-certificate.")
	case sample.CauseForbidden:
		return finding("The kubelet refuses "+path+" (403).",
			"Grant the service account that holdfast shows kubelets get on "+s.missingPermissions()+".")
	case sample.CauseNoToken:
		return finding("holdfast cannot make a token for --kubelet-service-account, and never sends its own instead.",
			"Create that service account in holdfast's namespace, and grant holdfast create on serviceaccounts/token for it.")
	case sample.CauseNotFound:
		return finding("The kubelet does not serve "+path+" (404).",
			"Check the port, and the node's metrics.k8s.io/resource-metrics-path annotation if it has one.")
	case sample.CauseKubeletError:
		return finding("The kubelet fails to collect its stats.",
			"Read "+on.logs+". If the container runtime is down, run on the node: "+on.restartRuntime)
	case sample.CauseHung:
		return finding("The kubelet takes requests but does not answer in time, which is how a hung container runtime shows.",
			"On the node, run: "+on.restartRuntime+". Or reboot it, after: kubectl drain NODE --ignore-daemonsets. Read "+on.logs+
				". If it is only slow, raise --kubelet-request-timeout.")
	case sample.CauseTooLarge:
		return finding("The kubelet's answer is over the size limit.", "Raise --kubelet-max-response-size.")
	case sample.CauseBadResponse:
		return finding("The answer is cut off, malformed or a redirect.",
			"Check that the address is the kubelet's, and look for a proxy in between.")
	case sample.CauseIncomplete:
		return finding("The kubelet answers, but with no valid figures for the node or for a running container.",
			"Read "+on.logs+" for stats errors. If it lasts, run on the node: "+on.restartRuntime)
	case sample.CauseFrozen:
		return finding("The kubelet keeps repeating a sample whose time does not move.", "On the node, run: "+on.restartKubelet)
	case sample.CauseRestored:
		return finding("These values were held before holdfast restarted, and the kubelet has not answered since.",
			"Ask again in a few seconds, when the first request has ended.")
	case sample.CausePaused:
		return finding("holdfast itself was paused, as by a VM freeze, and has not had an answer since. The node is not to blame.",
			"Ask again in a few seconds. If it recurs, check holdfast's CPU limit and its own node.")
	case sample.CauseStarting:
		return finding("Scraping has only just begun, and has not given a value yet.", "Ask again in a few seconds.")
	case sample.CauseCPUUnreliable:
		const explanation = "Without /stats/summary, a Windows node's CPU comes from a counter that most kubelets run at a tenth of the true rate."
		if s.forbidden(sample.Summary) {
			return finding(explanation, "Grant the service account that holdfast shows kubelets get on "+sample.Summary.Permission()+".")
		}
		return finding(explanation, "Have the kubelet serve /stats/summary, and remove any metrics.k8s.io/resource-metrics-path annotation.")
	default:
		return sample.Finding{}
	}
}

func (s *Snapshot) forbidden(endpoint sample.Endpoint) bool {
	failure := s.Status.Of(endpoint).Failure
	return failure != nil && failure.Cause == sample.CauseForbidden
}

// missingPermissions names what the kubelet has refused with status 403.
func (s *Snapshot) missingPermissions() string {
	var missing []string
	for endpoint := range sample.Endpoint(source.Count) {
		if s.forbidden(endpoint) && endpoint.Permission() != "" && !slices.Contains(missing, endpoint.Permission()) {
			missing = append(missing, endpoint.Permission())
		}
	}
	return strings.Join(missing, " and ")
}
