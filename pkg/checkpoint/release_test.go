package checkpoint

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/golden"
)

func TestEveryNameInTheState(t *testing.T) {
	golden.Expect(t, "state.json", golden.EveryField[state](t))
}

// A rollback must keep the held values. Only the release's own package is built, and it runs testdata/reader_test.go.
func TestTheLastReleaseOpensWhatThisOneSaves(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var everything state
	must(json.Unmarshal([]byte(golden.EveryField[state](t)), &everything))
	packed, err := encode(&everything)
	must(err)
	configMap, err := json.Marshal(holding("1", packed))
	must(err)
	release := t.TempDir()
	must(os.WriteFile(filepath.Join(release, "configmap.json"), configMap, 0o644))

	command := exec.CommandContext(t.Context(), "sh", "-ec", `
		git -C ../.. archive --output="$1/source.tar" "$(cat ../../hack/latest-release)"
		tar -x -C "$1" -f "$1/source.tar"
		rm "$1"/pkg/checkpoint/*_test.go
		cp testdata/reader_test.go "$1/pkg/checkpoint"
		CGO_ENABLED=0 go -C "$1" test -vet=off ./pkg/checkpoint`, "sh", release)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v (this needs a clone with the release's commit):\n%s", err, output)
	}
}
