package health

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// Diagnose describes the node and the given pods on it, for an operator.
func (a *Assessment) Diagnose(pods []*cluster.Pod) holdfast.Diagnosis {
	node := a.Snapshot.Node
	d := holdfast.Diagnosis{
		Node:          node.Name,
		OS:            node.OS(),
		Address:       a.status.Address,
		State:         a.View.State,
		NextAttempt:   a.status.NextRound,
		DegradedSince: a.DegradedSince,
		Virtual:       a.Virtual,
		Exporter:      a.DiagnoseExporter(),
		Capacity:      holdfast.Amount{MilliCores: int64(math.Round(node.Cores * 1000)), MemoryBytes: int64(node.MemoryBytes)},
		LargestPods:   a.largestPods(),

		ClusterViewLostSince: a.self.WatchLostSince,
	}
	if value := a.View.Value; value != nil {
		d.Timestamp, d.CPUUnreliable, d.Source = value.Timestamp, value.CPUUnreliable, value.Exporter()
	}
	if d.State != holdfast.StateFresh && !d.Virtual {
		d.StaleSince, d.Reason = staleSince(a.View), a.View.Cause.Reason()
	}
	for id := range source.Count {
		if a.isWorthListing(id) {
			d.Endpoints = append(d.Endpoints, a.diagnoseSource(id))
		}
	}
	d.History, d.Outages = a.nextHistory().unpack()

	var podCause holdfast.Cause
	for _, pod := range pods {
		view := a.PodView(pod)
		if view.State == holdfast.StateFresh {
			d.FreshPods++
			continue
		}
		containers, detail := a.Snapshot.PodGap(pod)
		d.Pods = append(d.Pods, holdfast.PodDiagnosis{
			Namespace: pod.Namespace, Name: pod.Name, State: view.State, StaleSince: staleSince(view), Reason: view.Cause.Reason(),
			LongMissing: view.LongMissing, MissingContainers: containers, Detail: detail,
		})
		if podCause == "" && (view.Value != nil || view.LongMissing) {
			podCause = view.Cause
		}
	}

	// The most serious cause wins: the node's own or its primary's, then a pod's, then one that costs no value.
	cause, failure := a.Cause, a.Failure()
	if podCause != "" && (d.State == holdfast.StateFresh || d.Virtual) && failure == nil {
		cause = podCause
	}
	d.Finding = a.finding(cause, a.status.Primary)
	if failure != nil && failure.Cause == cause {
		d.Detail = failure.Detail
	} else if cause == holdfast.CauseIncomplete {
		d.Detail = a.Snapshot.NodeGap()
	}
	return d
}

func staleSince(view storage.View) time.Time {
	if view.Value == nil {
		return time.Time{}
	}
	return view.Value.StaleAt
}

func (a *Assessment) diagnoseSource(id source.ID) holdfast.EndpointDiagnosis {
	status := a.status.Of(id)
	d := holdfast.EndpointDiagnosis{
		Name:           id.String(),
		Path:           a.path(id),
		LastAttempt:    status.Asked,
		LatencySeconds: status.Ended.Sub(status.Asked).Seconds(),
		WaitingSince:   status.WaitingSince,
	}
	if failure := a.lastFailure(id); failure != nil {
		d.Cause, d.Error = failure.Cause, failure.Detail
	}
	if status.BackedOffUntil.After(a.now) {
		d.RestingUntil = status.BackedOffUntil
	}
	return d
}

func (a *Assessment) path(id source.ID) string {
	switch s := source.Of(id); {
	case id == source.Resource && a.Snapshot.Node.ResourcePath != "":
		return holdfast.Printable(a.Snapshot.Node.ResourcePath)
	case s.StandsIn:
		return s.Path + "?" + s.Query // an exporter's sources differ only in their queries
	default:
		return s.Path
	}
}

// isWorthListing holds for the kubelet's sources of usage, for an exporter's that are turned on, and for any other since the last stats.
func (a *Assessment) isWorthListing(id source.ID) bool {
	s, status := source.Of(id), a.status.Of(id)
	if s.StandsIn {
		return a.status.HasExporter && s.IsOn(a.Snapshot.Node.Windows)
	}
	return s.GivesUsage() || status.Ended.After(a.status.LastStats) || !status.WaitingSince.IsZero()
}

// DiagnoseExporter says whether the node's exporter can stand in for its kubelet. It returns nil if there is none.
func (a *Assessment) DiagnoseExporter() (d *holdfast.ExporterDiagnosis) {
	for id := range source.Count {
		s, status := source.Of(id), a.status.Of(id)
		if !s.StandsIn || !a.isWorthListing(id) {
			continue
		}
		d = &holdfast.ExporterDiagnosis{Name: string(s.Server), CheckedAt: status.Ended}
		switch failure := a.Snapshot.ExporterFailure(id); {
		case failure != nil:
			d.Finding = a.finding(failure.Cause, id)
			d.Detail = failure.Detail
		case status.Ended.IsZero():
			d.Finding = a.finding(holdfast.CauseStarting, id)
		case s.EstimatesMemory && !a.Snapshot.ExporterNote().MemoryOffset.Reported:
			d.Finding = a.finding(holdfast.CauseIncomplete, id)
		default:
			d.Ready = true
			continue
		}
		break
	}
	return d
}

// finding puts the cause of a source's trouble into words, with its fix.
func (a *Assessment) finding(cause holdfast.Cause, id source.ID) holdfast.Finding {
	var refused []string
	for other := range source.Count {
		failure, permission := a.status.Of(other).Failure, source.Of(other).Permission
		if failure != nil && failure.Cause == holdfast.CauseForbidden && permission != "" && !slices.Contains(refused, permission) {
			refused = append(refused, permission)
		}
	}
	finding, s := holdfast.Finding{Cause: cause}, source.Of(id)
	finding.Explanation, finding.Fix = cause.Info().From(s.StandsIn).For(holdfast.Subject{
		Windows: a.Snapshot.Node.Windows, CanDeadlock: a.Snapshot.Node.CanDeadlock,
		Path: a.path(id), Permissions: strings.Join(refused, " and "), Setup: s.Setup,
	})
	return finding
}
