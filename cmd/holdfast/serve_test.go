package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/holdfast-metrics/holdfast/pkg/server"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/flags.md")

// invoke runs a command line, and returns its exit code and all that it printed.
func invoke(t *testing.T, line string) (int, string) {
	var out strings.Builder
	command := newCommand(strings.Fields(line))
	command.SetOut(&out)
	command.SetErr(&out)
	return run(t.Context(), command), out.String()
}

func TestCommandLines(t *testing.T) {
	for _, test := range []struct {
		line, output string
		code         int
	}{
		{"holdfast --version", "holdfast unknown\n", 0},
		{"holdfast --metric-resolution=soon", `invalid argument "soon" for "--metric-resolution"`, 1},
		{"holdfast --metric_resolution=0s", "--metric-resolution must be at least 1s", 1},
		{"holdfast docter", `unknown command "docter"`, 1},
		{"holdfast doctor --help", "holdfast doctor [NODE | hpa/NAME | pod/NAME]", 0},
		{"holdfast doctor --no-such-flag", "unknown flag", 2},
		{"holdfast top", "top nodes, or top pods", 1},
		{"/bin/kubectl-holdfast top pods --help", "kubectl holdfast top pods [NAME]", 0},
		{"/bin/kubectl-holdfast --help", "kubectl holdfast [NODE | hpa/NAME | pod/NAME]", 0},
		{"/bin/kubectl-holdfast doctor --version", "holdfast unknown\n", 0},
	} {
		if code, output := invoke(t, test.line); code != test.code || !strings.Contains(output, test.output) {
			t.Errorf("%s exits %d with %q, want %d with %q", test.line, code, output, test.code, test.output)
		}
	}
}

// The file lists the flags in the --help of metrics-server v0.9.1.
func TestEveryFlagOfMetricsServerIsTaken(t *testing.T) {
	names, err := os.ReadFile("testdata/metrics-server-flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	flags := newCommand([]string{"holdfast"}).Flags()
	for name := range strings.FieldsSeq(string(names)) {
		if flags.Lookup(strings.TrimPrefix(name, "--")) == nil {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestFlagReference(t *testing.T) {
	const page, marker = "../../docs/flags.md", "<!-- What follows is generated from the flags by `make generate`. -->\n"
	_, help := invoke(t, "holdfast --help")
	_, sets := server.NewOptions()

	var own, inherited strings.Builder
	for _, section := range sets.Order {
		title, ours := strings.ToUpper(section[:1])+section[1:], slices.Contains([]string{"scraping", "staleness", "autoscaling", "kubelet", "exporter", "node condition"}, section)
		if ours {
			fmt.Fprintf(&own, "\n## %s\n\n| Flag | Default | Meaning |\n|---|---|---|\n", title)
		}
		var names []string
		sets.FlagSets[section].VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			if !strings.Contains(help, "--"+f.Name+" ") {
				t.Errorf("--help lacks --%s", f.Name)
			}
			name, value := "`--"+f.Name+"`", strings.Trim(f.DefValue, "[]")
			if f.Shorthand != "" {
				name += " (`-" + f.Shorthand + "`)"
			}
			if value != "" {
				value = "`" + value + "`"
			}
			if names = append(names, name); ours {
				fmt.Fprintf(&own, "| %s | %s | %s |\n", name, value, f.Usage)
			}
		})
		if !ours {
			fmt.Fprintf(&inherited, "| %s | %s |\n", title, strings.Join(names, ", "))
		}
	}

	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	want := introduction + marker + own.String() +
		"\n## From the Kubernetes libraries\n\n`holdfast --help` describes these.\n\n| Set | Flags |\n|---|---|\n" + inherited.String()
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("docs/flags.md is out of date: run make generate\n%s", diff)
	}
}
