//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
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
		if at := slices.IndexFunc(all, func(c corev1.NodeCondition) bool { return c.Type == holdfast.ConditionType }); at >= 0 {
			found[strings.TrimPrefix(node.Name, f.id+"-")] = all[at]
		}
	}
	return found, nil
}

// marked passes if exactly these nodes have the condition.
func (f *fixture) marked(names ...string) check {
	return func(ctx context.Context) error {
		found, err := f.conditions(ctx)
		if err == nil && !slices.Equal(slices.Sorted(maps.Keys(found)), names) {
			return fmt.Errorf("the conditions are %v, want them on %q", found, names)
		}
		return err
	}
}

func heldBack(c client, node *testbed.Node, rule string) check {
	return func(ctx context.Context) error {
		d, err := c.diagnosis(ctx, node)
		if err == nil && (d.ConditionHeldBack == nil || d.ConditionHeldBack.Rule != rule) {
			return fmt.Errorf("the condition is held back by %+v, want %s", d.ConditionHeldBack, rule)
		}
		return err
	}
}

// announced passes if the node has an Event with the reason.
func (f *fixture) announced(node *testbed.Node, reason string) check {
	return func(ctx context.Context) error {
		events, err := f.bed.Client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
			FieldSelector: "reason=" + reason + ",involvedObject.name=" + node.Name(),
		})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("%s has no Event %s", node.Name(), reason)
		}
		return err
	}
}

const refusingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse-one}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}]
  validations: [{expression: "!object.metadata.name.endsWith('-refused') || !request.userInfo.username.endsWith(':holdfast')"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse-one}
spec: {policyName: refuse-one, validationActions: [Deny]}
`

func TestNodeCondition(t *testing.T) {
	f := newClusterFixture(t, &testbed.Bed{})
	f.applyFromChart("nodecondition.yaml", "nodeCondition.after=1m")
	f.apply(refusingPolicy)
	// Argo CD applies no Leases, so holdfast has to create its own.
	must(t, f.bed.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(t.Context(), "holdfast-node-condition", metav1.DeleteOptions{}))

	// Of 20 nodes, four may be down at once. Of the ten with Windows, two may be marked in an hour.
	windows := func(name string, faults ...kubeletsim.ReplyFault) *testbed.Node {
		return f.addNode(kubeletsim.Node{Name: name, Windows: true, Faults: kubeletsim.Faults{Replies: faults}})
	}
	refused, repaired, recreated, closed := windows("refused"), windows("repaired"), windows("recreated"), windows("closed")
	healed := f.addNode(kubeletsim.Node{Name: "healed"})
	closed.Close()
	windows("stranger").SignByStranger()
	windows("403", kubeletsim.ReplyFault{Status: http.StatusForbidden})
	windows("empty-500", kubeletsim.ReplyFault{Status: http.StatusInternalServerError, NoBody: true})
	windows("silent", kubeletsim.ReplyFault{Delay: time.Hour})
	windows("stalled", kubeletsim.ReplyFault{Body: kubeletsim.Stalled})
	windows("well")
	for i := range 9 {
		f.addNode(kubeletsim.Node{Name: fmt.Sprint("well-", i)})
	}

	// A ping gets as long as it does by default, since one that a busy machine loses starts the count again.
	args := []string{"--node-condition-after=1m", "--kubelet-request-timeout=10s"}
	first := f.replica(args...)
	f.eventually(f.logs(first, "uccessfully acquired lease"))
	second := f.replica(args...)
	f.eventually(probes(second, "/readyz"))
	wedge(refused)
	f.throughout(10*time.Second, f.marked())
	for _, node := range []*testbed.Node{repaired, recreated, healed} {
		wedge(node)
	}

	// The leader is stopped, and its successor marks every node but the one that refuses.
	must(t, syscall.Kill(first.PID(), syscall.SIGSTOP))
	f.throughout(time.Minute-slack, f.marked())
	f.eventually(f.marked("healed", "recreated", "repaired"), f.announced(healed, "NodeConditionSet"))
	f.eventually(heldBack(f.direct(second), refused, "ManyInARow"), f.announced(refused, "NodeConditionHeldBack"), f.logs(second, "refuse-one"))
	before, err := f.conditions(t.Context())
	must(t, err)

	// One node goes down as for a repair, and the old leader wakes.
	repaired.Close()
	must(t, syscall.Kill(first.PID(), syscall.SIGCONT))
	f.throughout(2*staleAfter, f.marked("healed", "recreated", "repaired"))
	if wrote := linesWith(first.Log(), "Changed the Node condition"); len(wrote) > 0 {
		t.Errorf("the old leader wrote %q", wrote)
	}

	nodes := f.bed.Client.CoreV1().Nodes()
	must(t, nodes.Delete(t.Context(), recreated.Name(), metav1.DeleteOptions{}))
	_, err = nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: recreated.Name()}}, metav1.CreateOptions{})
	must(t, err)
	must(t, second.Terminate(t.Context()))
	healed.Heal()
	f.eventually(f.marked("repaired"), f.announced(healed, "NodeConditionCleared"))
	after, err := f.conditions(t.Context())
	must(t, err)
	if since := after["repaired"].LastTransitionTime; !since.Equal(new(before["repaired"].LastTransitionTime)) {
		t.Errorf("the condition was %v, and is now %v", before["repaired"], after["repaired"])
	}
	if failures := linesWith(linesWith(slices.Concat(first.Log(), second.Log()), "Cannot write"), recreated.Name()); len(failures) > 0 {
		t.Errorf("the re-created Node was written to: %q", failures)
	}
	lease, err := f.bed.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "holdfast-node-condition", metav1.GetOptions{})
	must(t, err)
	f.mentions(lease.Annotations["holdfast/recent-marks"], repaired.Name(), recreated.Name(), healed.Name())

	asHoldfast := rest.CopyConfig(f.bed.Config)
	asHoldfast.Impersonate.UserName = holdfastUser
	for _, patch := range []string{
		`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`, `{"metadata": {"labels": {"a": "b"}}}`,
		`{"status": {"capacity": {"cpu": "1"}}}`, `{"status": {"addresses": null}}`,
	} {
		_, err := kubernetes.NewForConfigOrDie(asHoldfast).CoreV1().Nodes().PatchStatus(t.Context(), closed.Name(), []byte(patch))
		f.mentions(fmt.Sprint(err), "holdfast may")
	}
}

func (f *fixture) logs(server *testbed.Server, text string) check {
	return func(context.Context) error {
		if len(linesWith(server.Log(), text)) == 0 {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	}
}
