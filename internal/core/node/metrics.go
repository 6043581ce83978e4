package node

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// Collector returns the node's metrics.
func (n *Node) Collector() prometheus.Collector { return collector{n} }

type collector struct{ *Node }

// A reading is a metric that comes from the node's status.
type reading struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*Status) float64
}

func gauge(name, help string, value func(*Status) float64) reading {
	return reading{prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value}
}

func counter(name, help string, value func(*Status) uint64) reading {
	return reading{prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, func(s *Status) float64 { return float64(value(s)) }}
}

func flag(name, help string, set func(*Status) bool) reading {
	return gauge(name, help, func(s *Status) float64 {
		if set(s) {
			return 1
		}
		return 0
	})
}

var partitionsDesc = prometheus.NewDesc("weir_partitions",
	"Partitions on this node, by role: holder, backup, or lost for held ones that may lack usage.", []string{"role"}, nil)

var problemDesc = prometheus.NewDesc("weir_problem", "1 while this node has a problem of that kind, which needs an operator.", []string{"kind"}, nil)

var readings = []reading{
	flag("weir_healthy", "1 if this node has no problem. A cluster is healthy when all its nodes are.", func(s *Status) bool { return len(s.Problems) == 0 }),
	gauge("weir_members", "Live nodes that this node hears, itself included.", func(s *Status) float64 { return float64(len(s.Members)) }),
	flag("weir_stateless", "1 if this node is a stateless member.", func(s *Status) bool { return s.Stateless }),
	flag("weir_settled", "1 if this node holds just its own partitions, each with a current backup.", func(s *Status) bool { return s.Settled }),
	gauge("weir_replication_lag_seconds", "How long a backup took to acknowledge the last changes.", func(s *Status) float64 { return s.Partitions.ReplicationLag }),
	counter("weir_replicated_bytes_total", "Usage sent to other nodes.", func(s *Status) uint64 { return s.Partitions.ReplicatedBytes }),
	counter("weir_handovers_total", "Partitions given to another node.", func(s *Status) uint64 { return s.Partitions.HandOvers }),
	counter("weir_takeovers_total", "Partitions taken from a silent holder.", func(s *Status) uint64 { return s.Partitions.Takeovers }),
	gauge("weir_keys", "Keys in memory, backups included.", func(s *Status) float64 { return float64(s.Memory.Keys) }),
	gauge("weir_memory_used_bytes", "Memory that usage takes.", func(s *Status) float64 { return float64(s.Memory.UsedBytes) }),
	gauge("weir_memory_budget_bytes", "Memory that usage may take.", func(s *Status) float64 { return float64(s.Memory.BudgetBytes) }),
	counter("weir_live_evictions_total", "Keys evicted with usage left.", func(s *Status) uint64 { return s.Memory.Evicted }),
	counter("weir_protected_evictions_total", "Protected keys evicted.", func(s *Status) uint64 { return s.Memory.EvictedProtected }),
	gauge("weir_id_bytes", "Memory that ids take.", func(s *Status) float64 { return float64(s.Memory.IDBytes) }),
	counter("weir_ids_forgotten_total", "Ids forgotten early, for lack of memory.", func(s *Status) uint64 { return s.Memory.IDsForgotten }),
	gauge("weir_events_waiting", "Threshold events that have not been delivered, backups included.", func(s *Status) float64 { return float64(s.Events.Waiting) }),
	counter("weir_events_delivered_total", "Threshold events that the webhook accepted.", func(s *Status) uint64 { return s.Events.Delivered }),
	counter("weir_event_failures_total", "Tries to deliver an event that failed.", func(s *Status) uint64 { return s.Events.Failed }),
	counter("weir_policy_reload_failures_total", "Policy reloads that failed.", func(s *Status) uint64 { return s.Policies.ReloadFailures }),
	flag("weir_policy_error", "1 if the last policy reload failed.", func(s *Status) bool { return s.Policies.Error != "" }),
	flag("weir_snapshot_error", "1 if the last write to the data folder failed, or damage was found there at the start.", func(s *Status) bool { return s.SnapshotError != "" }),
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	c.observer.Describe(out)
	out <- partitionsDesc
	out <- problemDesc
	for _, r := range readings {
		out <- r.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	if !c.started.Load() {
		return
	}
	c.observer.Collect(out)
	s := c.Status()
	for role, count := range map[string]int{"holder": s.Partitions.Held, "backup": s.Partitions.Backups, "lost": s.Partitions.Lost} {
		out <- prometheus.MustNewConstMetric(partitionsDesc, prometheus.GaugeValue, float64(count), role)
	}
	raised := make(map[ProblemKind]float64)
	for _, p := range s.Problems {
		raised[p.Kind] = 1
	}
	for _, kind := range ProblemKinds {
		out <- prometheus.MustNewConstMetric(problemDesc, prometheus.GaugeValue, raised[kind], string(kind))
	}
	for _, r := range readings {
		out <- prometheus.MustNewConstMetric(r.desc, r.kind, r.value(&s))
	}
}

// CountAsCheck has the metrics and the list of denied keys take a peek for a
// check. It is for a caller that turned a request away on peeks alone.
func (n *Node) CountAsCheck(req *api.Request, res *api.Result) {
	if j := new(job); n.prepare(algo.Check, req, j) == nil {
		j.counts.Decided(req.Policy, req.Key, res.At.UnixNano(), res)
	}
}
