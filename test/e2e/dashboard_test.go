//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
)

func TestEveryQueryOfTheDashboardFindsSomething(t *testing.T) {
	f := newPrivateFixture(t)
	win, linux, well := f.windows("win"), f.linux("linux"), f.linux("well")
	_, err := well.ServeExporter(exportersim.Faults{})
	must(t, err)
	server := f.replica(f.bed.ExporterFlags()...)
	c := f.direct(server)
	f.eventually(fresh(c.node(win), c.pod("win"), c.node(linux)))
	wedge(win)
	wedge(linux)
	f.addNode(kubeletsim.Node{Name: "never", Faults: refusing(http.StatusForbidden)})
	f.meanwhile(pollInterval, right(c.node(well)))

	dir := t.TempDir()
	config := fmt.Sprintf(`{scrape_configs: [{job_name: holdfast, scrape_interval: 1s, scheme: https, static_configs: [{targets: ["127.0.0.1:%d"]}],
		tls_config: {ca_file: %q, cert_file: %q, key_file: %q}}]}`, server.Port, server.Config.CAFile, server.Config.CertFile, server.Config.KeyFile)
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(config), 0o600))
	address, err := f.bed.StartTool(t.Context(), "prometheus", func(address string) []string {
		return []string{"--web.listen-address=" + address, "--config.file=" + dir + "/prometheus.yaml", "--storage.tsdb.path=" + f.bed.Dir + "/" + f.id}
	})
	must(t, err)
	prometheus := client{http: http.DefaultClient, host: "http://" + address}

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text, err := os.ReadFile(f.bed.Root() + "/deploy/chart/dashboard.json")
	must(t, err)
	must(t, json.Unmarshal(text, &dashboard))
	variables := strings.NewReplacer("$job", "holdfast", "$__rate_interval", "20s")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			f.eventually(func(ctx context.Context) error {
				answer, err := getJSON[struct {
					Data struct{ Result json.RawMessage }
				}](ctx, prometheus, "/api/v1/query?query="+url.QueryEscape(variables.Replace(target.Expr)), "application/json")
				found := string(answer.Data.Result)
				wanted := []string{`"value"`}
				if panel.Title == "Nodes in trouble" {
					wanted = []string{win.Name(), linux.Name(), "-never", `"cause":"RuntimeHung"`, `"os":"windows"`}
				}
				for _, part := range wanted {
					if err == nil && (!strings.Contains(found, part) || strings.Count(found, "NaN") == strings.Count(found, `"value"`)) {
						err = fmt.Errorf("%s: %s finds %s, which lacks %s", panel.Title, target.Expr, found, part)
					}
				}
				return err
			})
		}
	}
}
