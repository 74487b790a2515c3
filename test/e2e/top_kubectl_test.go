//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubectl/pkg/cmd/top"

	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestTopGivesKubectlsRowsInKubectlsOrder(t *testing.T) {
	f := newFixture(t)
	// kubectl sorts by whole millicores, and shuffles ties once there are more than 12 rows. So these pods have many ties.
	var pods []kubeletsim.Pod
	for i := range 16 {
		load := func(step int) kubeletsim.Load {
			return kubeletsim.Load{Cores: (float64(i%step) + 0.2 + 0.005*float64(i)) / 1000, Memory: float64(8+i%step) * kubeletsim.MiB, Swap: kubeletsim.MiB}
		}
		pods = append(pods, kubeletsim.Pod{
			Namespace: []string{f.id, f.id, f.id + "-other"}[i%3], Name: fmt.Sprint("pod-", i), Labels: map[string]string{"test": f.id},
			Containers: []kubeletsim.Container{{Name: "web", Load: load(4)}, {Name: "log", Load: load(2)}, {Name: "proxy", Load: load(2)}},
		})
	}
	// 1160m of 4 cores is a share that kubectl rounds to 28%.
	small := f.addNode(kubeletsim.Node{Name: "b", Pods: pods[:4], Load: kubeletsim.Load{Cores: 1.1595, Memory: 3 * kubeletsim.GiB, Swap: kubeletsim.MiB}})
	large := f.addNode(kubeletsim.Node{Name: "c", Pods: pods[4:], Load: kubeletsim.Load{Cores: 2.0005, Memory: kubeletsim.GiB, Swap: 300 * kubeletsim.MiB}})
	f.addNode(kubeletsim.Node{Name: "a", Windows: true, Pods: []kubeletsim.Pod{f.pod("missing")}, Faults: kubeletsim.Faults{Runtime: kubeletsim.Crashed}})
	for node, status := range map[string]string{
		small.Name(): `{"allocatable": {"cpu": "4"}}`,
		large.Name(): `{"allocatable": {"cpu": "3", "memory": "5Gi"}, "nodeInfo": {"swap": {"capacity": 1073741824}}}`,
	} {
		_, err := f.bed.Client.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
		must(t, err)
	}
	for _, pod := range pods {
		c := f.interactive
		c.namespace = pod.Namespace
		f.eventually(func(ctx context.Context) error { _, err := c.pod(pod.Name).get(ctx); return err })
	}

	const nodes, allPods = "node --selector=test=T ", "pod --all-namespaces --selector=test=T "
	lines := []string{
		nodes, nodes + "--sort-by=cpu --show-capacity", nodes + "--sort-by=memory --no-headers --use-protocol-buffers=false", nodes + "--show-swap", "node T-c",
		allPods, allPods + "--sort-by=cpu --sum", allPods + "--sort-by=memory --no-headers --use-protocol-buffers=false",
		allPods + "--containers --show-swap --sum", allPods + "--containers --sort-by=cpu", "pod --containers --sort-by=memory", "pod pod-1 --containers",
		"pod --field-selector=metadata.name!=pod-0", allPods + "--field-selector=spec.nodeName=T-b",
	}
	// kubectl 1.34 can select only by the fields that the metrics API has.
	linesOf137 := []string{allPods + "--field-selector=status.phase=Running,spec.nodeName!=T-b --sum"}
	for _, command := range top.NewCmdTop(nil, genericiooptions.IOStreams{}).Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !slices.ContainsFunc(lines, func(line string) bool {
				return strings.HasPrefix(line, command.Name()) && strings.Contains(line, " --"+flag.Name)
			}) {
				t.Errorf("kubectl top %s has --%s, which this test does not try", command.Name(), flag.Name)
			}
		})
	}

	top137 := f.top137()
	for _, line := range slices.Concat(lines, linesOf137) {
		args := strings.Fields(strings.ReplaceAll(line+" --namespace=T", "T", f.id))
		kubectls := [][]string{{top137}}
		if slices.Contains(lines, line) {
			kubectls = append(kubectls, []string{f.bed.KubectlPath, "top"})
		}
		for _, kubectl := range kubectls {
			// A new value can come between the two commands. Each of the two nodes' figures change twice before they settle.
			err := f.sameRows(kubectl, args)
			for retries := 4; err != nil && retries > 0; retries-- {
				err = f.sameRows(kubectl, args)
			}
			if err != nil {
				t.Errorf("%s %s: %v", filepath.Base(kubectl[0]), line, err)
			}
		}
	}
}

// sameRows compares kubectl's cells with the first ones of holdfast's rows. Only holdfast lists the pods that have no value.
func (f *fixture) sameRows(kubectl, args []string) error {
	theirs, err := f.bed.Run(f.t.Context(), kubectl[0], slices.Concat(kubectl[1:], args)...)
	if err != nil {
		return err
	}
	ours, err := f.bed.Run(f.t.Context(), f.bed.Holdfast(), slices.Concat([]string{"top"}, args)...)
	if err != nil {
		return err
	}
	var want, got [][]string
	for line := range strings.Lines(theirs.Stdout) {
		want = append(want, strings.Fields(line))
	}
	for line := range strings.Lines(ours.Stdout) {
		cells := strings.Fields(line)
		if args[0] == "pod" && slices.Contains(cells, "Missing") {
			continue
		}
		if len(got) < len(want) {
			cells = cells[:min(len(cells), len(want[len(got)]))]
		}
		got = append(got, cells)
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		return fmt.Errorf("(-kubectl +holdfast):\n%s", diff)
	}
	return nil
}
