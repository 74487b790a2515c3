package autoscaler

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// spec describes a pod whose containers, app and proxy, each request 100m and 100Mi.
type spec struct {
	// app and proxy are their last use of CPU, and memory is each one's, in percent. With app at 0 the pod has no value.
	app, proxy, memory int64
	// lostFor is 0 for a fresh pod. age, since it started and became Ready, defaults to a day.
	lostFor, age time.Duration
	// clockAhead is that of its node.
	clockAhead time.Duration
}

// pod has a value that spans the 15 s before it was lost, or else the last 15 s, as far as the pod is that old.
func (s spec) pod(now time.Time) Pod {
	age, each := cmp.Or(s.age, 24*time.Hour), holdfast.Amount{MilliCores: 100, MemoryBytes: 100 << 20}
	started := now.Add(s.clockAhead - age)
	p := Pod{View: storage.View{State: holdfast.StateFresh}, Pod: &cluster.Pod{
		Created: now.Add(-age), Started: started, Ready: true, ReadyChanged: started,
		Requests:   holdfast.Amount{MilliCores: 200, MemoryBytes: 200 << 20},
		Containers: []cluster.Container{{Name: "app", State: cluster.Running, Requests: each}, {Name: "proxy", State: cluster.Running, Requests: each}},
	}}
	if s.app > 0 {
		memory, seen := cmp.Or(s.memory, 10)<<20, now.Add(-s.lostFor)
		p.View.Value = &storage.Value{Timestamp: seen.Add(s.clockAhead), FirstSeen: seen, Window: min(15*time.Second, age), Usage: []storage.Usage{
			{Name: "app", NanoCores: s.app * 1e6, MemoryBytes: memory}, {Name: "proxy", NanoCores: cmp.Or(s.proxy, s.app) * 1e6, MemoryBytes: memory},
		}}
	}
	switch p.LostSince = now.Add(-s.lostFor); {
	case s.lostFor == 0:
		p.LostSince, p.Current = time.Time{}, true
	case s.app == 0:
		p.View.State = holdfast.StateMissing
	case s.lostFor < 90*time.Second:
		p.View.State = holdfast.StateStale
	default:
		p.View.State = holdfast.StateWithheld
	}
	return p
}

// The custom metrics' tests have more cases for Estimate alone.
func TestWhatTheHPAIsGiven(t *testing.T) {
	const (
		cpu       = `{resource: {name: cpu, target: {averageUtilization: 50}}}`
		average   = `{resource: {name: cpu, target: {averageValue: 100m}}}`
		memory    = `{resource: {name: memory, target: {averageValue: 100Mi}}}`
		container = `{containerResource: {name: cpu, container: proxy, target: {averageUtilization: 50}}}`
		queue     = `{external: {metric: {name: queue}, target: {averageValue: "1"}}}`

		briefly, long = time.Minute, 10 * time.Minute
	)
	names := map[Outcome]string{Measured: "", Estimated: "estimated ", Held: "held ", NoSibling: "alone", TooNew: "new", BelowTarget: "below", TargetUnknown: "unknown"}
	for name, test := range map[string]struct {
		metrics string
		pods    []spec
		want    string
	}{
		"above the target":          {cpu, []spec{{app: 90}, {app: 20, lostFor: long}, {lostFor: long}}, "90+90, estimated 90+90, estimated 90+90"},
		"just at it":                {cpu, []spec{{app: 50}, {app: 20, lostFor: long}}, "50+50, estimated 50+50"},
		"just below it":             {cpu, []spec{{app: 50, proxy: 49}, {app: 20, lostFor: long}}, "50+49, below"},
		"at it through its own":     {cpu, []spec{{app: 10}, {app: 90, lostFor: long}}, "10+10, estimated 90+90"},
		"container by container":    {cpu, []spec{{app: 90, proxy: 10}, {app: 20, proxy: 40, lostFor: long}}, "90+10, estimated 90+40"},
		"an average, above":         {average, []spec{{app: 50}, {lostFor: long}}, "50+50, estimated 50+50"},
		"an average, below":         {average, []spec{{app: 49}, {lostFor: long}}, "49+49, below"},
		"one container, above":      {container, []spec{{app: 10, proxy: 60}, {lostFor: long}}, "10+60, estimated 10+60"},
		"one container, below":      {container, []spec{{app: 90, proxy: 40}, {lostFor: long}}, "90+40, below"},
		"one metric of two":         {cpu + "," + memory, []spec{{app: 10, memory: 50}, {lostFor: long}}, "10+10, estimated 10+10"},
		"neither of two":            {cpu + "," + memory, []spec{{app: 10, memory: 49}, {lostFor: long}}, "10+10, below"},
		"no target that is known":   {queue, []spec{{app: 90}, {app: 90, lostFor: briefly}}, "90+90, unknown"},
		"all lost, and busy":        {cpu, []spec{{app: 90, lostFor: briefly}, {app: 20, lostFor: briefly}}, "held 90+90, held 20+20"},
		"all lost, and quiet":       {cpu, []spec{{app: 10, lostFor: briefly}, {app: 10, lostFor: briefly}}, "below, below"},
		"all lost, past their hold": {cpu, []spec{{app: 90, lostFor: long}}, "alone"},

		"newer than a sibling's window":  {cpu, []spec{{app: 90}, {app: 45, age: 10 * time.Second}}, "90+90, new"},
		"older than that":                {cpu, []spec{{app: 45}, {app: 45, age: 17 * time.Second}}, "45+45, 45+45"},
		"all are as new":                 {cpu, []spec{{app: 45, age: 10 * time.Second}, {app: 45, age: 10 * time.Second}}, "45+45, 45+45"},
		"new, on a clock that is behind": {cpu, []spec{{app: 90}, {app: 45, age: 10 * time.Second, clockAhead: -time.Hour}}, "90+90, new"},
		"old, on a clock that is ahead":  {cpu, []spec{{app: 45}, {app: 45, age: time.Minute, clockAhead: time.Hour}}, "45+45, 45+45"},
	} {
		var hpa autoscalingv2.HorizontalPodAutoscalerSpec
		if err := yaml.UnmarshalStrict([]byte("metrics: ["+test.metrics+"]"), &hpa); err != nil {
			t.Fatal(err)
		}
		now := time.Unix(1e9, 0)
		var pods []Pod
		for _, s := range test.pods {
			pods = append(pods, s.pod(now))
		}
		Estimate(pods, now)
		KeepLostIfBusy(pods, targetsOf(&hpa), now)

		var got []string
		for _, p := range pods {
			text := names[p.Outcome]
			if p.Given != nil {
				text += fmt.Sprint(p.Given.Usage[0].NanoCores/1e6, "+", p.Given.Usage[1].NanoCores/1e6)
			}
			got = append(got, text)
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
