package kubelet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
)

// viaExpfmt respells a body so that every sample misses the fast path.
func viaExpfmt(body string) string { return strings.ReplaceAll(body, "{container=", "{ container=") }

// Families may list containers in any order, twice, or not at all, whatever an earlier family or body did.
func TestRememberedLabelsChangeNothing(t *testing.T) {
	sets := []string{
		`{APP}`, `{APP,x="}"}`, `{APP,x="\n"}`, `{APP`, `{APP}}`, `{APP,id="/a"}`, `{container="app",id="/b",namespace="n",pod="p"}`,
		`{container="app",namespace="n",pod="q"}`, `{container="app2",namespace="n",pod="p"}`, `{container="",namespace="n",pod="p"}`, ``,
	}
	reused := &decoder{}
	rapid.Check(t, func(t *rapid.T) {
		lines := []string{"container_cpu_usage_seconds_total 1"} // so that no body is all bad lines
		usual := rapid.SliceOfN(rapid.SampledFrom(sets), 0, 6).Draw(t, "usual order")
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"CPU", "MEMORY", "START", "other"}), 1, 5).Draw(t, "families") {
			for _, set := range usual {
				for _, set := range rapid.SampledFrom([][]string{{set}, {set}, {set}, {}, {set, set}, {sets[0], set}}).Draw(t, "sets") {
					lines = append(lines, fmt.Sprintf("%s%s %d 1000", name, set, len(lines)))
				}
			}
		}
		body := expand(lines...)
		endpoint := rapid.SampledFrom([]sample.Endpoint{sample.Resource, sample.Cadvisor}).Draw(t, "endpoint")
		want, got := must(decode(endpoint, viaExpfmt(body))), must(decodeWith(reused, endpoint, strings.NewReader(body)))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("%s(-expfmt +ours):\n%s", body, diff)
		}
	})
}

func TestMoreLabelsThanAreRemembered(t *testing.T) {
	for _, nameLength := range []int{1, 500} {
		var lines []string
		for _, name := range []string{"CPU", "MEMORY"} {
			for i := range 2 * maxRememberedSets {
				lines = append(lines, fmt.Sprintf(`%s{container="c",namespace="n",pod="%0*d"} %d`, name, nameLength, i, len(lines)))
			}
		}
		body, d := expand(lines...), &decoder{}
		if diff := cmp.Diff(must(decode(sample.Resource, viaExpfmt(body))), must(decodeWith(d, sample.Resource, strings.NewReader(body)))); diff != "" {
			t.Errorf("(-expfmt +ours):\n%.2000s", diff)
		}
		if kept := len(d.text.scanner.labels.text); kept > maxRememberedBytes {
			t.Errorf("%d bytes of labels are kept", kept)
		}
	}
}
