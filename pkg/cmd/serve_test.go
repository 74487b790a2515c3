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

	var tables strings.Builder
	for _, section := range sets.Order[:slices.Index(sets.Order, "generic")] { // The libraries' sections follow.
		fmt.Fprintf(&tables, "\n## %s\n\n| Flag | Default | Meaning |\n|---|---|---|\n", strings.ToUpper(section[:1])+section[1:])
		sets.FlagSets[section].VisitAll(func(f *pflag.Flag) {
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
			fmt.Fprintf(&tables, "| %s | %s | %s |\n", name, value, f.Usage)
		})
	}

	got, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(got), marker)
	golden.Expect(t, "../"+page, introduction+marker+tables.String())
}
