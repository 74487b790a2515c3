package doctor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// managers are the tools that keep an HPA as its source has it. They take a patch back, or fail on it from then on.
// A sign is a label, an annotation or a field manager. Helm is last, since the others may run it.
var managers = []struct {
	name  string
	signs []string
}{
	{"Flux", []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}},
	{"Argo CD", []string{"argocd.argoproj.io/tracking-id", "argocd-controller", "argocd-application-controller"}},
	{"Helm", []string{"meta.helm.sh/release-name"}},
}

// manager is empty if none is known.
func (a *autoscaler) manager() string {
	has := func(sign string) bool {
		return a.Labels[sign]+a.Annotations[sign] != "" || slices.ContainsFunc(a.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == sign })
	}
	for _, manager := range managers {
		if slices.ContainsFunc(manager.signs, has) {
			return manager.name
		}
	}
	return ""
}

// whyUneditable is empty unless a controller makes the HPA, and so would take back any change.
func (a *autoscaler) whyUneditable() string {
	owner := metav1.GetControllerOfNoCopy(a)
	if owner == nil {
		return ""
	}
	name := strings.Join(strings.Fields(strings.Replace(owner.Kind, "ScaledObject", "KEDA", 1)), " ") // one line, for a comment in YAML
	return name + " owns " + a.String() + ", and takes back any change to its metrics. So this cannot be done."
}

// yamlFor returns a document that names the HPA and has only its metrics, as a Kustomize patch does.
func (a *autoscaler) yamlFor(metrics []autoscalingv2.MetricSpec) script {
	if why := a.whyUneditable(); why != "" {
		return script("# " + why + "\n")
	}
	comment := a.String() + only(a.manager() != "", ", which "+a.manager()+" manages: change it in its source")
	list, _ := yaml.Marshal(metrics) // API types always marshal
	indented := strings.ReplaceAll(strings.TrimSpace(string(list)), "\n", "\n  ")
	return script(fmt.Sprintf("---\n# %s\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: %q, namespace: %q}\nspec:\n  metrics:\n  %s\n",
		comment, a.Name, a.Namespace, indented))
}

// patchFor returns a command. Its two tests make it fail, and change nothing, when it is
// pasted into another cluster, a second time, or after someone has changed the metrics.
func (a *autoscaler) patchFor(metrics []autoscalingv2.MetricSpec) script {
	return script(fmt.Sprintf("kubectl patch hpa %s -n %s --type=json -p '[%s,\n  %s,\n  %s]'", a.Name, a.Namespace,
		patchOperation("test", "/metadata/uid", a.UID), patchOperation("test", "/spec/metrics", a.Spec.Metrics), patchOperation("replace", "/spec/metrics", metrics)))
}

// patchOperation escapes, in JSON's own way, whatever would end a shell's quotes or act on a terminal. A metric's name can have both.
func patchOperation[T any](op, path string, value T) string {
	encoded, _ := json.Marshal(value) // API types always marshal
	var safe []byte
	for _, unit := range utf16.Encode([]rune(string(encoded))) {
		if unit != '\'' && unit < unicode.MaxASCII {
			safe = append(safe, byte(unit))
		} else {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return fmt.Sprintf(`{"op":%q,"path":%q,"value":%s}`, op, path, safe)
}
