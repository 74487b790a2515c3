package storage

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
)

// Diagnose describes the node and the given pods on it, for an operator.
func (s *Snapshot) Diagnose(pods []*cluster.Pod, now time.Time) holdfast.Diagnosis {
	node, condition := s.NodeView(now), s.Condition(now)
	d := holdfast.Diagnosis{
		Node:          s.Node.Name,
		OS:            s.Node.OS(),
		Address:       s.Status.Address,
		State:         node.State,
		NextAttempt:   s.Status.NextRound,
		DegradedSince: condition.DegradedSince,
		Virtual:       condition.Virtual,
		Exporter:      s.DiagnoseExporter(),
		Capacity:      holdfast.Amount{MilliCores: int64(math.Round(s.Node.Cores * 1000)), MemoryBytes: int64(s.Node.MemoryBytes)},
		LargestPods:   s.largestPods(),

		ClusterViewLostSince: s.self.clusterViewLostSince(),
	}
	if node.Value != nil {
		d.Timestamp, d.CPUUnreliable, d.Source = node.Value.Timestamp, node.Value.CPUUnreliable, node.Value.Exporter()
	}
	if !d.Virtual {
		d.StaleSince, d.Reason = node.marks()
	}
	for endpoint := range source.Count {
		if s.isWorthListing(endpoint) {
			d.Endpoints = append(d.Endpoints, s.diagnoseEndpoint(endpoint, now))
		}
	}
	d.History, d.Outages = s.record.Unpack()

	var podCause holdfast.Cause
	for _, pod := range pods {
		view := s.PodView(pod, now)
		if view.State == holdfast.StateFresh {
			d.FreshPods++
			continue
		}
		d.Pods = append(d.Pods, s.diagnosePod(pod, view))
		if podCause == "" && (view.Value != nil || view.LongMissing) {
			podCause = view.Cause
		}
	}

	// The most serious cause wins: the node's own or its primary's, then a pod's, then one that costs no value.
	cause := condition.Cause
	if podCause != "" && (node.State == holdfast.StateFresh || d.Virtual) && s.Trouble(now) == nil {
		cause = podCause
	}
	d.Finding = s.explain(cause, s.Status.Primary)
	if trouble := s.Trouble(now); trouble != nil && trouble.Cause == cause {
		d.Detail = trouble.Detail
	} else if cause == holdfast.CauseIncomplete && s.node.gap != (gap{}) && s.node.verdict != nil {
		d.Detail = "the node: " + s.node.verdict.Text
	}
	return d
}

// diagnosePod says why a pod is not fresh.
func (s *Snapshot) diagnosePod(pod *cluster.Pod, view View) holdfast.PodDiagnosis {
	d := holdfast.PodDiagnosis{Namespace: pod.Namespace, Name: pod.Name, State: view.State, LongMissing: view.LongMissing}
	d.StaleSince, d.Reason = view.marks()
	entry := s.entry(pod)
	d.MissingContainers, d.Detail = describeLacking(entry.lacking)
	if len(entry.lacking) == 0 && entry.gap != (gap{}) {
		d.Detail = fmt.Sprintf("the pod has no container statuses, and the answer lists no container of it with figures, or over %d", maxUnlistedContainers)
	}
	return d
}

// describeLacking returns the containers' names, and the verdict against each in words.
func describeLacking(lacking []*container) (names []string, detail string) {
	var reasons []string
	for _, c := range lacking {
		names = append(names, c.name)
		reasons = append(reasons, c.name+": "+c.verdict.Text)
	}
	return names, holdfast.Printable(strings.Join(reasons, "; "))
}

// marks returns since when and why a view is not fresh.
func (v View) marks() (since time.Time, reason holdfast.Reason) {
	if v.State == holdfast.StateFresh {
		return time.Time{}, ""
	}
	if v.Value != nil {
		since = v.Value.StaleAt
	}
	return since, v.Cause.Reason()
}

func (s *Snapshot) diagnoseEndpoint(endpoint source.ID, now time.Time) holdfast.EndpointDiagnosis {
	status := s.Status.Of(endpoint)
	d := holdfast.EndpointDiagnosis{
		Name:           endpoint.String(),
		Path:           s.path(endpoint),
		LastAttempt:    status.Asked,
		LatencySeconds: status.Ended.Sub(status.Asked).Seconds(),
		WaitingSince:   status.WaitingSince,
	}
	if failure := s.requests(now).LastFailure(endpoint); failure != nil {
		d.Cause, d.Error = failure.Cause, failure.Detail
	}
	if status.BackedOffUntil.After(now) {
		d.RestingUntil = status.BackedOffUntil
	}
	return d
}

func (s *Snapshot) path(endpoint source.ID) string {
	if endpoint == source.Resource && s.Node.ResourcePath != "" {
		return holdfast.Printable(s.Node.ResourcePath)
	}
	if e := source.Of(endpoint); e.StandsIn {
		return e.Path + "?" + e.Query // an exporter's sources differ only in their queries
	}
	return endpoint.Path()
}

// isWorthListing holds for the kubelet's sources of usage, for an exporter's that are turned on, and for any other since the last stats.
func (s *Snapshot) isWorthListing(endpoint source.ID) bool {
	e := source.Of(endpoint)
	if e.StandsIn {
		return s.Status.HasExporter && e.IsOn(s.Node.Windows)
	}
	status := s.Status.Of(endpoint)
	return e.GivesUsage() || status.Ended.After(s.Status.LastStats) || !status.WaitingSince.IsZero()
}

// DiagnoseExporter says whether the node's exporter can stand in for its kubelet. It returns nil if there is none.
func (s *Snapshot) DiagnoseExporter() (d *holdfast.ExporterDiagnosis) {
	for endpoint := range source.Count {
		e, status := source.Of(endpoint), s.Status.Of(endpoint)
		if !e.StandsIn || !s.isWorthListing(endpoint) {
			continue
		}
		d = &holdfast.ExporterDiagnosis{Name: string(e.Server), CheckedAt: status.Ended}
		switch trouble := s.troubleOfExporter(endpoint); {
		case trouble != nil:
			d.Finding = s.explain(trouble.Cause, endpoint)
			d.Detail = trouble.Detail
		case status.Ended.IsZero():
			d.Finding = s.explain(holdfast.CauseStarting, endpoint)
		case e.EstimatesMemory && !s.ExporterNote().MemoryOffset.Reported:
			d.Finding = s.explain(holdfast.CauseIncomplete, endpoint)
		default:
			d.Ready = true
			continue
		}
		break
	}
	return d
}

// explain puts the cause of a source's trouble into words, with its fix.
func (s *Snapshot) explain(cause holdfast.Cause, endpoint source.ID) holdfast.Finding {
	var refused []string
	for e := range source.Count {
		if f := s.Status.Of(e).Failure; f != nil && f.Cause == holdfast.CauseForbidden && e.Permission() != "" && !slices.Contains(refused, e.Permission()) {
			refused = append(refused, e.Permission())
		}
	}
	finding, e := holdfast.Finding{Cause: cause}, source.Of(endpoint)
	finding.Explanation, finding.Fix = cause.Info().From(e.StandsIn).For(holdfast.Subject{
		Windows: s.Node.Windows, Path: s.path(endpoint), Permissions: strings.Join(refused, " and "), Setup: e.Setup,
	})
	return finding
}
