package main

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRowCells(t *testing.T) {
	for _, tc := range []struct {
		name                 string
		nodes                int
		target, ours, theirs float64
		want                 []string
	}{
		{"at the target", 1000, 0.5, 2, 4, []string{"2.0 s", "4.0 s", "0.500", "≤ 0.50  met"}},
		{"over it", 1000, 0.5, 3, 4, []string{"3.0 s", "4.0 s", "0.750", "≤ 0.50  short"}},
		{"ahead in a small cluster", 100, 0.5, 3, 4, []string{"3.0 s", "4.0 s", "0.750", "< 1.00  met"}},
		{"level in a small cluster", 100, 0.5, 4, 4, []string{"4.0 s", "4.0 s", "1.000", "< 1.00  short"}},
		{"no target", 1000, 0, 3, 4, []string{"3.0 s", "4.0 s", "0.750", ""}},
		{"one server", 1000, 0.5, 3, 0, []string{"3.0 s", "-", "", ""}},
		{"lost in noise", 1000, 0.5, -1, 4, []string{"-1.0 s", "4.0 s", "", ""}},
	} {
		got := row{unit: seconds, target: tc.target}.cells(tc.nodes < targetNodes, tc.ours, tc.theirs)
		if diff := cmp.Diff(tc.want, got[1:]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.name, diff)
		}
	}
}

func TestPerRequestLeavesOutIdleCPU(t *testing.T) {
	idle := usage{cpu: 6 * time.Second, wall: time.Minute}
	busy := usage{cpu: 5500 * time.Millisecond, wall: 15 * time.Second}
	if got := busy.perRequest(2000, idle.cores()); math.Abs(got-0.002) > 1e-12 {
		t.Errorf("got %v s, want 0.002", got)
	}
}

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 2: {90, 1, 2}, 3: {4, 90, 1, 2}} {
		if got := median(values); got != want {
			t.Errorf("median(%v) = %v, want %v", values, got, want)
		}
	}
}
