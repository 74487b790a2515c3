//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/sample"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

const holdfastUser = "system:serviceaccount:kube-system:holdfast"

// applyFromChart applies one of the chart's templates. The test bed's service account has the chart's name.
func (f *fixture) applyFromChart(template string, values ...string) {
	f.t.Helper()
	helm, err := f.bed.Tool(f.t.Context(), "helm")
	must(f.t, err)
	args := []string{"template", "holdfast", f.bed.Root() + "/deploy/chart", "-n", "kube-system", "--no-hooks", "--show-only", "templates/" + template}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	rendered, err := exec.CommandContext(f.t.Context(), helm, args...).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v: %s", err, rendered)
	}
	inSystem := *f
	inSystem.id = metav1.NamespaceSystem
	inSystem.apply(string(rendered))
}

// conditions returns holdfast's condition on each of the test's Nodes that has it, by the node's short name.
func (f *fixture) conditions(ctx context.Context) (map[string]corev1.NodeCondition, error) {
	nodes, err := f.bed.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: f.selector()})
	if err != nil {
		return nil, err
	}
	found := map[string]corev1.NodeCondition{}
	for _, node := range nodes.Items {
		all := node.Status.Conditions
		if all[len(all)-1].Type != corev1.NodeReady {
			return nil, fmt.Errorf("the last condition is no longer Ready: %v", all)
		}
		if at := slices.IndexFunc(all, func(c corev1.NodeCondition) bool { return c.Type == sample.ConditionType }); at >= 0 {
			found[strings.TrimPrefix(node.Name, f.id+"-")] = all[at]
		}
	}
	return found, nil
}

// marked passes if so many nodes have the condition, and all of them are hung ones.
func (f *fixture) marked(count int) check {
	return func(ctx context.Context) error {
		found, err := f.conditions(ctx)
		for name, c := range found {
			if !strings.HasPrefix(name, "hung") || c.Status != corev1.ConditionTrue {
				return fmt.Errorf("%s has the condition %v", name, c)
			}
		}
		if err == nil && len(found) != count {
			return fmt.Errorf("the conditions are %v", found)
		}
		return err
	}
}

func TestNodeCondition(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	f.applyFromChart("nodecondition.yaml", "nodeCondition.after=1m")
	// Three nodes are down for other reasons. Ten nodes leave room for two conditions, and seven hang.
	stranger, closed := f.serveKubelet(kubeletsim.Node{Name: "stranger"}), f.addNode(kubeletsim.Node{Name: "closed"})
	stranger.SignByStranger()
	must(t, stranger.Register(t.Context()))
	closed.Close()
	f.addNode(kubeletsim.Node{Name: "403", Faults: refusing(http.StatusForbidden)})
	var hung []*testbed.Node
	for i := range 7 {
		hung = append(hung, f.addNode(kubeletsim.Node{Name: fmt.Sprint("hung-", i), Windows: i > 0, Faults: kubeletsim.Faults{Runtime: kubeletsim.Hung}}))
	}
	first := f.replica("--node-condition-after=1m")
	f.eventually(f.logs(first, "uccessfully acquired lease"))
	second := f.replica("--node-condition-after=1m")

	f.throughout(time.Minute-slack, f.marked(0))
	f.eventually(f.marked(2))
	f.throughout(2*staleAfter, f.marked(2))
	if byFirst, bySecond := linesWith(first.Log(), "Changed the Node condition"), linesWith(second.Log(), "Changed the Node condition"); len(byFirst) != 2 || len(bySecond) != 0 {
		t.Errorf("the leader wrote %q, and the other replica %q", byFirst, bySecond)
	}
	before, err := f.conditions(t.Context())
	must(t, err)

	// The other replica takes over, and is then restarted.
	must(t, first.Terminate(t.Context()))
	f.eventually(f.logs(second, "uccessfully acquired lease"))
	must(t, second.Terminate(t.Context()))
	must(t, second.Start())
	f.throughout(3*staleAfter, f.marked(2))
	after, err := f.conditions(t.Context())
	must(t, err)
	for name, c := range before {
		if since := after[name].LastTransitionTime; !since.Equal(&c.LastTransitionTime) {
			t.Errorf("the condition of %s was %v, and is now %v", name, c, after[name])
		}
	}

	asHoldfast := rest.CopyConfig(f.bed.Config)
	asHoldfast.Impersonate.UserName = holdfastUser
	for _, patch := range []string{
		`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, `{"metadata": {"labels": {"a": "b"}}}`,
		`{"status": {"capacity": {"cpu": "1"}}}`, `{"status": {"addresses": null}}`,
	} {
		_, err := kubernetes.NewForConfigOrDie(asHoldfast).CoreV1().Nodes().PatchStatus(t.Context(), closed.Name(), []byte(patch))
		f.mentions(fmt.Sprint(err), "holdfast may")
	}

	for _, node := range hung {
		node.Heal()
	}
	f.eventually(f.marked(0))
}

func (f *fixture) logs(server *testbed.Server, text string) check {
	return func(context.Context) error {
		if len(linesWith(server.Log(), text)) == 0 {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	}
}
