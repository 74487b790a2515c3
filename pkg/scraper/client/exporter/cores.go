package exporter

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/source"
)

const (
	// maxCores bounds the memory that an answer can take.
	maxCores = 8192
	// century, in seconds, is more than any core has spent in one mode.
	century = 100 * 365 * 86_400
)

// modes says what a core does in each mode. Any other mode is a part of one of these, and is left out.
type modes struct {
	busy, waiting []string
}

// idleMode has the same name in both exporters.
const idleMode = "idle"

var (
	windowsModes = modes{busy: []string{"user", "privileged"}} // dpc and interrupt are parts of privileged
	linuxModes   = modes{busy: []string{"user", "nice", "system", "irq", "softirq"}, waiting: []string{"iowait", "steal"}}
)

// cores gathers the times of a machine's cores. It judges none of them: that takes two answers.
type cores struct {
	modes
	// seconds is by core, and then by mode. So a series that is repeated counts once.
	seconds map[string]map[string]float64
}

func newCores(m modes) *cores { return &cores{modes: m, seconds: map[string]map[string]float64{}} }

func (c *cores) add(core, mode string, seconds float64) error {
	isCore := core != "" && strings.Trim(core, "0123456789,") == "" // and not a total
	isMode := mode == idleMode || slices.Contains(c.busy, mode) || slices.Contains(c.waiting, mode)
	if !isCore || !isMode || !(seconds >= 0 && seconds < century) { // NaN fails both comparisons
		return nil
	}
	if c.seconds[core] == nil {
		c.seconds[core] = map[string]float64{}
	}
	c.seconds[core][mode] = seconds
	if len(c.seconds) > maxCores {
		return fmt.Errorf("it lists over %d cores", maxCores)
	}
	return nil
}

// list returns the cores that have been idle at some time, as every real one has, sorted by name.
func (c *cores) list() (list []source.Core) {
	for _, name := range slices.Sorted(maps.Keys(c.seconds)) {
		sum := func(modes []string) (seconds float64) {
			for _, mode := range modes {
				seconds += c.seconds[name][mode]
			}
			return seconds
		}
		if idle := c.seconds[name][idleMode]; idle > 0 {
			list = append(list, source.Core{Name: name, Busy: sum(c.busy), Idle: idle, Waiting: sum(c.waiting)})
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
