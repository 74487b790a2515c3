package custom

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"

	"github.com/holdfast-metrics/holdfast/pkg/api"
	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/cluster"
	"github.com/holdfast-metrics/holdfast/pkg/health"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/pkg/storage"
)

// A node is named by how long ago it last answered.
const (
	healthy = "0s"
	blip    = "1m"  // within the hold for controllers
	wedged  = "10m" // past that
	expired = "2h"  // past the hold for everyone
)

// pod has two containers, app and proxy. Each requests 1 core and 100 MiB, and they use the same.
type pod struct {
	node string
	// percent is its use of both resources at the node's last answer. With 0 the answer lacked the pod.
	percent float64
	// age defaults to a day, and changed to the age. The second is the time since Ready last changed.
	age, changed                     time.Duration
	notReady, terminating, unbounded bool
}

func (p pod) object(name string, now time.Time) *cluster.Pod {
	age := cmp.Or(p.age, 24*time.Hour)
	var requests, each holdfast.Amount
	if !p.unbounded {
		requests, each = holdfast.Amount{MilliCores: 2000, MemoryBytes: 200 << 20}, holdfast.Amount{MilliCores: 1000, MemoryBytes: 100 << 20}
	}
	return &cluster.Pod{
		Meta: cluster.Meta{Namespace: "ns", Name: name, Labels: cluster.Labels{{Key: "app", Value: "web"}}},
		Node: p.node, Created: now.Add(-age), Started: now.Add(-age), Terminating: p.terminating,
		Ready: !p.notReady, ReadyChanged: now.Add(-cmp.Or(p.changed, age)), Requests: requests,
		Containers: []cluster.Container{{Name: "app", State: cluster.Running, Requests: each}, {Name: "proxy", State: cluster.Running, Requests: each}},
	}
}

// newAPI serves pods that are named a, b, c and so on. Each figure spans the 10 s before its node's last answer.
func newAPI(pods ...pod) group {
	g := newClosedAPI(pods...)
	g.api.Open()
	return g
}

func newClosedAPI(pods ...pod) group {
	known, store := cluster.New(), storage.NewStore(storage.Policy{
		Resolution: 15 * time.Second, RequestTimeout: 10 * time.Second, StaleHold: time.Hour, ControllerHold: 90 * time.Second,
	})
	now := time.Now()
	var objects []*cluster.Pod
	for i, p := range pods {
		objects = append(objects, p.object(string(rune('a'+i)), now))
	}
	known.Load(nil, objects)

	for _, node := range []string{healthy, blip, wedged, expired} {
		silence, _ := time.ParseDuration(node)
		then := now.Add(-silence)
		point := func(percent float64) source.Point {
			return source.Point{Time: then, CPUCores: source.Reported(percent / 100), Memory: source.Reported(percent * (1 << 20))}
		}
		reading := &source.Reading{Endpoint: source.Summary, Node: point(100)}
		for i, p := range pods {
			for _, c := range objects[i].Containers {
				if p.node == node && p.percent > 0 {
					reading.Instances = append(reading.Instances, source.Instance{Namespace: "ns", Pod: objects[i].Name, Container: c.Name, Point: point(p.percent)})
				}
			}
		}
		slot := store.Open(&cluster.Node{Meta: cluster.Meta{Name: node}})
		snapshot, _ := slot.Load().Merge(reading, source.Status{}, known.PodsOn(node), then)
		slot.Update(func(*storage.Snapshot) *storage.Snapshot { return snapshot })
	}
	return group{api.New(api.Config{}, known, health.NewTracker(store), prometheus.NewRegistry())}
}

// ask returns each pod's value and labels, or else the status. The path is below the group's.
func (g group) ask(ctx context.Context, t *testing.T, method, path string) string {
	t.Helper()
	return g.askAs(ctx, t, "", method, path)
}

func (g group) askAs(ctx context.Context, t *testing.T, userAgent, method, path string) string {
	t.Helper()
	r, w := httptest.NewRequest(method, holdfast.Path(holdfast.Custom)+path, nil), httptest.NewRecorder()
	info, err := (&request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}).NewRequestInfo(r)
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("User-Agent", userAgent)
	g.api.WithAudience(g.handler(newCodecs())).ServeHTTP(w, r.WithContext(request.WithRequestInfo(ctx, info)))

	var answer struct {
		Items   []v1beta2.MetricValue
		Message string
	}
	if err := json.Unmarshal(w.Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	if w.Code != http.StatusOK {
		return fmt.Sprint(w.Code, " ", answer.Message)
	}
	var values []string
	for _, item := range answer.Items {
		marks := labels.Set(cmp.Or(item.Metric.Selector, &metav1.LabelSelector{}).MatchLabels).String()
		values = append(values, strings.TrimSpace(fmt.Sprint(item.DescribedObject.Name, "=", &item.Value, " ", marks)))
	}
	return strings.NewReplacer("holdfast/", "", "=true", "").Replace(strings.Join(values, ", "))
}
