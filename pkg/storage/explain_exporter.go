package storage

import (
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// asksExporter reports whether the endpoint is an exporter's that is turned on for this node.
func (s *Snapshot) asksExporter(endpoint sample.Endpoint) bool {
	e := source.Of(endpoint)
	return s.Status.HasExporter && e.IsExporter() && e.IsOn(s.Node.Windows)
}

// DiagnoseExporter says whether the node's exporter can stand in for its kubelet. It returns nil if there is none.
func (s *Snapshot) DiagnoseExporter() (d *sample.ExporterDiagnosis) {
	for endpoint := range sample.Endpoint(source.Count) {
		if !s.asksExporter(endpoint) {
			continue
		}
		e, status := source.Of(endpoint), s.Status.Of(endpoint)
		d = &sample.ExporterDiagnosis{Name: string(e.Server)}
		switch {
		case status.Failure != nil:
			d.Cause, d.Detail = status.Failure.Cause, status.Failure.Detail
		case status.Ended.IsZero():
			d.Cause = sample.CauseStarting
		case s.Node.Windows && e.GivesNode && s.node.memoryAnchor.sum == 0:
			d.Cause = sample.CauseIncomplete
		default:
			d.Ready = true
			continue
		}
		d.Explanation, d.Fix = explainExporter(e, d.Cause)
		break
	}
	return d
}

// explainExporter puts an exporter's cause and its fix into words.
func explainExporter(e *source.Source, cause sample.Cause) (explanation, fix string) {
	program, portFlag := "node_exporter", "--node-exporter-port"
	if e.Server == source.WindowsExporter {
		program, portFlag = "windows_exporter", "--windows-exporter-port"
	}

	switch cause {
	case sample.CauseStarting:
		return program + " has not been asked yet.", "Ask again when the kubelet has answered or failed."
	case sample.CauseIncomplete:
		return program + " answers, but the node's memory cannot be estimated without a value from the kubelet to start from.",
			"Repair the kubelet. Pods do not need that value."
	case sample.CauseCollectorDisabled:
		return explainCollectors(e)
	case sample.CauseExporterTimeout:
		if e.GivesPods {
			return "The container collector of windows_exporter does not finish in time, as when the Host Compute Service hangs.", "Drain and reboot the node."
		}
		return program + " does not answer in time.", "Read its log, and restart it."
	case sample.CauseWrongNode:
		return "The " + program + " at the node's address is not known to be this machine's.", "If the machine is gone, delete its Node."
	case sample.CauseUntrustedCertificate:
		return "The certificate of " + program + " is not trusted.", "Correct --exporter-certificate-authority or --exporter-server-name."
	case sample.CauseHandshake:
		return "The TLS handshake with " + program + " failed.", "If it serves plain HTTP, leave out --exporter-certificate-authority."
	case sample.CauseUnauthenticated, sample.CauseForbidden:
		return program + " demands credentials, and holdfast never sends an exporter any.", "Run one with no kube-rbac-proxy or password before it, and set " + portFlag + " to its port."
	case sample.CauseTooLarge:
		return "The answer of " + program + " is over the size limit.", "Raise --kubelet-max-response-size, or upgrade to a version that honours collect[]."
	case sample.CauseConnectionRefused, sample.CauseUnreachable, sample.CauseNoAddress:
		return program + " cannot be reached.", "Run it on the node's own network, check " + portFlag + ", and let holdfast through the node's firewall."
	default:
		return "What answers is not " + program + ", or it fails.", "Check " + portFlag + " and the exporter's log. If it serves HTTPS, set --exporter-certificate-authority."
	}
}

func explainCollectors(e *source.Source) (explanation, fix string) {
	switch e.ID {
	case source.WindowsExporterContainers:
		return "windows_exporter gives the node and no pods, because its container collector is not enabled.",
			`Start it with --collectors.enabled="[defaults],container".`
	case source.WindowsExporterNode:
		return "windows_exporter lacks a collector that holdfast needs.", "Have its --collectors.enabled include cpu, memory, os and container."
	default:
		return "node_exporter lacks a collector that holdfast needs.", "Start it with --collector.cpu, --collector.meminfo and --collector.uname."
	}
}
