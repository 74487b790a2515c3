package custom

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-metrics/holdfast/pkg/api/overload"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

const (
	allPods  = "/namespaces/ns/pods/*/"
	cpuOfWeb = allPods + "holdfast_cpu_utilization?labelSelector=app%3Dweb"
)

func TestWhatAPodGets(t *testing.T) {
	const minute = time.Minute
	hot := pod{node: healthy, percent: 90}
	for name, test := range map[string]struct {
		pods []pod
		want string
	}{
		"fresh, in whole percent":       {[]pod{{node: healthy, percent: 50.9}}, "a=50"},
		"within the hold, the mean too": {[]pod{hot, {node: blip, percent: 20}}, "a=90, b=90 estimated"},
		"no request":                    {[]pod{hot, {node: healthy, percent: 20, unbounded: true}, {node: wedged, unbounded: true}}, "a=90"},

		"past the hold, the mean":    {[]pod{hot, {node: healthy, percent: 50}, {node: wedged, percent: 20}}, "a=90, b=50, c=70 estimated"},
		"but no less than its own":   {[]pod{{node: healthy, percent: 10}, {node: wedged, percent: 80}}, "a=10, b=80 estimated"},
		"never measured":             {[]pod{hot, {node: wedged}, {node: wedged}, {node: blip}}, "a=90, b=90 estimated, c=90 estimated, d=90 estimated"},
		"missing on a healthy node":  {[]pod{hot, {node: healthy}}, "a=90"},
		"on a node that is not read": {[]pod{hot, {node: "other"}}, "a=90"},
		"past the last hold":         {[]pod{hot, {node: expired, percent: 20}, {node: expired}}, "a=90"},
		"lost, and taking no load":   {[]pod{hot, {node: wedged, percent: 20, notReady: true, changed: minute}, {node: wedged, terminating: true}}, "a=90"},
		"no fresh sibling":           {[]pod{{node: blip, percent: 90}, {node: wedged, percent: 20}}, "a=90 stale"},
		"siblings that take no load": {
			[]pod{hot, {node: healthy, percent: 1, notReady: true, changed: minute}, {node: healthy, percent: 1, terminating: true}, {node: wedged}},
			"a=90, b=1, c=1, d=90 estimated",
		},

		"young and not Ready":        {[]pod{hot, {node: healthy, percent: 400, age: 4 * minute, changed: minute, notReady: true}, {node: wedged}}, "a=90, c=90 estimated"},
		"sampled before it is Ready": {[]pod{hot, {node: healthy, percent: 400, age: minute, changed: 9 * time.Second}}, "a=90"},
		"sampled after it is Ready":  {[]pod{hot, {node: healthy, percent: 40, age: minute, changed: 11 * time.Second}}, "a=90, b=40"},
		"old, and Ready again":       {[]pod{hot, {node: healthy, percent: 40, age: 6 * minute, changed: time.Second}}, "a=90, b=40"},
		"old, and never Ready":       {[]pod{hot, {node: healthy, percent: 400, notReady: true}}, "a=90"},
		"lost during its spike":      {[]pod{hot, {node: wedged, percent: 400, age: 11 * minute, changed: 9 * minute}}, "a=90, b=90 estimated"},

		"Ready only since its siblings were sampled": {[]pod{hot, {node: wedged, age: 9 * time.Second}}, "a=90"},
		"more new pods than fresh ones": {
			[]pod{hot, {node: wedged, age: minute}, {node: wedged, age: minute}, {node: wedged}}, "a=90, b=90 estimated, d=90 estimated",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := newAPI(test.pods...).ask(t.Context(), t, http.MethodGet, cpuOfWeb); got != test.want {
				t.Errorf("%s: got %q, want %q", name, got, test.want)
			}
		})
	}
}

func TestQueries(t *testing.T) {
	const selectorMust = "400 metricLabelSelector must be empty or container=NAME"
	for path, want := range map[string]string{
		allPods + "holdfast_cpu_usage?labelSelector=app":                                     "a=1500m, b=1500m estimated",
		allPods + "holdfast_memory_usage?labelSelector=app":                                  "a=150Mi, b=150Mi estimated",
		allPods + "holdfast_memory_utilization?labelSelector=app":                            "a=75, b=75 estimated",
		allPods + "holdfast_cpu_usage?labelSelector=app&metricLabelSelector=container%3Dapp": "a=750m container=app, b=750m container=app,estimated",
		allPods + "holdfast_cpu_utilization?metricLabelSelector=container+in+(proxy)":        "a=75 container=proxy",
		allPods + "holdfast_cpu_utilization":                                                 "a=75",
		allPods + "holdfast_cpu_utilization?labelSelector=app%3Dother":                       "",
		"/namespaces/other/pods/*/holdfast_cpu_usage":                                        "",
		"/namespaces/ns/pods/a/holdfast_cpu_usage":                                           "a=1500m",

		// One pod's reader may not be allowed to read its siblings.
		"/namespaces/ns/pods/b/holdfast_cpu_usage?labelSelector=app": "404 no holdfast_cpu_usage for 1 of 1 pods: b has no current value (Timeout)",
		"/namespaces/ns/pods/c/holdfast_cpu_usage":                   "404 no holdfast_cpu_usage for 1 of 1 pods: c is still starting",
		"/namespaces/ns/pods/z/holdfast_cpu_usage":                   `404 no pod "z" is running in the namespace "ns"`,
		allPods + "qps": `404 holdfast has no metric "qps", only holdfast_cpu_usage, `,
		"/namespaces/ns/services/*/holdfast_cpu_usage": `404 holdfast has custom metrics only for pods, not for "services"`,
		"/namespaces/ns/metrics/holdfast_cpu_usage":    `404 holdfast has custom metrics only for pods, not for "metrics"`,
		"/pods/*/holdfast_cpu_usage":                   "404 ask for /apis/custom.metrics.k8s.io/v1beta2/namespaces/NAMESPACE/pods/NAME/METRIC",
		"/namespaces/ns/pods":                          "404 ask for ",
		allPods + "holdfast_cpu_usage/more":            "404 ask for ",

		allPods + "holdfast_cpu_usage?labelSelector=a+b":                          "400 labelSelector is not a label selector: ",
		allPods + "holdfast_cpu_usage?metricLabelSelector=container%3Ddb":         `404 no holdfast_cpu_usage for 3 of 3 pods: a has no container "db"`,
		allPods + "holdfast_cpu_usage?metricLabelSelector=verb%3DGET":             selectorMust,
		allPods + "holdfast_cpu_usage?metricLabelSelector=container!%3Dapp":       selectorMust,
		allPods + "holdfast_cpu_usage?metricLabelSelector=container%3D":           selectorMust,
		allPods + "holdfast_cpu_usage?metricLabelSelector=container+in+(a,b)":     selectorMust,
		allPods + "holdfast_cpu_usage?metricLabelSelector=container%3Dapp,a%3Db":  selectorMust,
		allPods + "holdfast_cpu_usage?metricLabelSelector=container%3Dapp+or+not": selectorMust,
	} {
		synctest.Test(t, func(t *testing.T) {
			a := newAPI(pod{node: healthy, percent: 75}, pod{node: wedged, percent: 10}, pod{node: healthy, percent: 25, age: time.Minute, changed: time.Second})
			got, isStatus := a.ask(t.Context(), t, http.MethodGet, path), strings.HasPrefix(want, "4")
			if got != want && (!isStatus || !strings.HasPrefix(got, want)) {
				t.Errorf("%s gives %q, want %q", path, got, want)
			}
		})
	}
}

func TestOnlyGetIsServedAndOnlyOnceOpen(t *testing.T) {
	a := newAPI(pod{node: healthy, percent: 75})
	if got := a.ask(t.Context(), t, http.MethodDelete, cpuOfWeb); !strings.HasPrefix(got, "405 delete is not supported") {
		t.Errorf("DELETE gives %q", got)
	}
	if got := newClosedAPI().ask(t.Context(), t, http.MethodGet, cpuOfWeb); !strings.HasPrefix(got, "503 holdfast is starting") {
		t.Errorf("before the cluster is known, GET gives %q", got)
	}
}

func TestPlaceholdersForMemoryAreNotServed(t *testing.T) {
	value := &storage.Value{Usage: []storage.Usage{{NanoCores: 1}}, MemoryUnreliable: true}
	for _, m := range allMetrics() {
		if _, known := m.Use(value); known != strings.Contains(m.name, "cpu") {
			t.Errorf("%s is known: %t", m.name, known)
		}
	}
}

func TestLargeListsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newAPI(slices.Repeat([]pod{{node: healthy, percent: 50}}, overload.LargeList+1)...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // which is how long each turn lasts
		defer cancel()
		got := g.ask(ctx, t, http.MethodGet, cpuOfWeb)
		if served := strings.Count(got, "=50"); served != overload.LargeList+1 {
			t.Errorf("with a turn free, %d pods are served", served)
		}
		for range 10 {
			got = g.ask(ctx, t, http.MethodGet, cpuOfWeb)
		}
		if !strings.HasPrefix(got, "429 ") {
			t.Errorf("with no turn free, a large list gives %.40q", got)
		}
		if got := g.ask(ctx, t, http.MethodGet, "/namespaces/ns/pods/a/holdfast_cpu_utilization"); got != "a=50" {
			t.Errorf("with no turn free, a small list gives %.40q", got)
		}
	})
}

// The HPA rounds its Resource metric down once, over all pods. 55 is within the tolerance of a target of 50, and 55.25 is not.
func TestTheHPAReadsNoMoreThanFromItsResourceMetric(t *testing.T) {
	at := func(percents ...float64) (pods []pod) {
		for _, percent := range percents {
			pods = append(pods, pod{node: healthy, percent: percent})
		}
		return pods
	}
	for want, pods := range map[string][]pod{
		"a=55, b=55, c=55, d=55": at(55, 55, 55, 56),
		"a=55, b=56, c=57":       at(55.9, 56.9, 57.9),
		"a=0, b=0, c=99":         at(0.5, 0.5, 100),
		"a=110":                  append(at(111), pod{node: healthy}),
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := newAPI(pods...).askAs(t.Context(), t, "kube-controller-manager", http.MethodGet, cpuOfWeb); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		if got, want := newAPI(at(55, 56)...).ask(t.Context(), t, http.MethodGet, cpuOfWeb), "a=55, b=56"; got != want {
			t.Errorf("another client gets %q, want %q", got, want)
		}
	})
}
