//go:build unix

package deploytest

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/internal/test/testkit"
)

type dashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

const (
	dashboardPolicies = "policies: {api: {limits: [{limit: 1, per: 1h}]}, trial: {shadow: true, limits: [{limit: 1, per: 1h}]}}"
	// The same nodes are scraped with no namespace, and as two clusters of one job.
	scrapeConfig = `global: {scrape_interval: 250ms}
scrape_configs:
  - {job_name: weir, static_configs: [{targets: %s}]}
  - job_name: weir-nodes
    static_configs: [{targets: %[1]s, labels: {namespace: prod}}, {targets: %[1]s, labels: {namespace: staging}}]
`
)

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// The cluster denies, denies in shadow and has one problem, so that every panel has something to show.
func TestEveryQueryOfTheDashboardHasAnAnswer(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "prometheus")
	var d dashboard
	must(t, json.Unmarshal([]byte(read(t, "grafana/weir.json")), &d))

	policies := folder(t, map[string]string{"p.yaml": dashboardPolicies}) + "/p.yaml"
	nodes := proctest.Cluster(t, 3, "--policies="+policies)
	must(t, os.WriteFile(policies, []byte("policies: ["), 0o600))
	targets, err := json.Marshal([]string{nodes[0].HTTP, nodes[1].HTTP, nodes[2].HTTP})
	must(t, err)
	prometheus := proctest.New(t)
	run(t, prometheus, "prometheus", "--web.listen-address="+prometheus.HTTP, "--storage.tsdb.path="+prometheus.Dir,
		"--config.file="+folder(t, map[string]string{"c.yaml": fmt.Sprintf(scrapeConfig, targets)})+"/c.yaml")
	prometheus.Until("two scrapes of every target, with traffic between them", func() bool {
		time.Sleep(50 * time.Millisecond)
		for _, p := range nodes {
			_, _, err := p.Post("/v1/batch", `{"checks": [{"policy": "api", "key": "a"}, {"policy": "trial", "key": "a"}]}`)
			must(t, err)
		}
		status, _, _ := prometheus.Get("/-/ready")
		return status == http.StatusOK && len(query(t, prometheus, `rate(weir_check_duration_seconds_count[1m]) > 0 and ignoring (kind) weir_problem == 1`)) == 9
	})

	for job, namespace := range map[string]string{"weir": "", "weir-nodes": "prod"} {
		chosen := map[string]string{"job": job, "namespace": namespace, "policy": "api"}
		expand := strings.NewReplacer("$job", job, "$namespace", namespace, "$policy", ".*", "$__rate_interval", "1m").Replace
		for _, v := range d.Templating.List {
			if m := labelValues.FindStringSubmatch(v.Query); v.Type == "query" {
				offered := ask[[]string](t, prometheus, "/api/v1/label/"+m[2]+"/values?match[]="+url.QueryEscape(expand(m[1])))
				if !slices.Contains(offered, chosen[v.Name]) && len(offered)+len(chosen[v.Name]) > 0 {
					t.Errorf("$%s offers %q, and not %q", v.Name, offered, chosen[v.Name])
				}
			}
		}
		shown := map[string][]float64{}
		for _, panel := range d.Panels {
			for _, target := range panel.Targets {
				values := evaluate(t, prometheus, expand(target.Expr), target.LegendFormat)
				shown[panel.Title] = append(shown[panel.Title], values...)
			}
		}
		for i, want := range [][]float64{{0}, {1, 1, 1}, {3, 3, 3}} {
			if title := d.Panels[i].Title; !slices.Equal(shown[title], want) {
				t.Errorf("job %s: %s shows %v, want %v", job, title, shown[title], want)
			}
		}
	}
}

// evaluate wants at least one series, each with a number and a legend of its own.
func evaluate(t *testing.T, prometheus *proctest.Process, expr, legend string) (values []float64) {
	names := map[string]bool{}
	for _, s := range query(t, prometheus, expr) {
		name := legend
		for label, value := range s.Metric {
			name = strings.ReplaceAll(name, "{{"+label+"}}", value)
		}
		value, err := strconv.ParseFloat(strings.Trim(string(s.Value[1]), `"`), 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || strings.Contains(name, "{{") || name != "" && names[name] {
			t.Errorf("%s: the series %q is %s", expr, name, s.Value[1])
		}
		values, names[name] = append(values, value), true
	}
	if len(values) == 0 {
		t.Errorf("%s: no data", expr)
	}
	return values
}

type sample struct {
	Metric map[string]string
	Value  [2]json.RawMessage // the time, and the number as a string
}

func query(t *testing.T, prometheus *proctest.Process, expr string) []sample {
	return ask[struct{ Result []sample }](t, prometheus, "/api/v1/query?query="+url.QueryEscape(expr)).Result
}

func ask[T any](t *testing.T, prometheus *proctest.Process, path string) T {
	var answer struct{ Data T }
	status, body, err := prometheus.Get(path)
	if status != http.StatusOK {
		t.Fatalf("%s: %d %s %v", path, status, body, err)
	}
	must(t, json.Unmarshal(body, &answer))
	return answer.Data
}
