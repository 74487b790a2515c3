package decode

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// Storage keeps a node's cores until its exporter's next answer, and these two bound that.
	// A core's name is its number, or on Windows its group's and its own, as in "1,63".
	maxCores, maxCoreNameBytes = 8192, 8
	// century, in seconds, is more than any core has spent in one mode.
	century = 100 * 365 * 86_400
)

// modes are those of both exporters: idle, the two of waiting, and then the busy ones.
// Any other is a part of one of these, as Windows's dpc and interrupt are of privileged.
var modes = [...]string{"idle", "iowait", "steal", "user", "privileged", "nice", "system", "irq", "softirq"}

// coreTimes has the seconds that a machine's cores have spent in each mode, by name. A series that
// is repeated counts once. It judges none of them: that takes two answers.
type coreTimes map[string][len(modes)]float64

func (c coreTimes) add(s *series) error {
	isCore := len(s.core) > 0 && len(s.core) <= maxCoreNameBytes && len(bytes.Trim(s.core, "0123456789,")) == 0 // and not a total
	isTime := s.value >= 0 && s.value < century                                                                 // NaN fails both comparisons
	mode := slices.Index(modes[:], string(s.mode))
	if !isCore || !isTime || mode < 0 {
		return nil
	}
	seconds := c[string(s.core)]
	seconds[mode] = s.value
	c[string(s.core)] = seconds
	if len(c) > maxCores {
		return fmt.Errorf("it lists over %d cores", maxCores)
	}
	return nil
}

// list returns the cores that have been idle at some time, as every real one has, sorted by name.
func (c coreTimes) list() (list []source.Core) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		seconds := c[name]
		core := source.Core{Name: name, Idle: seconds[0], Waiting: seconds[1] + seconds[2]}
		for _, busy := range seconds[3:] {
			core.Busy += busy
		}
		if core.Idle > 0 {
			list = append(list, core)
		}
	}
	return list
}

// uptimeOf goes by the median core, so that one which has come late or counts wrongly has no say. It is 0 if there is no core.
func uptimeOf(cores []source.Core) time.Duration {
	if len(cores) == 0 {
		return 0
	}
	totals := make([]float64, len(cores))
	for i, core := range cores {
		totals[i] = min(core.Busy+core.Idle+core.Waiting, century)
	}
	slices.Sort(totals)
	return time.Duration(math.Round(totals[len(totals)/2]*1000)) * time.Millisecond
}
