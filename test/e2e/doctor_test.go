//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// The exit codes of holdfast doctor.
const (
	exitHealthy = iota
	exitDegraded
	exitCannotTell
)

// frozenAfter is how long a kubelet may repeat a sample. No flag shortens it.
const frozenAfter = time.Minute

// doctor runs holdfast doctor, and ends the test unless it exits as wanted.
func (f *fixture) doctor(want int, args ...string) string {
	f.t.Helper()
	out, err := f.bed.Run(f.t.Context(), f.bed.Holdfast(), append([]string{"doctor"}, args...)...)
	if out.ExitCode != want {
		f.t.Fatalf("holdfast doctor %v exits with %d, want %d: %v\n%s", args, out.ExitCode, want, err, out.Stdout)
	}
	return out.Stdout + out.Stderr
}

// doctorSays passes if holdfast doctor exits as wanted, and prints every one of the parts.
func (f *fixture) doctorSays(want int, args []string, parts ...string) check {
	return func(ctx context.Context) error {
		out, _ := f.bed.Run(ctx, f.bed.Holdfast(), append([]string{"doctor"}, args...)...)
		if out.ExitCode != want {
			return fmt.Errorf("holdfast doctor %v exits with %d, want %d:\n%s%s", args, out.ExitCode, want, out.Stdout, out.Stderr)
		}
		return hasAll(out.Stdout, parts...)
	}
}

func hasAll(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

// omits fails the test if the text holds any of the parts.
func (f *fixture) omits(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func (f *fixture) setCondition(node *testbed.Node, kind corev1.NodeConditionType, status corev1.ConditionStatus, heartbeat time.Time) {
	f.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q,"lastHeartbeatTime":%q}]}}`, kind, status, heartbeat.UTC().Format(time.RFC3339))
	_, err := f.bed.Client.CoreV1().Nodes().PatchStatus(f.t.Context(), node.Name(), patch)
	must(f.t, err)
}

// doctorFinds passes if `holdfast doctor -o json` groups exactly these nodes, by their short names, under these causes.
func (f *fixture) doctorFinds(want map[holdfast.Cause][]string) check {
	return func(ctx context.Context) error {
		out, runErr := f.bed.Run(ctx, f.bed.Holdfast(), "doctor", "-o", "json")
		var report struct {
			Problems []struct {
				Cause holdfast.Cause `json:"cause"`
				Nodes []struct {
					Name string `json:"name"`
				} `json:"nodes"`
			} `json:"problems"`
		}
		if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil {
			return fmt.Errorf("%w: %w", err, runErr)
		}
		got := map[holdfast.Cause][]string{}
		for _, problem := range report.Problems {
			for _, node := range problem.Nodes {
				got[problem.Cause] = append(got[problem.Cause], strings.TrimPrefix(node.Name, f.id+"-"))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("doctor's findings (-want +got):\n%s", diff)
		}
		return nil
	}
}

// addFailingNodes adds nodes that never give a value, and returns them by cause.
func (f *fixture) addFailingNodes(holdfastPort int) map[holdfast.Cause][]string {
	f.t.Helper()
	stranger, closed := f.serveKubelet(kubeletsim.Node{Name: "stranger"}), f.serveKubelet(kubeletsim.Node{Name: "closed"})
	stranger.SignByStranger()
	must(f.t, stranger.Register(f.t.Context()))
	closed.Close()
	must(f.t, closed.Register(f.t.Context()))
	for _, spec := range []kubeletsim.Node{
		{Name: "nowhere", Addresses: []corev1.NodeAddress{}},
		{Name: "fargate", Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}, Port: holdfastPort},
		{Name: "401", Faults: refusing(http.StatusUnauthorized)},
		{Name: "403", Faults: refusing(http.StatusForbidden)},
		{Name: "hung-1", Windows: true, Faults: kubeletsim.Faults{Runtime: kubeletsim.Hung}},
		{Name: "hung-2", Windows: true, Faults: kubeletsim.Faults{Runtime: kubeletsim.Hung}},
	} {
		f.addNode(spec)
	}
	return map[holdfast.Cause][]string{
		holdfast.CauseUntrustedCertificate: {"stranger"},
		holdfast.CauseConnectionRefused:    {"closed"},
		holdfast.CauseNoAddress:            {"nowhere"},
		holdfast.CauseOwnPort:              {"fargate"},
		holdfast.CauseUnauthenticated:      {"401"},
		holdfast.CauseForbidden:            {"403"},
		holdfast.CauseHung:                 {"hung-1", "hung-2"},
	}
}

func TestClusterWithEveryKubeletFailing(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{Controllers: []string{"namespace-controller"}})
	f.mentions(f.doctor(exitDegraded), "APIService", "does not exist")

	// holdfast starts, and must become ready, without ever having had a value.
	server := f.start(&testbed.Server{Args: shortTimings()})
	server.Kill()
	causes := f.addFailingNodes(server.Port)
	must(t, server.Start())
	f.aggregate(server)
	available := func(ctx context.Context) error { return f.bed.Available(ctx, "v1beta1") }
	f.eventually(available, f.doctorFinds(causes))
	f.mentions(f.kubectl("get", "nodemetrics").Stderr, "Warning: ", "no metrics from", "5 more")
	f.kubectl("create", "namespace", "doomed")
	f.kubectl("delete", "namespace", "doomed", "--timeout="+patience.String())

	// These two do give values, but not ones to rely on.
	frozen := f.addNode(kubeletsim.Node{Name: "frozen", Faults: kubeletsim.Faults{Frozen: true}})
	f.addNode(kubeletsim.Node{Name: "tenth", Windows: true, Faults: refusing(http.StatusForbidden, kubeletsim.Summary)})
	causes[holdfast.CauseFrozen], causes[holdfast.CauseCPUUnreliable] = []string{"frozen"}, []string{"tenth"}
	f.throughout(frozenAfter-slack, available)
	f.eventually(available, stale(holdfast.ReasonFrozen, f.interactive.node(frozen)))
	f.expect(f.doctorFinds(causes))

	report := f.doctor(exitDegraded)
	for cause := range causes {
		f.mentions(report, string(cause))
	}
	f.mentions(report, "get on nodes/metrics and nodes/stats", "--kubelet-certificate-authority", "--secure-port")

	f.kubectl("delete", "nodes", "--all", "--wait=false")
	healthy := f.linux("healthy")
	f.eventually(fresh(f.interactive.node(healthy), f.interactive.pod("healthy")))
	f.doctor(exitHealthy)

	// The aggregator looks at its APIService every 30 s, and doctor must not need it to.
	server.Kill()
	f.mentions(f.doctor(exitDegraded), "FAILED", "Fix:")
	f.bed.APIServer.Kill()
	f.mentions(f.doctor(exitCannotTell), "kube-apiserver")
}

func TestDoctorOnOneNode(t *testing.T) {
	f := newFixture(t)
	win := f.windows("win")
	f.eventually(fresh(f.interactive.node(win), f.interactive.pod("win")))
	f.mentions(f.doctor(exitHealthy, win.Name()), win.Address.String())
	f.doctor(exitCannotTell, "no-such-node")
	f.mentions(f.doctor(exitCannotTell, win.Name(), "--as=nobody"), "nodes/diagnosis")

	wedge(win)
	f.eventually(stale(holdfast.ReasonTimeout, f.interactive.node(win), f.interactive.pod("win")))
	findings := []string{string(holdfast.CauseHung), "container runtime", f.id + "/win"}
	f.mentions(f.doctor(exitDegraded, win.Name()), findings...)

	plugin := filepath.Join(f.bed.Dir, "kubectl-holdfast")
	must(t, os.Symlink(f.bed.Holdfast(), plugin))
	t.Cleanup(func() { must(t, os.Remove(plugin)) })
	out, err := f.bed.Kubectl(t.Context(), "holdfast", win.Name())
	if out.ExitCode != exitDegraded {
		t.Errorf("kubectl holdfast exits with %d, want %d: %v", out.ExitCode, exitDegraded, err)
	}
	f.mentions(out.Stdout, findings...)
}
