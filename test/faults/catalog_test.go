package faults

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	sim "github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

// eachContainer spoils the sample of every container, and leaves the node's alone.
func eachContainer(edit func(*sim.Sample)) sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) {
		for _, pod := range s.Pods {
			for i := range pod.Containers {
				edit(&pod.Containers[i].Sample)
			}
		}
	}}
}

// withApp is for an edit that needs the 200m container, which another fault may have taken away.
func withApp(edit func(pod *sim.PodStats, app *sim.ContainerStats)) sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) {
		if pod := s.Pod("web"); pod != nil && pod.Container("app") != nil {
			edit(pod, pod.Container("app"))
		}
	}}
}

func editApp(edit func(*sim.Sample)) sim.ReplyFault {
	return withApp(func(_ *sim.PodStats, app *sim.ContainerStats) { edit(&app.Sample) })
}

func editAll(edit func(*sim.Sample)) sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) { s.EachSample(edit) }}
}

func everyOtherRound(fault sim.ReplyFault) sim.ReplyFault {
	fault.When = sim.EveryOther(round)
	return fault
}

func on(fault sim.ReplyFault, endpoints ...sim.Endpoint) sim.ReplyFault {
	fault.On = endpoints
	return fault
}

// strangers lists containers that the pod does not have. Their names differ in each answer if renamed is set.
func strangers(count int, renamed bool) sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) {
		pod := s.Pod("web")
		if pod == nil || len(pod.Containers) == 0 {
			return
		}
		for i := range count {
			stranger := pod.Containers[0]
			stranger.Name = fmt.Sprint("stranger-", i)
			if renamed {
				stranger.Name += fmt.Sprint("-", s.Request.Number)
			}
			pod.Containers = append(pod.Containers, stranger)
		}
	}}
}

// deadTwin lists a dead instance beside the 200m container, with a still counter, 3Mi and the later timestamp.
// The two share one start line, so on /metrics/resource nothing says which is which.
func deadTwin(stillCounter float64) sim.ReplyFault {
	return withApp(func(pod *sim.PodStats, app *sim.ContainerStats) {
		dead := *app
		dead.Time, dead.Start, dead.Omit = app.Time.Add(2*time.Second), app.Start.Add(-time.Minute), app.Omit|sim.StartLine
		dead.CPUSeconds, dead.CPUCores, dead.Memory = stillCounter, 0, 3*sim.MiB
		pod.Containers = append(pod.Containers, dead)
	})
}

// driftingStart gives every container a start time 40 s before its sample.
func driftingStart() sim.ReplyFault {
	return eachContainer(func(s *sim.Sample) { s.Start = s.Time.Add(-40 * time.Second) })
}

// likeKwok sends no timestamps, and a container's age in seconds as its start time.
func likeKwok() sim.ReplyFault {
	fault := editAll(func(s *sim.Sample) { s.Start, s.Omit = time.Unix(259_200, 0), s.Omit|sim.Timestamp })
	fault.NeedsWildcard = true
	return fault
}

// noMemoryInAnyContainer sets every working set to 0. It leaves an answer with only
// one sound container alone, because a single working set of 0 may well be true.
func noMemoryInAnyContainer() sim.ReplyFault {
	return sim.ReplyFault{Edit: func(s *sim.Stats) {
		sound := 0
		eachContainer(func(c *sim.Sample) {
			if c.CPUSeconds > 0 && c.CPUSeconds < 1e9 && !c.Time.IsZero() && c.Omit&(sim.Counter|sim.Memory) == 0 {
				sound++
			}
		}).Edit(s)
		if sound > 1 {
			eachContainer(func(c *sim.Sample) { c.Memory = 0 }).Edit(s)
		}
	}}
}

// sandboxHelper makes cAdvisor show a small process of the host's under each container's name.
func sandboxHelper() sim.ReplyFault {
	return on(eachContainer(func(s *sim.Sample) { s.CPUSeconds, s.Memory = s.CPUSeconds/50, 5*sim.MiB }), sim.Cadvisor)
}

// replyFaults has, by name, every kind of spoiled reply in which a wrong figure can be told from a right one.
func replyFaults() map[string]sim.ReplyFault {
	return map[string]sim.ReplyFault{
		"slow":          {Delay: 7 * time.Second},
		"very slow":     {Delay: 70 * time.Second},
		"lagging":       {Lag: 12 * time.Second},
		"far lagging":   {Lag: 110 * time.Second},
		"401":           {Status: http.StatusUnauthorized},
		"403":           forbid(),
		"404":           {Status: http.StatusNotFound},
		"500":           {Status: http.StatusInternalServerError},
		"runtime error": {RuntimeError: true},
		"cut off":       {Body: sim.CutOff},
		"endless":       {Body: sim.Endless},
		"gzip bomb":     {Body: sim.GzipBomb},
		"redirect":      {Body: sim.Redirect},
		"bad line":      {ExtraLines: "container_cpu_usage_seconds_total{container=\"app\",namespace=\n"},

		"all zeros":       editAll((*sim.Sample).Zero),
		"container zeros": editApp((*sim.Sample).Zero),
		"no container":    withApp(func(pod *sim.PodStats, _ *sim.ContainerStats) { pod.DropContainer("app") }),
		"no pod":          {Edit: func(s *sim.Stats) { s.DropPod("web") }},
		"no counters":     {Edit: sim.DropCounters},
		"no gauges":       editAll(func(s *sim.Sample) { s.Omit |= sim.Gauge }),
		"no memory":       editApp(func(s *sim.Sample) { s.Omit |= sim.Memory }),
		"zero memory":     noMemoryInAnyContainer(),
		"NaN":             editAll(func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = math.NaN(), math.NaN() }),
		"negative":        editApp(func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = -1, -1 }),
		"huge memory":     editAll(func(s *sim.Sample) { s.Memory = 5.2e18 }),
		"counter jump": editAll(func(s *sim.Sample) {
			if s.CPUSeconds > 0 {
				s.CPUSeconds, s.CPUCores = s.CPUSeconds+518_400, 51_840
			}
		}),
		"counter stuck": editAll(func(s *sim.Sample) { s.CPUSeconds, s.CPUCores = 1e10, 1e6 }),

		"null time": withApp(func(pod *sim.PodStats, app *sim.ContainerStats) {
			if pod.Container("proxy") != nil { // an answer with no times at all is taken to be read on request
				app.Time = time.Time{}
			}
		}),
		"null start":     editApp(func(s *sim.Sample) { s.Start = time.Time{} }),
		"drifting start": driftingStart(),
		"strangers":      strangers(40, true),
		"dead twin":      deadTwin(9),
		"other pod's UID": withApp(func(pod *sim.PodStats, _ *sim.ContainerStats) {
			pod.UID, pod.Containers = "00000000-0000-0000-0000-000000000000", slices.Clone(pod.Containers)
		}),
	}
}
