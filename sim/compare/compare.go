// Package compare runs the four algorithms on the same traffic, on a simulated
// clock, through the store that a node uses.
package compare

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
)

// maxLimit keeps a comparison to a few seconds.
const maxLimit = 100_000

// Settings are the limit that all four algorithms enforce.
type Settings struct {
	Limit int64
	Per   time.Duration
	// Burst is the token bucket's capacity. Zero means Limit.
	Burst int64
	// Seed picks the random arrivals.
	Seed uint64
}

// Report is a whole comparison.
type Report struct {
	Limit   int64     `json:"limit"`
	PerMS   int64     `json:"per_ms"`
	Burst   int64     `json:"burst"`
	Seed    uint64    `json:"seed"`
	Traffic []Traffic `json:"traffic"`

	bucket algo.Limit
}

// Traffic is what each algorithm made of one pattern of requests from one key.
type Traffic struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Offered     int       `json:"offered"`
	Algorithms  []Outcome `json:"algorithms"`

	rolling []float64
}

// Outcome is what one algorithm did.
type Outcome struct {
	Algorithm string `json:"algorithm"`
	Admitted  int    `json:"admitted"`
	// WorstWindow is the most admitted in any rolling period.
	WorstWindow int `json:"worst_window"`
	// Error is how many more it admitted than the exact log, as a share of that.
	Error float64 `json:"error"`
	// BytesPerKey is the most that the key took of a node's memory budget.
	BytesPerKey int64 `json:"bytes_per_key"`

	rolling []float64
}

var algorithms = []algo.Algorithm{algo.TokenBucket, algo.FixedWindow, algo.SlidingLog, algo.SlidingWindow}

// Run compares the algorithms. The same settings give the same report.
func Run(s Settings) (*Report, error) {
	if s.Limit < 1 || s.Limit > maxLimit {
		return nil, fmt.Errorf("limit: %d is out of range; give 1 to %d", s.Limit, maxLimit)
	}
	limits, err := s.compile()
	if err != nil {
		return nil, err
	}
	bucket := *limits[0].At(0)
	r := &Report{Limit: s.Limit, PerMS: s.Per.Milliseconds(), Burst: bucket.Capacity(), Seed: s.Seed, bucket: bucket}
	for _, p := range patterns {
		r.Traffic = append(r.Traffic, run(p, s, limits))
	}
	return r, nil
}

func (s Settings) compile() ([]*algo.Limits, error) {
	all := make([]*algo.Limits, len(algorithms))
	for i, a := range algorithms {
		limit := algo.Limit{Algorithm: a, Limit: s.Limit, Per: s.Per}
		if a == algo.TokenBucket {
			limit.Burst = s.Burst
		}
		var err error
		if all[i], err = algo.NewLimits([]algo.Limit{limit}, false); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func run(p pattern, s Settings, limits []*algo.Limits) Traffic {
	offered := p.arrivals(s)
	t := Traffic{Name: p.name, Description: p.description, Offered: len(offered)}
	_, t.rolling = roll(offered, s.Per)
	for i, l := range limits {
		admitted, bytes := admit(offered, l)
		o := Outcome{Algorithm: algorithms[i].String(), Admitted: len(admitted), BytesPerKey: bytes}
		o.WorstWindow, o.rolling = roll(admitted, s.Per)
		t.Algorithms = append(t.Algorithms, o)
	}
	exact := t.Algorithms[slices.Index(algorithms, algo.SlidingLog)].Admitted
	for i := range t.Algorithms {
		t.Algorithms[i].Error = float64(t.Algorithms[i].Admitted-exact) / float64(exact)
	}
	return t
}

// admit returns the arrivals that pass, and the most memory that the key took.
func admit(offered []time.Duration, limits *algo.Limits) (admitted []time.Duration, bytes int64) {
	memory, table := store.New(math.MaxInt64), new(store.Table)
	memory.Add(table)
	call := algo.Call{Limits: limits, Cost: 1}
	for _, at := range offered {
		now := algo.Time{Mono: int64(at), Wall: int64(at)}
		var d algo.Decision
		if table.Apply(&d, store.NewKey("api", "203.0.113.9"), &call, now, nil, version.Stamp{}); d.Allowed {
			admitted = append(admitted, at)
		}
		bytes = max(bytes, table.Bytes())
	}
	return admitted, bytes
}

// samples is the number of points of a plotted line.
const samples = 20 * periods

// roll counts the times in each (t - per, t]. It returns the highest count, and
// a line that has the highest of each stretch, so that it misses no peak.
func roll(times []time.Duration, per time.Duration) (worst int, line []float64) {
	line = make([]float64, samples+1)
	stretch, oldest, next := per/(samples/periods), 0, 0
	count := func(at time.Duration) int {
		for oldest < next && times[oldest] <= at-per {
			oldest++
		}
		return next - oldest
	}
	for i := range line {
		end, peak := time.Duration(i)*stretch, 0
		for next < len(times) && times[next] <= end {
			next++
			peak = max(peak, count(times[next-1]))
		}
		peak = max(peak, count(end))
		worst, line[i] = max(worst, peak), float64(peak)
	}
	return worst, line
}
