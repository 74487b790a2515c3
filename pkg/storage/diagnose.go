package storage

import (
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// Diagnose describes the node and the given pods on it, for an operator.
func (s *Snapshot) Diagnose(pods []*sample.Pod, now time.Time) sample.Diagnosis {
	node := s.NodeView(now)
	d := sample.Diagnosis{
		Node:        s.Node.Name,
		OS:          "linux",
		Address:     s.Status.Address,
		State:       node.State,
		NextAttempt: s.Status.NextRound,
	}
	if s.Node.Windows {
		d.OS = "windows"
	}
	if node.Value != nil {
		d.Timestamp, d.CPUUnreliable = node.Value.Timestamp, node.Value.CPUUnreliable
	}
	d.StaleSince, d.Reason = node.marks()
	for endpoint := range sample.Endpoint(source.Count) {
		d.Endpoints = append(d.Endpoints, s.diagnoseEndpoint(endpoint, now))
	}

	// The most serious cause wins: the node's, then a held pod's, then one that costs no value.
	cause := node.Cause
	for _, pod := range pods {
		view := s.PodView(pod, now)
		if view.State == sample.StateFresh {
			d.FreshPods++
			continue
		}
		p := sample.PodDiagnosis{Namespace: pod.Namespace, Name: pod.Name, State: view.State}
		p.MissingContainers, p.Detail = describeLacking(s.entry(pod).lacking)
		p.StaleSince, p.Reason = view.marks()
		d.Pods = append(d.Pods, p)
		if cause == "" && view.Value != nil {
			cause = view.Cause
		}
	}
	trouble := s.Trouble(now)
	if cause == "" && trouble != nil {
		cause = trouble.Cause
	}
	if cause == "" && d.CPUUnreliable {
		cause = sample.CauseCPUUnreliable
	}

	d.Finding = s.explain(cause)
	if trouble != nil && trouble.Cause == cause {
		d.Detail = trouble.Detail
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
	return endpoint.Path()
}
