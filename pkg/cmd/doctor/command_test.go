package doctor

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/pki"
)

// doctorKubeconfig names a cluster with one node, in which the token decides what doctor finds.
func doctorKubeconfig(t *testing.T) string {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Authorization") {
		case "Bearer healthy":
			_, _ = io.WriteString(w, `{"status":{"conditions":[{"type":"Available","status":"True"}]},"resources":[{"name":"nodes/diagnosis"}],`+
				`"items":[{"metadata":{"name":"win-1"}}],"node":"win-1","state":"Fresh"}`)
		case "Bearer uninstalled":
			http.NotFound(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := `{"users":[{"name":"plugin","user":{"exec":{"apiVersion":"client.authentication.k8s.io/v1","command":"no-such-plugin","interactiveMode":"Never"}}}],` +
		`"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],` +
		`"clusters":[{"name":"c","cluster":{"insecure-skip-tls-verify":true,"server":"` + server.URL + `"}}]}`
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func callDoctor(t *testing.T, args string) (code int, output, message string) {
	t.Helper()
	return execute(t, args, "--kubeconfig", doctorKubeconfig(t))
}

func TestDoctorExitCodes(t *testing.T) {
	stranger := filepath.Join(t.TempDir(), "stranger")
	if err := pki.NewAuthority("stranger").Write(stranger); err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		args            string
		code            int
		output, message string // a part of each; an empty one must be empty
	}{
		{"--token healthy", 0, "Verdict: Healthy", ""},
		{"--token healthy win-1", 0, "Node win-1", ""},
		{"--token uninstalled", 1, "Verdict: Degraded", ""},
		{"--token wrong", 2, "does not accept your token", ""},
		{"--token wrong --hpa-yaml=remove", 2, "", "does not accept your token"},
		{"--token healthy --insecure-skip-tls-verify=false --certificate-authority " + stranger + ".crt", 2, "certificate authority does not vouch", ""},
		{"--user plugin", 2, `the exec plugin "no-such-plugin" gave no credentials`, ""},
		{"--no-such-flag", 2, "", "unknown flag"},
		{"a b", 2, "", "pod/NAME or hpa/NAME"},
		{"hpa a b", 2, "", "pod/NAME or hpa/NAME"},
		{"--hpa-yaml=yes", 2, "", "add or remove"},
		{"--hpa-yaml=add win-1", 2, "", "not with nodes"},
		{"deployment/web", 2, "", "pod/NAME or hpa/NAME"},
		{"hpa/", 2, "", "pod/NAME or hpa/NAME"},
		{"-l a=(", 2, "", "label selector"},
		{"-l a=b win-1", 2, "", "either a name or --selector"},
		{"-o yaml", 2, "", "text or json"},
		{"--context other", 2, "", "other"},
		{"--request-timeout soon", 2, "", "timeout"},
	}
	matches := func(got, part string) bool { return strings.Contains(got, part) && (part != "" || got == "") }
	for _, test := range tests {
		if code, output, message := callDoctor(t, test.args); code != test.code || !matches(output, test.output) || !matches(message, test.message) {
			t.Errorf("doctor %s = %d, %q, %q; want %d, %q, %q", test.args, code, output, message, test.code, test.output, test.message)
		}
	}
}

func TestDoctorPrintsOnlyJSONWhenAsked(t *testing.T) {
	code, output, _ := callDoctor(t, "--token uninstalled -o json")
	var report Report
	if err := json.Unmarshal([]byte(output), &report); err != nil || code != 1 || report.Verdict != Degraded {
		t.Errorf("doctor = %d, %s: %v", code, output, err)
	}
}
