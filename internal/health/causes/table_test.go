package causes_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-metrics/holdfast/internal/health/causes"
	"github.com/holdfast-metrics/holdfast/internal/source"
	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

var update = flag.Bool("update", false, "rewrite the tables of causes in docs/causes.md")

func TestEveryNamedCauseHasARow(t *testing.T) {
	code, err := os.ReadFile("../../../pkg/sample/failure.go")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`Cause = "(\w+)"`).FindAllSubmatch(code, -1)
	for _, match := range named {
		if name := string(match[1]); causes.Of(name).Name != name {
			t.Errorf("%s has no row", name)
		}
	}
	if len(named) < 25 {
		t.Errorf("only %d causes were found", len(named))
	}
}

func TestEverySentenceIsShownWhole(t *testing.T) {
	for _, c := range causes.Table {
		for id := range uint8(source.Count) {
			for _, windows := range []bool{false, true} {
				s := source.Of(id)
				explanation, fix := c.From(s).For(causes.Subject{Windows: windows, Path: s.Path, Permissions: "nodes/metrics and nodes/stats", Setup: s.Setup})
				for _, text := range []string{explanation, fix} {
					if sample.Printable(text) != text || strings.Contains(text, "{") {
						t.Errorf("%s is shown as %q", c.Name, sample.Printable(text))
					}
				}
			}
		}
	}
}

func TestOnlyTheNodesOwnFaultAdvisesRestartingItsRuntime(t *testing.T) {
	for _, c := range causes.Table {
		for windows, command := range map[bool]string{false: "systemctl restart containerd", true: "Restart-Service containerd"} {
			_, fix := c.Kubelet.For(causes.Subject{Windows: windows})
			advises := strings.Contains(fix, command) || strings.Contains(fix+c.Exporter.Fix, "reboot")
			if advises && c.Fault != causes.Runtime && c.Fault != causes.Kubelet || !advises && c.Fault == causes.Runtime {
				t.Errorf("%s is the fault of the %s, and its fix is %q", c.Name, c.Fault, fix)
			}
		}
	}
}

func TestCauseReference(t *testing.T) {
	const page, marker = "../../../docs/causes.md", "<!-- What follows is generated from internal/health/causes by `make generate`. -->\n"
	subject := causes.Subject{
		Path: "a path", Permissions: "the resource that doctor names",
		Setup: source.Setup{Program: "the exporter", PortFlag: "the exporter's port flag", Collectors: "the collectors that doctor names"},
	}
	flags := regexp.MustCompile(`--[a-z-]+|(systemctl restart|journalctl -u kubelet -u) \w+`)
	cells := func(m causes.Meaning) string {
		explanation, fix := m.For(subject)
		if m.BackOff > 0 {
			explanation += fmt.Sprintf(" It is left alone for %.0f min.", m.BackOff.Minutes())
		}
		return flags.ReplaceAllString(strings.ToUpper(explanation[:1])+explanation[1:]+" | "+fix, "`$0`")
	}
	nodes := "\n## Of a node\n\n| Cause | Reason | Fault | Meaning | Fix |\n|---|---|---|---|---|\n"
	exporters := "\n## Of an exporter\n\nAny other cause means the same as `ExporterError`.\n\n| Cause | Meaning | Fix |\n|---|---|---|\n"
	sameMeaning, meanings := map[causes.Meaning][]string{}, []causes.Meaning{}
	for _, c := range causes.Table {
		if c.Kubelet.Explanation != "" {
			nodes += fmt.Sprintf("| `%s` | `%s` | %s | %s |\n", c.Name, c.Reason, c.Fault, cells(c.Kubelet))
		}
		if c.Exporter.Explanation != "" && sameMeaning[c.Exporter] == nil {
			meanings = append(meanings, c.Exporter)
		}
		sameMeaning[c.Exporter] = append(sameMeaning[c.Exporter], c.Name)
	}
	for _, m := range meanings {
		exporters += fmt.Sprintf("| `%s` | %s |\n", strings.Join(sameMeaning[m], "`, `"), cells(m))
	}

	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	want := introduction + marker + nodes + exporters
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("docs/causes.md is out of date: run make generate\n%s", diff)
	}
}
