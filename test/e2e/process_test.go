//go:build e2e

package e2e

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// This test is not parallel, because it times a process's start.
func TestNodeValuesAreThereWithinThreeSecondsOfStart(t *testing.T) {
	f := fixtureOn(t, sharedBed)
	f.private = true
	linux, win := f.linux("linux"), f.windows("win")

	// At the manifests' resolution, waiting for a second round could not pass.
	server := f.replica("--metric-resolution=15s", "--kubelet-request-timeout=10s")
	began, c := time.Now(), f.direct(server)
	f.within(3*time.Second, fresh(c.node(linux), c.node(win), c.pod("linux")))
	t.Logf("values after %v", time.Since(began).Round(time.Millisecond))
}

func TestShutdownIsGraceful(t *testing.T) {
	const delay = 5 * time.Second
	f := newPrivateFixture(t)
	linux := f.linux("linux")
	hung := f.addNode(kubeletsim.Node{Name: "hung", Windows: true, Faults: kubeletsim.Faults{Runtime: kubeletsim.Hung}})
	server := f.replica("--shutdown-delay-duration=" + delay.String())
	c := f.direct(server)
	f.eventually(probes(server, "/readyz"), probes(server, "/livez"), fresh(c.node(linux)), diagnosed(c, hung, holdfast.CauseHung))

	// The requests that wait on the hung kubelet must not hold the exit up.
	ctx, cancel := context.WithTimeout(t.Context(), delay+10*time.Second)
	defer cancel()
	exit := make(chan error, 1)
	go func() { exit <- server.Terminate(ctx) }()

	f.within(delay, unready(server, "shutdown"))
	f.expect(fresh(c.node(linux)), probes(server, "/livez"))
	must(t, <-exit)
}

func TestVersion(t *testing.T) {
	f := newFixture(t)
	out, err := f.bed.Run(t.Context(), f.bed.Holdfast(), "--version")
	must(t, err)
	if !regexp.MustCompile(`^holdfast \S+`).MatchString(out.Stdout) {
		t.Errorf("--version prints %q", out.Stdout)
	}
}

func TestBadFlagValuesAreRefusedByName(t *testing.T) {
	f := newFixture(t)
	for arg, want := range map[string][]string{
		"--metric-resolution=10ms":                {"--metric-resolution", "1s"},
		"--scrape-mode=eager":                     {"--scrape-mode", "adaptive", "parallel"},
		"--kubelet-preferred-address-types=Magic": {"--kubelet-preferred-address-types", "InternalIP"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		out, _ := f.bed.Run(ctx, f.bed.Holdfast(), arg, "--bind-address=127.0.0.1")
		cancel()
		if out.ExitCode <= 0 {
			t.Errorf("%s gives exit code %d", arg, out.ExitCode)
		}
		f.mentions(out.Stderr, want...)
	}
}

func TestMetricsServersArgumentsAndRBACSuffice(t *testing.T) {
	f := newPrivateFixture(t)
	linux, win := f.linux("linux"), f.windows("win")
	// The bed adds --cert-dir, --secure-port, --kubelet-use-node-status-port and --metric-resolution=15s.
	server := f.start(&testbed.Server{MetricsServerRBAC: true, SelfSigned: true, Args: []string{
		"--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname", "-l", f.selector(),
	}})
	c := f.direct(server)

	unreliable := each([]subject{c.node(win)}, "marked unreliable and not stale", func(_ subject, v value) bool {
		return v.Annotations[holdfast.AnnotationCPUUnreliable] == "true" && v.Annotations[holdfast.AnnotationStale] == ""
	})
	f.eventually(probes(server, "/readyz"), fresh(c.node(linux), c.pod("linux"), c.pod("win")), unreliable)

	list, err := c.raw(t.Context(), apiPath+"/nodes", "application/json")
	must(t, err)
	f.mentions(list.header.Get("Warning"), win.Name(), "nodes/stats")
	diagnosis, err := c.diagnosis(t.Context(), win)
	must(t, err)
	f.mentions(diagnosis.Fix, "nodes/stats")
}
