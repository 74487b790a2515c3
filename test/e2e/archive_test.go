//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/testbed"
)

func TestAReleaseArchiveWorksOutsideTheCheckout(t *testing.T) {
	// This is built before the parallel tests begin, because linking would starve them.
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-c", `make dist DIST_PLATFORMS="$1" DIST_DIR="$0/dist" && tar -C "$0" --strip-components=1 -xzf "$0"/dist/holdfast-v*.tar.gz`,
		dir, runtime.GOOS+"/"+runtime.GOARCH)
	build.Dir, build.Env = sharedBed.Root(), append(os.Environ(), "TRIMPATH=false") // which shares the cache of make build
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	f := newClusterFixture(t, &testbed.Bed{})
	win := f.windows("win")
	f.aggregate(f.start(&testbed.Server{Binary: filepath.Join(dir, "holdfast"), Args: shortTimings()}))
	f.eventually(fresh(f.interactive.node(win), f.interactive.pod("win")))

	for _, name := range []string{"kubectl-holdfast", "kubectl_complete-holdfast"} {
		must(t, os.Symlink(filepath.Join(dir, name), filepath.Join(f.bed.Dir, name)))
	}
	completions, err := f.bed.Kubectl(t.Context(), "__complete", "holdfast", "top", "nodes", "")
	must(t, err)
	f.mentions(completions.Stdout, win.Name())
	f.cells(f.kubectl("holdfast", "top", "nodes").Stdout, win.Name(), "1000m")
	f.mentions(f.kubectl("holdfast", "doctor").Stdout, "Verdict: Healthy")
	version, err := os.ReadFile(filepath.Join(dir, "VERSION"))
	must(t, err)
	f.mentions(f.kubectl("holdfast", "--version").Stdout, "holdfast "+string(version))
}
