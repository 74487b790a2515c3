package holdfast

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/golden"
)

func TestEveryNamedCauseHasARow(t *testing.T) {
	code, err := os.ReadFile("marks.go")
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`Cause = "(\w+)"`).FindAllSubmatch(code, -1)
	for _, match := range named {
		if name := Cause(match[1]); name.Info().Name != name {
			t.Errorf("%s has no row", name)
		}
	}
	if len(named) < 25 {
		t.Errorf("only %d causes were found", len(named))
	}
}

func TestEverySentenceIsShownWhole(t *testing.T) {
	longest := Setup{"windows_exporter", "--windows-exporter-port", "--collector.cpu, --collector.meminfo and --collector.uname"}
	for _, c := range table {
		for _, exporter := range []bool{false, true} {
			for _, windows := range []bool{false, true} {
				explanation, fix := c.From(exporter).For(Subject{Windows: windows, CanDeadlock: windows, Path: "/metrics/resource", Permissions: "nodes/metrics and nodes/stats", Setup: longest})
				for _, text := range []string{explanation, fix} {
					if Printable(text) != text || strings.Contains(text, "{") {
						t.Errorf("%s is shown as %q", c.Name, Printable(text))
					}
				}
			}
		}
	}
}

func TestOnlyTheNodesOwnFaultAdvisesRestartingItsRuntime(t *testing.T) {
	for _, c := range table {
		for windows, command := range map[bool]string{false: "systemctl restart containerd", true: "Restart-Service containerd"} {
			_, fix := c.Kubelet.For(Subject{Windows: windows})
			advises := strings.Contains(fix, command) || strings.Contains(fix+c.Exporter.Fix, "reboot")
			if advises && c.Fault != FaultRuntime && c.Fault != FaultKubelet || !advises && c.Fault == FaultRuntime {
				t.Errorf("%s is the fault of the %s, and its fix is %q", c.Name, c.Fault, fix)
			}
		}
	}
}

func TestCauseReference(t *testing.T) {
	const page, marker = "../../../docs/causes.md", "<!-- What follows is generated from pkg/apis/holdfast by `make generate`. -->\n"
	subject := Subject{
		Path: "a path", Permissions: "the resource that doctor names",
		Setup: Setup{Program: "the exporter", PortFlag: "`--*-exporter-port`", Collectors: "the collectors that doctor names"},
	}
	flags := regexp.MustCompile(`--[a-z][a-z-]+|(systemctl restart|journalctl -u kubelet -u) \w+`)
	cells := func(m Meaning) string {
		explanation, fix := m.For(subject)
		if m.BackOff > 0 {
			explanation += fmt.Sprintf(" Back-off: %.0f min.", m.BackOff.Minutes())
		}
		return flags.ReplaceAllString(strings.ToUpper(explanation[:1])+explanation[1:]+" "+fix, "`$0`")
	}
	nodes := "\n## Of a node\n\n| Cause (reason) | Meaning and fix |\n|---|---|\n"
	exporters := "\n## Of an exporter\n\nAny other cause means the same as `ExporterError`.\n\n| Cause | Meaning and fix |\n|---|---|\n"
	sameMeaning, meanings := map[Meaning][]string{}, []Meaning{}
	for _, c := range table {
		if c.Kubelet.Explanation != "" {
			nodes += fmt.Sprintf("| `%s` (`%s`) | %s |\n", c.Name, c.Reason, cells(c.Kubelet))
		}
		if c.Exporter.Explanation != "" && sameMeaning[c.Exporter] == nil {
			meanings = append(meanings, c.Exporter)
		}
		sameMeaning[c.Exporter] = append(sameMeaning[c.Exporter], string(c.Name))
	}
	for _, m := range meanings {
		exporters += fmt.Sprintf("| `%s` | %s |\n", strings.Join(sameMeaning[m], "`, `"), cells(m))
	}

	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	golden.Expect(t, "../"+page, introduction+marker+nodes+exporters)
}
