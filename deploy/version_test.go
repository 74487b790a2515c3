//go:build deploy

package deploy

import (
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

// The version is the image's tag. Were it still a release's, an upgrade would keep the old pods under the new chart.
func TestTheVersionIsNewerThanTheLatestRelease(t *testing.T) {
	current := strings.TrimSpace(readFile(t, "../VERSION"))
	release := strings.TrimSpace(readFile(t, "../hack/latest-release"))
	released := git(t, "show", release+":VERSION")
	if !version.MustParseSemantic(current).GreaterThan(version.MustParseSemantic(released)) {
		t.Errorf("VERSION is %s, and the release %s was %s: raise it, and run make manifests", current, release, released)
	}
	if git(t, "tag", "--list", current, "--no-contains", "HEAD") != "" {
		t.Errorf("%s was released from an earlier commit: finish the steps under Releasing in CONTRIBUTING.md", current)
	}
	if !strings.Contains(readFile(t, "../CHANGELOG.md"), "\n## "+strings.TrimPrefix(current, "v")+"\n") {
		t.Errorf("CHANGELOG.md has no section for %s", current)
	}
}

func git(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "git", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %s, which needs a clone with its whole history: %v: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
