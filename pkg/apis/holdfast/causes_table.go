package holdfast

import "time"

// refusalBackOff is for a refusal that lasts until someone changes a setting.
const refusalBackOff = 3 * time.Minute

// none is the row of the empty cause, and of one that only a later release knows.
var none = CauseInfo{Reason: "Incomplete", Fault: FaultNobody}

// Several causes mean the same for an exporter.
var (
	unreachableExporter = Meaning{
		Explanation: "{program} cannot be reached.",
		Fix:         "Run it on the node's own network, check {portFlag}, and let holdfast through the node's firewall.",
	}
	guardedExporter = Meaning{
		Explanation: "{program} demands credentials, and holdfast never sends an exporter any.",
		Fix:         "Run one with no kube-rbac-proxy or password before it, and set {portFlag} to its port.",
		BackOff:     refusalBackOff,
	}
	brokenExporter = Meaning{
		Explanation: "What answers is not {program}, or it fails.",
		Fix:         "Check {portFlag} and the exporter's log. If it serves HTTPS, set --exporter-certificate-authority.",
	}
)

// table has every cause. make generate copies it into docs/causes.md.
// A fix may advise a restart, a reboot or a deletion only if the cause needs evidence against that very node.
var table = []CauseInfo{
	{Name: "NoUsableAddress", Reason: "Unreachable", Fault: FaultConfiguration, Exporter: unreachableExporter, Kubelet: Meaning{
		Explanation: "The node has no address of a type that holdfast may use.",
		Fix:         "Add a type from the node's status.addresses to --kubelet-preferred-address-types.",
	}},
	{Name: "ConnectionRefused", Reason: "Unreachable", Fault: FaultNetwork, Exporter: unreachableExporter, Kubelet: Meaning{
		Explanation: "Nothing listens on the kubelet's port.",
		Fix:         "If the kubelet runs, correct --kubelet-port or --kubelet-use-node-status-port. If not, read {logs}, and run on the node: {restartKubelet}",
	}},
	{Name: "Unreachable", Reason: "Unreachable", Fault: FaultNetwork, Exporter: unreachableExporter, Kubelet: Meaning{
		Explanation: "The kubelet cannot be reached.",
		Fix:         "Check that the node is up, that firewalls let holdfast reach the kubelet's port, and that --kubelet-preferred-address-types picks an address that resolves and routes.",
	}},
	{Name: "OwnPort", Reason: "Unreachable", Fault: FaultConfiguration, Kubelet: Meaning{
		Explanation: "The kubelet's address and port lead to holdfast itself, as on Fargate, where a pod has its node's IP.",
		Fix:         "Set --secure-port (the chart's containerPort) to a port other than the kubelet's.",
	}},
	{Name: "WrongNode", Reason: "Unreachable", Fault: FaultConfiguration, Kubelet: Meaning{
		Explanation: "Another node's kubelet answers at this node's address, as when a machine has gone and its IP has been given to a new one.",
		Fix:         "If the machine is gone, delete its Node. Otherwise correct the Node's addresses.",
	}, Exporter: Meaning{
		Explanation: "It is not known that {program} at the node's address is this machine's.",
		Fix:         "Check that {portFlag} leads to an exporter on the node's own network, and that no other Node lists the address.",
	}},
	{Name: "UntrustedCertificate", Reason: "TLS", Fault: FaultTrust, Kubelet: Meaning{
		Explanation: "The kubelet's serving certificate is not trusted.",
		Fix:         "Have the cluster sign it (serverTLSBootstrap), or name its authority in --kubelet-certificate-authority; --kubelet-insecure-tls skips the check.",
	}, Exporter: Meaning{
		Explanation: "The certificate of {program} is not trusted.",
		Fix:         "Correct --exporter-certificate-authority or --exporter-server-name.",
	}},
	{Name: "HandshakeFailed", Reason: "TLS", Fault: FaultTrust, Kubelet: Meaning{
		Explanation: "The TLS handshake with the kubelet failed.",
		Fix:         "Check that the port is the kubelet's HTTPS port, and that the kubelet's serving certificate has been approved: kubectl get csr",
	}, Exporter: Meaning{
		Explanation: "The TLS handshake with {program} failed.",
		Fix:         "If it serves plain HTTP, leave out --exporter-certificate-authority.",
	}},
	{Name: "Unauthenticated", Reason: "Unauthorized", Fault: FaultPermission, Exporter: guardedExporter, Kubelet: Meaning{
		Explanation: "The kubelet does not accept holdfast's credentials (401), or cannot check them.",
		Fix:         "Turn on the kubelet's authentication.webhook and check that it can reach kube-apiserver, or set --kubelet-client-certificate.",
	}},
	{Name: "TokenUnavailable", Reason: "Unauthorized", Fault: FaultPermission, Kubelet: Meaning{
		Explanation: "holdfast cannot make a token for --kubelet-service-account, and never sends its own instead.",
		Fix:         "Create that service account in holdfast's namespace, and grant holdfast create on serviceaccounts/token for it.",
	}},
	{Name: "Forbidden", Reason: "Unauthorized", Fault: FaultPermission, Exporter: guardedExporter, Kubelet: Meaning{
		Explanation: "The kubelet refuses {path} (403).",
		Fix:         "Grant the service account that holdfast shows kubelets get on {permissions}.",
		BackOff:     refusalBackOff,
	}},
	{Name: "EndpointNotFound", Reason: "KubeletError", Fault: FaultConfiguration, Kubelet: Meaning{
		Explanation: "The kubelet does not serve {path} (404).",
		Fix:         "Check the port, and the node's metrics.k8s.io/resource-metrics-path annotation if it has one.",
		BackOff:     refusalBackOff,
	}, Exporter: Meaning{
		Explanation: "What answers has no /metrics (404).",
		Fix:         "Check that {portFlag} is the port of {program}.",
		BackOff:     refusalBackOff,
	}},
	{Name: "KubeletError", Reason: "KubeletError", Fault: FaultKubelet, Kubelet: Meaning{
		Explanation: "The kubelet fails to collect its stats.",
		Fix:         "Read {logs}. If the container runtime is down, run on the node: {restartRuntime}",
	}},
	{Name: "UnexpectedStatus", Reason: "KubeletError", Fault: FaultNetwork, Kubelet: Meaning{
		Explanation: "The answer has an error status that a kubelet does not give when its stats fail.",
		Fix:         "Look for a proxy, a service mesh or a rate limit between holdfast and the kubelet.",
	}},
	{Name: "RuntimeHung", Reason: "Timeout", Fault: FaultRuntime, Kubelet: Meaning{
		Explanation: "The kubelet answers other requests but gives no stats in time, which is how a hung container runtime shows.{deadlock}",
		Fix:         "On the node, run: {restartRuntime}. Or drain and reboot it. Read {logs}. If it is only slow, raise --kubelet-request-timeout.",
	}},
	{Name: "NoAnswer", Reason: "Timeout", Fault: FaultUnknown, Kubelet: Meaning{
		Explanation: "A request for stats has had no answer in time, and nothing shows that the container runtime is to blame.",
		Fix:         "Check that the kubelet runs, and look for a proxy or a firewall that swallows requests. If it is only slow, raise --kubelet-request-timeout.",
	}},
	{Name: "AnswerStalled", Reason: "Timeout", Fault: FaultNetwork, Kubelet: Meaning{
		Explanation: "The kubelet's answer begins and then stalls. It has its stats by then, so the container runtime works.",
		Fix:         "Look for a proxy in between, or for a link that drops large packets (MTU).",
	}},
	{Name: "ResponseTooLarge", Reason: "BadResponse", Fault: FaultConfiguration, Kubelet: Meaning{
		Explanation: "The kubelet's answer is over the size limit.",
		Fix:         "Raise --kubelet-max-response-size.",
	}, Exporter: Meaning{
		Explanation: "The answer of {program} is over the size limit.",
		Fix:         "Raise --kubelet-max-response-size, or upgrade to a version that honours collect[].",
		BackOff:     time.Minute,
	}},
	{Name: "BadResponse", Reason: "BadResponse", Fault: FaultNetwork, Kubelet: Meaning{
		Explanation: "The answer is cut off, malformed or a redirect.",
		Fix:         "Check that the address is the kubelet's, and look for a proxy in between.",
	}},
	{Name: "ExporterTimeout", Reason: "Timeout", Fault: FaultExporter, Exporter: Meaning{
		Explanation: "{program}, or one of its collectors, does not finish in time.",
		Fix:         "Read its log, and restart it. On Windows, a container collector that stays late points to the Host Compute Service.",
		BackOff:     time.Minute,
	}},
	{Name: "ExporterError", Reason: "KubeletError", Fault: FaultExporter, Exporter: brokenExporter},
	{Name: "CollectorDisabled", Reason: "KubeletError", Fault: FaultConfiguration, Exporter: Meaning{
		Explanation: "{program} lacks a collector that holdfast needs.",
		Fix:         "Start it with {collectors}.",
		BackOff:     refusalBackOff,
	}},
	{Name: "ExporterFrozen", Reason: "Frozen", Fault: FaultExporter, Kubelet: Meaning{
		Explanation: "The kubelet gives no stats, and the exporter that stood in for it now repeats old figures.",
		Fix:         "Restart the exporter, and take away any cache before it. The diagnosis has the kubelet's own trouble under its endpoints.",
	}, Exporter: Meaning{
		Explanation: "{program} repeats old figures.",
		Fix:         "Restart it, and take away any cache before it.",
	}},
	{Name: "ExporterUnreliable", Reason: "Incomplete", Fault: FaultExporter, Exporter: Meaning{
		Explanation: "The figures of {program} are incomplete, do not add up, or differ from the kubelet's.",
		Fix:         "Read its log. Check that it sees just this machine, with no cache before it.",
	}},
	{Name: "IncompleteAnswer", Reason: "Incomplete", Fault: FaultKubelet, Kubelet: Meaning{
		Explanation: "The kubelet answers, but with no valid figures for the node or for a running container.",
		Fix:         "Read {logs} for stats errors. If it lasts, run on the node: {restartRuntime}",
	}, Exporter: Meaning{
		Explanation: "{program} answers, but the node's memory cannot be estimated without a value from the kubelet to start from.",
		Fix:         "Repair the kubelet. Pods do not need that value.",
	}},
	{Name: "FrozenSamples", Reason: "Frozen", Fault: FaultKubelet, Kubelet: Meaning{
		Explanation: "The kubelet keeps repeating a sample whose time does not move.",
		Fix:         "On the node, run: {restartKubelet}",
	}},
	{Name: "MemoryUnreliable", Reason: "Incomplete", Fault: FaultKubelet, Kubelet: Meaning{
		Explanation: "The kubelet reports a working set of 0 for its containers, so their pods are served without memory.",
		Fix:         "Read {logs} for stats errors, and check that the runtime and the kubelet use the same cgroup driver.",
	}},
	{Name: "CapacityOutOfDate", Reason: "Incomplete", Fault: FaultKubelet, Kubelet: Meaning{
		Explanation: "The node uses over twice the CPU or memory that its Node states, so its capacity looks out of date. The figures are served.",
		Fix:         "If the machine has been resized, run on it: {restartKubelet}",
	}},
	{Name: "WindowsCPUUnreliable", Reason: "Incomplete", Fault: FaultConfiguration, Kubelet: Meaning{
		Explanation: "Without /stats/summary, a Windows node's CPU comes from a counter that most kubelets run at a tenth of the true rate.",
		Fix:         "Grant the service account that holdfast shows kubelets get on nodes/stats, and remove any metrics.k8s.io/resource-metrics-path annotation.",
	}},
	{Name: "NotScrapedYet", Reason: "Incomplete", Fault: FaultHoldfast, Kubelet: Meaning{
		Explanation: "Scraping has only just begun, and has not given a value yet.",
		Fix:         "Ask again in a few seconds.",
	}, Exporter: Meaning{
		Explanation: "{program} has not been asked yet.",
		Fix:         "Ask again when the kubelet has answered or failed.",
	}},
	{Name: "Restored", Reason: "Restored", Fault: FaultHoldfast, Kubelet: Meaning{
		Explanation: "These values were held before holdfast restarted, and the kubelet has not answered since.",
		Fix:         "Ask again in a few seconds, when the first request has ended.",
	}},
	{Name: "HoldfastPaused", Reason: "Restored", Fault: FaultHoldfast, Kubelet: Meaning{
		Explanation: "holdfast itself was paused, as by a VM freeze, and has not had an answer since. The node is not to blame.",
		Fix:         "Ask again in a few seconds. If it recurs, check holdfast's CPU limit and its own node.",
	}},
	{Name: "HoldfastOverloaded", Reason: "Timeout", Fault: FaultHoldfast, Kubelet: Meaning{
		Explanation: "A request has timed out while holdfast was short of CPU, or most kubelets answered slowly. That says nothing of this node.",
		Fix:         "Give holdfast more CPU and no CPU limit, and check its network. If the kubelets are slow, raise --kubelet-request-timeout.",
	}},
	{Name: "ClusterViewOutOfDate", Reason: "Incomplete", Fault: FaultHoldfast, Kubelet: Meaning{
		Explanation: "holdfast has lost its watch of kube-apiserver, so it may expect pods that have since ended or restarted. The node is not to blame.",
		Fix:         "Check holdfast's log, its way to kube-apiserver, and its permission to list and watch pods and nodes.",
	}},
	{Name: "VirtualNode", Reason: "Incomplete", Fault: FaultNobody},
}
