//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

func (f *fixture) rawDiagnosis(node *testbed.Node) holdfast.Diagnosis {
	f.t.Helper()
	var d holdfast.Diagnosis
	must(f.t, json.Unmarshal([]byte(f.kubectl("get", "--raw", diagnosisPath(node)).Stdout), &d))
	return d
}

func TestDiagnosisOfACrashedRuntime(t *testing.T) {
	f := newFixture(t)
	win := f.windows("win")
	f.eventually(fresh(f.interactive.node(win), f.interactive.pod("win")))
	if d := f.rawDiagnosis(win); d.State != holdfast.StateFresh || d.FreshPods != 1 || d.Finding != (holdfast.Finding{}) {
		t.Errorf("a healthy node's diagnosis is %+v", d)
	}

	win.SetFaults(kubeletsim.Faults{Runtime: kubeletsim.Crashed})
	f.eventually(stale(holdfast.ReasonKubeletError, f.interactive.pod("win")), absent(f.controller.pod("win")))
	got := f.rawDiagnosis(win)
	want := holdfast.Diagnosis{
		Node: win.Name(), OS: "windows", Address: win.Address.String(),
		State: holdfast.StateStale, Reason: holdfast.ReasonKubeletError,
		Finding: holdfast.Finding{Cause: holdfast.CauseKubeletError},
		Endpoints: []holdfast.EndpointDiagnosis{
			{Name: "resource", Path: "/metrics/resource", Cause: holdfast.CauseKubeletError},
			{Name: "summary", Path: "/stats/summary", Cause: holdfast.CauseKubeletError},
			{Name: "cadvisor", Path: "/metrics/cadvisor"},
			{Name: "ping", Path: "/metrics/probes"},
		},
		Pods:     []holdfast.PodDiagnosis{{Namespace: f.id, Name: "win", State: holdfast.StateWithheld, Reason: holdfast.ReasonKubeletError}},
		Capacity: holdfast.Amount{MilliCores: 4000, MemoryBytes: 16 << 30},
	}
	if diff := cmp.Diff(want, got,
		cmpopts.IgnoreFields(holdfast.Diagnosis{}, "History", "LargestPods", "Outages"), // oncall_test.go is about those
		cmpopts.IgnoreTypes(got.Timestamp),
		cmpopts.IgnoreFields(holdfast.Finding{}, "Explanation", "Fix", "Detail"),
		cmpopts.IgnoreFields(holdfast.EndpointDiagnosis{}, "LatencySeconds", "Error"),
	); diff != "" {
		t.Fatalf("the diagnosis (-want +got):\n%s", diff)
	}
	f.mentions(got.Detail, "failed to list pod stats")
	f.mentions(got.Fix, "container runtime")
	if summary := got.Endpoints[1]; !summary.LastAttempt.After(got.StaleSince) || !got.NextAttempt.After(summary.LastAttempt) || summary.LatencySeconds <= 0 {
		t.Errorf("the diagnosis does not show that the node is still being tried: %+v", got)
	}
}

func TestDiagnosisOfANodeNeverReached(t *testing.T) {
	f := newFixture(t)
	node := f.serveKubelet(kubeletsim.Node{Name: "closed"})
	node.Close()
	must(t, node.Register(t.Context()))

	f.eventually(diagnosed(f.interactive, node, holdfast.CauseConnectionRefused))
	if d := f.rawDiagnosis(node); d.State != holdfast.StateMissing || d.Address != node.Address.String() {
		t.Errorf("the diagnosis is %+v, want the node missing at %s", d, node.Address)
	}
	healthy := f.linux("healthy")
	f.eventually(fresh(f.interactive.node(healthy)))
	top := f.kubectl("top", "nodes", "--selector="+f.selector())
	f.mentions(top.Stdout, "<unknown>")
	f.mentions(top.Stderr, node.Name(), string(holdfast.ReasonUnreachable))
}
