//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/test/testbed"
)

// TestClearNodeCondition has a cluster of its own, because the command reaches every Node.
func TestClearNodeCondition(t *testing.T) {
	bed := newClusterFixture(t, &testbed.Bed{}).bed
	nodes, leases := bed.Client.CoreV1().Nodes(), bed.Client.CoordinationV1().Leases(metav1.NamespaceSystem)
	for _, name := range []string{"a", "b", "c", "d", "e", "healthy"} {
		conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		if name != "healthy" {
			conditions = append(conditions, corev1.NodeCondition{Type: holdfast.ConditionType, Status: corev1.ConditionTrue})
		}
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: conditions}}, metav1.CreateOptions{})
		must(t, err)
	}
	_, err := leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "writer"}}, metav1.CreateOptions{})
	must(t, err)
	must(t, bed.Grant(t.Context(), "only-d", metav1.NamespaceAll, "only-d",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get", "list"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/status"}, Verbs: []string{"patch"}, ResourceNames: []string{"d"}}))

	// Each step starts from what the last one left.
	for _, step := range []struct {
		args       []string
		stdout     string
		stderr     []string
		exitCode   int
		stillHave  string // the Nodes' names, joined
		leaseTaken bool
	}{
		{args: []string{"--dry-run", "--lease=writer"}, stillHave: "abcde",
			stdout: "node/a cleared (dry run)\nnode/b cleared (dry run)\nnode/c cleared (dry run)\nnode/d cleared (dry run)\nnode/e cleared (dry run)\n"},
		{args: []string{"--dry-run", "--as=only-d", "c", "d"}, stdout: "node/d cleared (dry run)\n", exitCode: 1, stillHave: "abcde",
			stderr: []string{`clearing node "c"`, "You lack patch on nodes/status"}},
		{args: []string{"--as=nobody"}, stderr: []string{"You lack list on nodes"}, exitCode: 1, stillHave: "abcde"},
		{args: []string{"--as=nobody", "a"}, stderr: []string{`reading node "a"`, "You lack get on nodes"}, exitCode: 1, stillHave: "abcde"},
		{args: []string{"--lease=absent"}, stderr: []string{`Lease "absent" in namespace "kube-system"`, "not found"}, exitCode: 1, stillHave: "abcde"},
		// An unset shell variable must not mean every Node.
		{args: []string{""}, stderr: []string{"may not be empty"}, exitCode: 1, stillHave: "abcde"},
		{args: []string{"a", "node/a"}, stdout: "node/a cleared\n", stillHave: "bcde"},
		{args: []string{"absent\x1b[2J", "healthy", "b"}, stdout: "node/b cleared\n", exitCode: 1, stillHave: "cde",
			stderr: []string{`node "absent\x1b[2J" does not exist`, `node "healthy" does not have the condition`}},
		{args: []string{"--as=only-d"}, stdout: "node/d cleared\n", exitCode: 1, stillHave: "ce",
			stderr: []string{`clearing node "c"`, `clearing node "e"`, "You lack patch on nodes/status"}},
		{args: []string{"--lease=writer"}, stdout: "node/c cleared\nnode/e cleared\n", leaseTaken: true},
		{stderr: []string{"No Node has the condition"}, leaseTaken: true},
	} {
		out, _ := bed.Run(t.Context(), bed.Holdfast(), append([]string{"clear-node-condition", "-n", metav1.NamespaceSystem}, step.args...)...)
		unsaid := slices.ContainsFunc(step.stderr, func(text string) bool { return !strings.Contains(out.Stderr, text) })
		if out.Stdout != step.stdout || out.ExitCode != step.exitCode || unsaid {
			t.Errorf("%q: got %+v, want stdout %q, %q on stderr and exit code %d", step.args, out, step.stdout, step.stderr, step.exitCode)
		}

		list, err := nodes.List(t.Context(), metav1.ListOptions{})
		must(t, err)
		have := ""
		for _, node := range list.Items {
			conditions := node.Status.Conditions
			if len(conditions) == 0 || conditions[0].Type != corev1.NodeReady {
				t.Fatalf("%q: node %s has lost Ready: %v", step.args, node.Name, conditions)
			}
			if len(conditions) > 1 {
				have += node.Name
			}
		}
		lease, err := leases.Get(t.Context(), "writer", metav1.GetOptions{})
		must(t, err)
		if taken := lease.Spec.HolderIdentity != nil; have != step.stillHave || taken != step.leaseTaken {
			t.Fatalf("%q: the Nodes %q have the condition, want %q. The Lease is taken: %t, want %t", step.args, have, step.stillHave, taken, step.leaseTaken)
		}
	}
}
