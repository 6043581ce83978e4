//go:build unix

package deploytest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simdisk"
	"github.com/weir/weir/internal/test/simnet"
)

// ward is a simulated cluster whose first node's health is watched.
type ward struct {
	t       *testing.T
	network *simnet.Network
	nodes   []*node.Node
	hosts   []*simnet.Host
	disk    *simdisk.Disk // the first node's
	keys    int
}

const (
	wardPolicies = "policies: {quota: {strict: true, limits: [{limit: 10, per: 1h}]}}"
	wardMemory   = 1 << 20
)

func wardIP(i int) string { return fmt.Sprint("127.0.0.", i+1) }

func (w *ward) start(i int, join string) {
	env := node.Environment{Host: w.network.Host(wardIP(i)), FS: simdisk.New(1).FS(), Partitions: 32}
	if i == 0 {
		env.FS = w.disk.FS()
	}
	n, err := node.StartIn(env, node.Config{
		Policies: nodetest.Policies(w.t, wardPolicies), Name: fmt.Sprint("n", i), Gossip: wardIP(i) + ":7072", Join: []string{join + ":7072"},
		Memory: wardMemory, DataDir: "data", Recovery: time.Second,
	})
	must(w.t, err)
	w.t.Cleanup(func() { _ = n.Shutdown(w.t.Context()) }) // some cannot save
	w.nodes, w.hosts = append(w.nodes, n), append(w.hosts, env.Host.(*simnet.Host))
}

// fill spends on new keys, a few in each tick, until the first node's status is as wanted.
func (w *ward) fill(until func(node.Status) bool) {
	for !until(w.nodes[0].Status()) {
		for range 200 {
			w.keys++
			_, err := w.nodes[0].Do(w.t.Context(), algo.Check, &api.Request{Policy: "quota", Key: fmt.Sprint(w.keys)})
			must(w.t, err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (w *ward) fillTo(share float64) {
	w.fill(func(s node.Status) bool { return float64(s.Memory.UsedBytes) > share*wardMemory })
}

// ailment raises a problem on a healthy cluster of some size, and clears it.
type ailment struct {
	size        int
	raise, cure func(*ward)
}

var ailments = map[node.ProblemKind]ailment{
	node.MemberMissing: {3, func(w *ward) { w.hosts[2].Vanish() }, func(w *ward) { must(w.t, w.nodes[1].Forget(w.t.Context(), "n2")) }},
	node.NotSettled:    {3, func(w *ward) { w.network.Cut(wardIP(0), wardIP(1)) }, func(w *ward) { w.network.Heal() }},
	node.Degraded: {3, func(w *ward) { w.hosts[1].Crash(); w.hosts[2].Crash() }, func(w *ward) {
		w.start(3, wardIP(0))
		w.start(4, wardIP(0))
	}},
	node.KeysEvicted: {1,
		func(w *ward) { w.fill(func(s node.Status) bool { return s.Memory.EvictedProtected > 0 }) },
		func(*ward) { time.Sleep(15 * time.Minute) }},
	node.ShortOfBackups: {2, func(w *ward) { w.fill(func(s node.Status) bool { return s.Partitions.Backups < 8 }) }, func(w *ward) {
		for i := 2; i < 6; i++ {
			w.start(i, wardIP(0))
		}
	}},
	node.NoHeadroom: {3, func(w *ward) { w.fillTo(0.7) }, func(w *ward) { w.start(3, wardIP(0)) }},
	node.PoliciesDiffer: {3,
		func(w *ward) { w.nodes[0].SetPolicies(nodetest.Policies(w.t, "")) },
		func(w *ward) { w.nodes[0].SetPolicies(nodetest.Policies(w.t, wardPolicies)) }},
	node.DiskError: {1, func(w *ward) { w.disk.SetCapacity(1); w.fillTo(0.01) }, func(w *ward) { w.disk.SetCapacity(1 << 30) }},
	node.UsageUnclaimed: {1, func(w *ward) {
		other := w.beside()
		_, err := other.Check(w.t.Context(), api.Request{Policy: "default", Key: "k"})
		must(w.t, err)
		must(w.t, other.Shutdown(w.t.Context()))
	}, func(w *ward) { w.beside() }},
}

// beside starts a node on the first one's data directory.
func (w *ward) beside() *node.Node {
	return nodetest.StartIn(w.t, node.Environment{FS: w.disk.FS(), Partitions: 32}, node.Config{Name: "other", DataDir: "data"})
}

// ailmentOf also knows the problems that a server's front doors and files raise.
// Their own tests show that they do.
func ailmentOf(kind node.ProblemKind) ailment {
	if a, ok := ailments[kind]; ok {
		return a
	}
	return ailment{1, func(w *ward) { w.nodes[0].Raise(kind, "is unwell") }, func(w *ward) { w.nodes[0].Clear(kind) }}
}

// examine holds the status to the metrics, and returns the metric of one kind.
func (w *ward) examine(kind node.ProblemKind, wantHealthy bool) (value float64) {
	time.Sleep(12 * time.Second)
	own, all := w.nodes[0].Status().Problems, w.nodes[0].Cluster(w.t.Context()).Problems
	raised := slices.ContainsFunc(own, func(p node.Problem) bool { return p.Kind == kind })
	if raised == wantHealthy || (len(all) == 0) != wantHealthy {
		w.t.Errorf("want healthy to be %v; the node has %q, and the cluster %q", wantHealthy, own, all)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(w.nodes[0].Collector())
	families, err := registry.Gather()
	must(w.t, err)
	for _, f := range families {
		for _, m := range f.Metric {
			if f.GetName() == "weir_healthy" && (m.Gauge.GetValue() == 1) != wantHealthy {
				w.t.Errorf("weir_healthy is %v", m.Gauge.GetValue())
			}
			if f.GetName() == "weir_problem" && m.Label[0].GetValue() == string(kind) {
				value = m.Gauge.GetValue()
			}
		}
	}
	return value
}

// scrapes are the labels that a node's series get from a job of its own, from the
// chart's annotations, and from its ServiceMonitor.
var scrapes = []string{
	`job="weir",instance="a"`,
	`job="kubernetes-pods",instance="a",namespace="prod",app_kubernetes_io_name="weir",app_kubernetes_io_instance="weir"`,
	`job="weir-nodes",instance="a",namespace="prod",service="weir-nodes",pod="weir-0",container="weir",endpoint="monitor"`,
}

func TestEachProblemIsRaisedAndClearedInTheStatusTheMetricAndTheAlert(t *testing.T) {
	t.Parallel()
	rules, err := filepath.Abs("../prometheus/alerts.yaml")
	must(t, err)
	var cases strings.Builder
	fmt.Fprintf(&cases, "rule_files: [%q]\ntests:\n", rules)
	for _, kind := range node.ProblemKinds {
		if !strings.Contains(read(t, "../docs/operations.md"), "`"+string(kind)+"`") {
			t.Errorf("docs/operations.md has no remedy for %s", kind)
		}
		var before, during, after float64
		t.Run(string(kind), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(time.Minute) }) // memberlist's last probes
				a, w := ailmentOf(kind), &ward{t: t, network: simnet.New(1), disk: simdisk.New(1)}
				for i := range a.size {
					w.start(i, wardIP(0))
				}
				before = w.examine(kind, true)
				a.raise(w)
				during = w.examine(kind, false)
				a.cure(w)
				after = w.examine(kind, true)
			})
		})
		for _, labels := range scrapes {
			fmt.Fprintf(&cases, `  - interval: 1m
    input_series: [{series: 'weir_problem{%s,kind="%s"}', values: %vx9 %vx9 %vx9}]
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m}
      - {expr: 'count by (alertname, kind) (ALERTS{alertstate="firing"})', eval_time: 19m, exp_samples: [{labels: '{alertname="WeirUnhealthy",kind="%[2]s"}', value: 1}]}
      - {expr: ALERTS, eval_time: 21m}
`, labels, kind, before, during, after)
		}
	}
	file := filepath.Join(t.TempDir(), "cases.yaml")
	must(t, os.WriteFile(file, []byte(cases.String()), 0o600))
	t.Run("alert", func(t *testing.T) { tool(t, nil, "promtool", "test", "rules", file) })
}
