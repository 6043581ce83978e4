//go:build unix

package deploytest

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	for _, alert := range captures(`- alert: (\w+)`, read(t, "prometheus/alerts.yaml")) {
		if !strings.Contains(read(t, "prometheus/alerts_test.yaml"), alert) || !strings.Contains(read(t, "../docs/deploy.md"), alert) {
			t.Errorf("%s has no test, or is not in docs/deploy.md", alert)
		}
	}
	tool(t, nil, "promtool", "check", "rules", "../prometheus/alerts.yaml")
	tool(t, nil, "promtool", "test", "rules", "../prometheus/alerts_test.yaml")
}

func TestAlertsUseMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	_, body, err := proctest.Start(t).Get("/metrics")
	must(t, err)
	served := captures(`^(weir_\w+)`, string(body))
	for _, name := range captures(`\b(weir_\w+)`, read(t, "prometheus/alerts.yaml")) {
		if !slices.Contains(served, name) {
			t.Errorf("a node does not serve %s", name)
		}
	}
	for _, label := range captures(`\{(result="\w+")`, read(t, "prometheus/alerts.yaml")) {
		if !strings.Contains(string(body), label) {
			t.Errorf("no series has %s", label)
		}
	}
}
