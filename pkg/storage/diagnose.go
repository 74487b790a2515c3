package storage

import (
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Diagnose describes the node and the given pods on it, for an operator.
func (s *Snapshot) Diagnose(pods []*sample.Pod, now time.Time) sample.Diagnosis {
	node, condition := s.NodeView(now), s.Condition(now)
	d := sample.Diagnosis{
		Node:          s.Node.Name,
		OS:            s.Node.OS(),
		Address:       s.Status.Address,
		State:         node.State,
		NextAttempt:   s.Status.NextRound,
		DegradedSince: condition.DegradedSince,
		Virtual:       condition.Virtual,
	}
	if node.Value != nil {
		d.Timestamp, d.CPUUnreliable, d.Source = node.Value.Timestamp, node.Value.CPUUnreliable, node.Value.Exporter()
	}
	if !d.Virtual {
		d.StaleSince, d.Reason = node.marks()
	}
	for endpoint := range sample.Endpoint(source.Count) {
		if !source.Of(endpoint).IsExporter() || s.asksExporter(endpoint) {
			d.Endpoints = append(d.Endpoints, s.diagnoseEndpoint(endpoint, now))
		}
	}
	d.Exporter = s.DiagnoseExporter()
	s.addRecord(&d)

	var podCause sample.Cause
	for _, pod := range pods {
		view := s.PodView(pod, now)
		if view.State == sample.StateFresh {
			d.FreshPods++
			continue
		}
		d.Pods = append(d.Pods, s.diagnosePod(pod, view))
		if podCause == "" && (view.Value != nil || view.LongMissing) {
			podCause = view.Cause
		}
	}

	// The most serious cause wins: the node's own, then a pod's, then one that costs no value.
	cause := condition.Cause
	if podCause != "" && (node.State == sample.StateFresh || d.Virtual) {
		cause = podCause
	}
	d.Finding = s.explain(cause)
	if trouble := s.Trouble(now); trouble != nil && trouble.Cause == cause {
		d.Detail = trouble.Detail
	} else if cause == sample.CauseIncomplete && s.node.gap != (gap{}) && s.node.verdict != "" {
		d.Detail = "the node: " + string(s.node.verdict)
	}
	return d
}

// diagnosePod says why a pod is not fresh.
func (s *Snapshot) diagnosePod(pod *sample.Pod, view View) sample.PodDiagnosis {
	d := sample.PodDiagnosis{Namespace: pod.Namespace, Name: pod.Name, State: view.State, LongMissing: view.LongMissing}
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
		reasons = append(reasons, c.name+": "+string(c.verdict))
	}
	return names, sample.Printable(strings.Join(reasons, "; "))
}

// marks returns since when and why a view is not fresh.
func (v View) marks() (since time.Time, reason sample.Reason) {
	if v.State == sample.StateFresh {
		return time.Time{}, ""
	}
	if v.Value != nil {
		since = v.Value.StaleAt
	}
	return since, v.Cause.Reason()
}

func (s *Snapshot) diagnoseEndpoint(endpoint sample.Endpoint, now time.Time) sample.EndpointDiagnosis {
	status := s.Status.Of(endpoint)
	d := sample.EndpointDiagnosis{
		Name:           endpoint.String(),
		Path:           s.path(endpoint),
		LastAttempt:    status.Asked,
		LatencySeconds: status.Ended.Sub(status.Asked).Seconds(),
		WaitingSince:   status.WaitingSince,
	}
	if status.Failure != nil {
		d.Cause, d.Error = status.Failure.Cause, status.Failure.Detail
	}
	if status.RestingUntil.After(now) {
		d.RestingUntil = status.RestingUntil
	}
	return d
}

func (s *Snapshot) path(endpoint sample.Endpoint) string {
	if endpoint == sample.Resource && s.Node.ResourcePath != "" {
		return sample.Printable(s.Node.ResourcePath)
	}
	if e := source.Of(endpoint); e.IsExporter() {
		return e.Path + "?" + e.Query // the paths are all the same
	}
	return endpoint.Path()
}
