package observe

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	latencyBounds = []float64{1e-6, 1e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1}
	usageBounds   = []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1}
)

// histogram takes weighted samples, which Prometheus's own cannot.
type histogram struct {
	bounds []float64

	mu     sync.Mutex
	counts []uint64 // one for each bound, and one for what is beyond
	sum    float64
}

func newHistogram(bounds []float64) histogram {
	return histogram{bounds: bounds, counts: make([]uint64, len(bounds)+1)}
}

func (h *histogram) add(value float64, weight uint64) {
	i, _ := slices.BinarySearch(h.bounds, value)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.counts[i] += weight
	h.sum += value * float64(weight)
}

func (h *histogram) buckets() []uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.counts)
}

func (h *histogram) metric(desc *prometheus.Desc, labels ...string) prometheus.Metric {
	h.mu.Lock()
	defer h.mu.Unlock()
	total, cumulative := uint64(0), make(map[float64]uint64, len(h.bounds))
	for i, bound := range h.bounds {
		total += h.counts[i]
		cumulative[bound] = total
	}
	return prometheus.MustNewConstHistogram(desc, total+h.counts[len(h.bounds)], h.sum, cumulative, labels...)
}
