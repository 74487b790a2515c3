package holdfast

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/golden"
)

func TestEveryNameInTheDiagnosis(t *testing.T) {
	golden.Expect(t, "diagnosis.json", golden.EveryField[Diagnosis](t))
}

func TestEveryAnnotation(t *testing.T) {
	files, _ := filepath.Glob("*.go") // fails only for a bad pattern
	var names []string
	for _, file := range files {
		code, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`= "(holdfast/[a-z-]+)"`).FindAllSubmatch(code, -1) {
			names = append(names, string(match[1])+"\n")
		}
	}
	slices.Sort(names)
	golden.Expect(t, "annotations.txt", strings.Join(slices.Compact(names), ""))
}

func TestEveryCauseAndItsReason(t *testing.T) {
	var got strings.Builder
	for _, row := range table {
		fmt.Fprintln(&got, row.Name, row.Reason)
	}
	golden.Expect(t, "causes.txt", got.String())
}
