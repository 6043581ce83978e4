package observe

import (
	"maps"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	decisionsDesc = prometheus.NewDesc("weir_decisions_total",
		"Checks that this node was asked, by result: allowed, denied, or would_deny under a shadow policy.", []string{"policy", "result"}, nil)
	usageDesc = prometheus.NewDesc("weir_limit_usage_ratio",
		"The share of the binding limit that a key had used after a check, estimated from a sample.", []string{"policy"}, nil)
	latencyDesc   = prometheus.NewDesc("weir_check_duration_seconds", "Time to decide a check or a batch, forwarding included, estimated from a sample.", nil, nil)
	forwardedDesc = prometheus.NewDesc("weir_forwarded_total", "Operations on keys that another node holds.", nil, nil)
	degradedDesc  = prometheus.NewDesc("weir_degraded_total", "Checks whose answer was degraded.", nil, nil)
)

// Describe implements prometheus.Collector.
func (o *Observer) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{decisionsDesc, usageDesc, latencyDesc, forwardedDesc, degradedDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (o *Observer) Collect(out chan<- prometheus.Metric) {
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	o.mu.Lock()
	policies, forwarded, degraded := maps.Values(o.policies), o.forwarded, o.degraded // Track replaces the map, and never changes it
	o.mu.Unlock()
	for p := range policies {
		c := p.counts()
		count(decisionsDesc, c.Allowed, p.name, "allowed")
		count(decisionsDesc, c.Denied, p.name, "denied")
		count(decisionsDesc, c.WouldDeny, p.name, "would_deny")
		out <- p.usage.metric(usageDesc, p.name)
		forwarded, degraded = forwarded+c.Forwarded, degraded+c.Degraded
	}
	count(forwardedDesc, forwarded)
	count(degradedDesc, degraded)
	out <- o.latency.metric(latencyDesc)
}
