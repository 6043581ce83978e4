package node_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/internal/test/nodetest"
)

const twoPolicies = `
policies:
  api: {limits: [{limit: 2, per: 1d}]}
  trial: {limits: [{limit: 1, per: 1d}], shadow: true}
`

func do(t *testing.T, n *node.Node, op algo.Op, req api.Request) {
	if _, err := n.Do(context.Background(), op, &req); err != nil {
		t.Fatal(err)
	}
}

// scrape returns each series by its name and its labels' values. A histogram gives its count.
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := family.GetName()
			for _, label := range m.Label {
				name += " " + label.GetValue()
			}
			series[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return series
}

func expect(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if have, ok := got[name]; !ok || have != value {
			t.Errorf("%s is %v (present: %v); want %v", name, have, ok, value)
		}
	}
}

func TestDecisionsAreCountedThroughAReload(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	n := nodetest.StartConfig(t, node.Config{Policies: nodetest.Policies(t, twoPolicies), Registerer: registry})
	ann, trial := api.Request{Policy: "api", Key: "ann"}, api.Request{Policy: "trial", Key: "ann"}
	for _, op := range []algo.Op{algo.Check, algo.Peek, algo.Charge, algo.Refund, algo.Check, algo.Check} {
		do(t, n, op, ann)
	}
	if _, err := n.Batch(t.Context(), []api.Request{trial, trial, {Policy: "api", Key: "ann", Peek: true}}, false); err != nil {
		t.Fatal(err)
	}
	n.PolicyFailed(api.ErrInvalid)
	expect(t, scrape(t, registry), map[string]float64{
		"weir_decisions_total api allowed": 2, "weir_decisions_total api denied": 1, "weir_limit_usage_ratio api": 3,
		"weir_decisions_total trial allowed": 1, "weir_decisions_total trial would_deny": 1,
		"weir_policy_error": 1, "weir_members": 1, "weir_partitions holder": 1024, "weir_keys": 2, "weir_degraded_total": 0,
	})

	n.SetPolicies(nodetest.Policies(t, `policies: {aaa: {limits: [{limit: 1, per: 1s}]}, api: {limits: [{limit: 9, per: 1d}]}}`))
	do(t, n, algo.Check, ann)
	after := scrape(t, registry)
	expect(t, after, map[string]float64{
		"weir_decisions_total api allowed": 3, "weir_decisions_total aaa allowed": 0, "weir_policy_error": 0, "weir_policy_reload_failures_total": 1,
	})
	if _, kept := after["weir_decisions_total trial allowed"]; kept {
		t.Error("a policy that is gone still has a series")
	}
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
		t.Errorf("%v, %v", problems, err)
	}
}

func TestAMillionKeysAndInlineNamesAddNoSeries(t *testing.T) {
	var logs bytes.Buffer
	registry := prometheus.NewRegistry()
	n := nodetest.StartConfig(t, node.Config{Memory: 1 << 20, Registerer: registry, Logger: slog.New(slog.NewTextHandler(&logs, nil))})
	<-n.Ready()
	before, start := len(scrape(t, registry)), time.Now()
	const million = 1_000_000
	nothing := []algo.Limit{{Limit: 0, Per: time.Hour}}
	for i := range million {
		name := strconv.Itoa(i)
		do(t, n, algo.Check, api.Request{Policy: name, Key: name, Limits: nothing})
		if i%100 == 0 {
			do(t, n, algo.Check, api.Request{Policy: "default", Key: name})
		}
	}
	after := scrape(t, registry)
	expect(t, after, map[string]float64{"weir_decisions_total (inline) denied": million})
	if len(after) != before {
		t.Errorf("%d series became %d", before, len(after))
	}
	if timed := after["weir_check_duration_seconds"]; timed < 0.9*million || timed > 1.1*million {
		t.Errorf("the latency's sample stands for %v checks", timed)
	}
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if lines := strings.Count(logs.String(), "msg=denied"); lines == 0 || lines > 10*(2+int(time.Since(start).Minutes())) {
		t.Errorf("%d denials were logged", lines)
	}
}

func TestARegistryServesOneNodeAtATime(t *testing.T) {
	config := node.Config{Registerer: prometheus.NewRegistry()}
	if _, err := node.Start(node.Config{Registerer: config.Registerer, Memory: 1}); err == nil {
		t.Fatal("started with no memory")
	}
	first := nodetest.StartConfig(t, config)
	if _, err := node.Start(config); err == nil || !strings.Contains(err.Error(), "WrapRegistererWith") {
		t.Errorf("a second node: %v", err)
	}
	if err := first.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	nodetest.StartConfig(t, config)
}

func TestActionsAndDenialsAreLoggedByDigest(t *testing.T) {
	var logs bytes.Buffer
	n := nodetest.StartConfig(t, node.Config{Logger: slog.New(slog.NewTextHandler(&logs, nil))})
	req := api.Request{Policy: "default", Key: "hush", Cost: 61}
	do(t, n, algo.Check, req)
	do(t, n, algo.Reset, req)
	for _, until := range []time.Time{time.Now().Add(time.Hour), {}} {
		if err := n.Override(t.Context(), api.Override{Policy: "default", Key: "hush", Until: until}); err != nil {
			t.Fatal(err)
		}
	}
	found, err := n.Inspect(t.Context(), admin.Query{Key: route.Digest("hush")})
	if err != nil || len(found.Matches) != 1 || found.Matches[0].Key != "hush" {
		t.Errorf("the logged digest finds %+v, %v", found, err)
	}
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, message := range []string{"denied", "reset", `"override set"`, `"override lifted"`} {
		if want := "msg=" + message + " policy=default key=" + route.Digest("hush"); strings.Count(logs.String(), want) != 1 {
			t.Errorf("want %s once in:\n%s", want, &logs)
		}
	}
	if strings.Contains(logs.String(), "hush") {
		t.Errorf("the key is in the log:\n%s", &logs)
	}
}

func TestABackupAndARestoreAreLoggedOnce(t *testing.T) {
	var logs bytes.Buffer
	n := nodetest.StartConfig(t, node.Config{Logger: slog.New(slog.NewTextHandler(&logs, nil))})
	for partition := range 3 {
		data, err := n.Export(t.Context(), partition)
		if err == nil {
			err = n.Import(t.Context(), partition, data)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := n.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if strings.Count(logs.String(), "msg=backup ") != 1 || strings.Count(logs.String(), "msg=restore ") != 1 {
		t.Errorf("the log has:\n%s", &logs)
	}
}

func TestTheNodeThatWasAskedCounts(t *testing.T) {
	registries := []*prometheus.Registry{prometheus.NewRegistry(), prometheus.NewRegistry()}
	nodes := nodetest.Cluster(t, 2, twoPolicies, func(i int, c *node.Config) { c.Registerer = registries[i] })
	for i := range 100 {
		do(t, nodes[0], algo.Check, api.Request{Policy: "api", Key: fmt.Sprint(i)})
	}
	asked := scrape(t, registries[0])
	expect(t, asked, map[string]float64{"weir_decisions_total api allowed": 100, "weir_members": 2})
	expect(t, scrape(t, registries[1]), map[string]float64{"weir_decisions_total api allowed": 0, "weir_forwarded_total": 0})
	if forwarded := asked["weir_forwarded_total"]; forwarded < 20 || forwarded > 80 {
		t.Errorf("%v of 100 were forwarded", forwarded)
	}
}

func TestRepliesAreBoundedAndKeepTheKeyItself(t *testing.T) {
	nodes := nodetest.Cluster(t, 2, twoPolicies, nil)
	for i := range 4 * admin.MaxMatches {
		do(t, nodes[0], algo.Check, api.Request{Policy: "api", Key: fmt.Sprintf("[ann,%d]", i)})
	}
	do(t, nodes[0], algo.Charge, api.Request{Policy: "api", Key: "ann", Cost: 7})
	found, err := nodes[1].Inspect(t.Context(), admin.Query{Key: "ann"})
	if err != nil || !found.Truncated || len(found.Matches) != admin.MaxMatches+1 {
		t.Fatalf("%d matches, truncated: %v, %v", len(found.Matches), found.Truncated, err)
	}
	if s := found.Matches[0]; s.Key != "ann" || s.State != admin.Limited || s.Limits[0].Used != 7 {
		t.Errorf("the first is %+v", s)
	}

	for i := range admin.MaxOverrides + 1 {
		if err := nodes[0].Override(t.Context(), api.Override{Policy: "api", Key: fmt.Sprint(i), Until: time.Now().Add(time.Hour)}); err != nil {
			t.Fatal(err)
		}
	}
	if list := nodes[1].Overrides(t.Context(), ""); len(list.Overrides) != admin.MaxOverrides || !list.Truncated {
		t.Errorf("%d overrides, truncated: %v", len(list.Overrides), list.Truncated)
	}
}

func TestAKeyThatIsNotUTF8IsFoundByItsDigest(t *testing.T) {
	nodes := nodetest.Cluster(t, 2, twoPolicies, nil)
	do(t, nodes[0], algo.Check, api.Request{Policy: "api", Key: "\xff", Cost: 2})
	for _, n := range nodes {
		found, err := n.Inspect(t.Context(), admin.Query{Key: route.Digest("\xff")})
		if err != nil || len(found.Matches) != 1 || found.Matches[0].State != admin.Limited {
			t.Errorf("%+v, %v", found, err)
		}
	}
}

func TestInspectDoesNotBlameADroppedLimit(t *testing.T) {
	n := nodetest.Start(t, twoPolicies)
	limits := []algo.Limit{{Name: "kept", Limit: 9, Per: time.Hour}, {Name: "dropped", Limit: 1, Per: time.Hour}}
	do(t, n, algo.Check, api.Request{Policy: "own", Key: "ann", Limits: limits})
	do(t, n, algo.Check, api.Request{Policy: "own", Key: "ann", Limits: limits[:1]})
	found, err := n.Inspect(t.Context(), admin.Query{Key: "ann"})
	if err != nil || len(found.Matches) != 1 || found.Matches[0].State != admin.OK || len(found.Matches[0].Limits) != 1 {
		t.Errorf("got %+v, %v", found, err)
	}
}
