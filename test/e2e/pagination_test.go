//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestPagesContinueOnAnyReplica(t *testing.T) {
	f := newFixture(t)
	replicas := []client{f.interactive, f.direct(f.replica())}
	var pods [2][]kubeletsim.Pod
	var served []subject
	for i := range 7 {
		name := fmt.Sprint("p", i)
		pods[i%2] = append(pods[i%2], f.pod(name))
		served = append(served, replicas[0].pod(name), replicas[1].pod(name))
	}
	even, odd := f.addNode(kubeletsim.Node{Name: "even", Pods: pods[0]}), f.addNode(kubeletsim.Node{Name: "odd", Pods: pods[1]})
	f.eventually(right(served...))

	var pages [][]string
	options := metav1.ListOptions{Limit: 3}
	for turn := range 4 {
		list, err := replicas[turn%2].metrics.PodMetricses(f.id).List(t.Context(), options)
		must(t, err)
		var page []string
		for _, item := range list.Items {
			page = append(page, item.Name)
		}
		pages = append(pages, page)
		if options.Continue = list.Continue; options.Continue == "" {
			break
		}
	}
	if diff := cmp.Diff([][]string{{"p0", "p1", "p2"}, {"p3", "p4", "p5"}, {"p6"}}, pages); diff != "" {
		t.Errorf("pages from alternating replicas (-want +got):\n%s", diff)
	}

	for args, want := range map[string]string{
		"podmetrics":                             "p0 p1 p2 p3 p4 p5 p6",
		"nodemetrics --selector=" + f.selector(): even.Name() + " " + odd.Name(),
	} {
		if got := f.kubectl(strings.Fields("get --chunk-size=1 --output=jsonpath={.items[*].metadata.name} " + args)...).Stdout; got != want {
			t.Errorf("kubectl get %s in pages of one gives %q, want %q", args, got, want)
		}
	}

	first, err := f.interactive.metrics.PodMetricses(f.id).List(t.Context(), metav1.ListOptions{Limit: 1})
	must(t, err)
	if _, err := f.interactive.metrics.NodeMetricses().List(t.Context(), metav1.ListOptions{Continue: first.Continue}); !apierrors.IsBadRequest(err) {
		t.Errorf("listing nodes with a token for pods gives %v, want status 400", err)
	}
}
