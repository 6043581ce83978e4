package observe

import (
	"slices"
	"time"
)

// The archive keeps the archiveKeys most denied keys of each archiveStep.
const (
	archiveStep = 10 * time.Minute
	archiveKeys = 32
)

// archive remembers a day of denials, which the sketches hand it minute by minute.
type archive map[time.Time][]Denial // by the start of their step

func (a archive) add(now time.Time, denials []Denial) {
	byStep := archive{}
	for _, d := range denials {
		start := d.Last.Truncate(archiveStep).UTC()
		byStep[start] = append(byStep[start], d)
	}
	for start, more := range byStep {
		sums := SumDenials(append(more, a[start]...))
		a[start] = slices.Clone(sums[:min(len(sums), archiveKeys)])
	}
	for start := range a {
		if now.Sub(start).Abs() > Day {
			delete(a, start)
		}
	}
}

// DeniedIn returns the keys that this node has denied most in a span. One may be
// listed several times.
func (o *Observer) DeniedIn(span Span, now time.Time) []Denial {
	if span.Length <= Window {
		return o.denials.list(now)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	all := o.denials.collect(func(s *sketch) bool { return !s.archived })
	for start, denials := range o.archive {
		if now.Sub(start) < span.Length {
			all = append(all, denials...)
		}
	}
	return all
}
