package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/holdfast-metrics/holdfast/pkg/storage/verdict"
	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestVerbosity2LogsDiscardedSamplesAndChangesOfSource(t *testing.T) {
	for _, verbosity := range []int{1, 2} {
		run(t, fmt.Sprint("-v=", verbosity), func(r *rig) {
			logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.Verbosity(verbosity), ktesting.BufferLogs(true)))
			log := logger.GetSink().(ktesting.Underlier).GetBuffer()
			r.exit()
			r.launch(klog.NewContext(r.Context(), logger))
			r.warmUp()
			if strings.Contains(log.String(), "Discarded") {
				r.Errorf("a healthy node's log is:\n%s", log)
			}
			r.spoil(on(editAll((*sim.Sample).Zero), sim.Resource))
			r.wait(time.Minute)

			discarded, changed := fmt.Sprintf("verdict=%q", verdict.Placeholder), `from="resource"`
			for _, want := range []string{
				`Discarded a sample node="node-1" source="resource" ` + discarded,
				`Discarded a sample node="node-1" source="resource" pod="default/web" container="app" ` + discarded,
				`A value has changed its source node="node-1" source="summary" ` + changed,
				`A value has changed its source node="node-1" source="summary" pod="default/web" ` + changed,
			} {
				logged := slices.ContainsFunc(strings.Split(log.String(), "\n"), func(line string) bool { return strings.HasSuffix(line, want) })
				if logged != (verbosity == 2) {
					r.Errorf("logged is %t for %s in:\n%s", logged, want, log)
				}
			}
		})
	}
}
