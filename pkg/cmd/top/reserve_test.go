package top

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestRequestsAndLimits(t *testing.T) {
	const (
		app     = `{name: app, resources: {requests: {memory: 100}, limits: {memory: 200}}}`
		other   = `{name: other, resources: {requests: {memory: 10}, limits: {memory: 20}}}`
		sidecar = `{name: other, restartPolicy: Always, resources: {requests: {memory: 10}, limits: {memory: 20}}}`
		bigInit = `{name: init, resources: {requests: {memory: 500}, limits: {memory: 900}}}`
		smaller = `containerStatuses: [{name: app, resources: {requests: {memory: 50}, limits: {memory: 60}}}]`
		podWide = `resources: {requests: {memory: 300}, limits: {memory: 400}}`
	)
	// Each want is the memory {request limit} of the pod, and then of its container "app".
	for name, test := range map[string]struct{ spec, status, want string }{
		"none set":                      {`containers: [{name: app}]`, ``, "{0 0} {0 0}"},
		"two containers":                {`containers: [` + app + `,` + other + `]`, ``, "{110 220} {100 200}"},
		"a sidecar":                     {`containers: [` + app + `], initContainers: [` + sidecar + `]`, ``, "{110 220} {100 200}"},
		"one container has no limit":    {`containers: [` + app + `, {name: other}]`, ``, "{100 0} {100 200}"},
		"an init container has ended":   {`containers: [` + app + `], initContainers: [` + bigInit + `]`, ``, "{500 200} {100 200}"},
		"overhead":                      {`containers: [` + app + `], overhead: {memory: 7}`, ``, "{107 200} {100 200}"},
		"pod-level resources":           {`containers: [{name: app}], ` + podWide, ``, "{300 400} {0 400}"},
		"a pod-level resize is pending": {`containers: [{name: app}], ` + podWide, `resources: {limits: {memory: 350}}`, "{300 350} {0 350}"},
		"a resize is pending":           {`containers: [` + app + `]`, smaller, "{100 60} {100 60}"},
		"a resize is infeasible":        {`containers: [` + app + `]`, smaller + `, conditions: [{type: PodResizePending, reason: Infeasible}]`, "{50 60} {50 60}"},
		"an ephemeral container":        {`containers: [` + other + `], ephemeralContainers: [{name: app}]`, ``, "{10 20} {0 0}"},
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("{spec: {"+test.spec+"}, status: {"+test.status+"}}"), &pod); err != nil {
			t.Fatal(name, err)
		}
		var whole, container figures
		whole.reserve(&pod)
		container.reserveContainer(&pod, "app")
		text := func(f figures) string {
			return fmt.Sprintf("{%v %v}", f[memory][request].value, f[memory][limit].value)
		}
		if got := text(whole) + " " + text(container); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
