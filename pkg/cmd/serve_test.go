package cmd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/holdfast-metrics/holdfast/pkg/server"
	"github.com/holdfast-metrics/holdfast/test/golden"
)

// The file lists the flags in the --help of metrics-server v0.9.1.
func TestEveryFlagOfMetricsServerIsTaken(t *testing.T) {
	names, err := os.ReadFile("testdata/metrics-server-flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	flags := New([]string{"holdfast"}, "").Flags()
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
	golden.Expect(t, "../"+page, want)
}
