//go:build deploy

// Package deploy tests what the chart renders. It needs helm, and no cluster.
package deploy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// release is the rendered documents, by KIND/NAME.
type release map[string]string

// helm runs a command for the release "holdfast" in the namespace "metrics", with values given as YAML and no cluster.
func helm(t *testing.T, values string, command ...string) (string, error) {
	t.Helper()
	program, err := exec.CommandContext(t.Context(), "../hack/tool.sh", "helm").Output()
	if err != nil {
		t.Fatalf("finding helm: %v", err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), strings.TrimSpace(string(program)), append(command, "holdfast", "chart", "-n", "metrics", "-f", "-", "--kubeconfig=/dev/null")...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(values), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(out), nil
}

func render(t *testing.T, values string) release {
	t.Helper()
	out, err := helm(t, values, "template")
	if err != nil {
		t.Fatal(err)
	}
	r := release{}
	for document := range strings.SplitSeq(out, "\n---\n") {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		r[object.Kind+"/"+object.Name] = document
	}
	return r
}

// decode is strict, so a field that is misspelt, repeated or wrongly indented fails the test.
func decode[T any](t *testing.T, r release, key string) T {
	t.Helper()
	var object T
	document, ok := r[key]
	if !ok {
		t.Fatalf("the release has no %s", key)
	}
	if err := yaml.UnmarshalStrict([]byte(document), &object); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	return object
}

// custom is an object of a kind whose Go type this module does not import.
type custom[Spec any] struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// expectObjects checks, for each KIND/NAME, whether the release has it.
func expectObjects(t *testing.T, r release, want map[string]bool) {
	t.Helper()
	for key, wanted := range want {
		_, got := r[key]
		expect(t, "presence of "+key, got, wanted)
	}
}
