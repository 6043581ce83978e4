package observe

import (
	"cmp"
	"slices"
	"time"
)

// Tick is how often Record must be called: the finest step of the history.
const Tick = 5 * time.Second

// Day is how long the history lasts.
const Day = 24 * time.Hour

// Span is a stretch of time that ends now, cut into steps.
type Span struct {
	Name         string
	Length, Step time.Duration
}

// Spans are those for which a history is kept, from the shortest.
var Spans = [...]Span{{"5m", Window, Tick}, {"1h", time.Hour, 30 * time.Second}, {"24h", Day, 10 * time.Minute}}

// SpanNamed returns the span of that name, or else the shortest.
func SpanNamed(name string) (_ Span, ok bool) {
	i := slices.IndexFunc(Spans[:], func(s Span) bool { return s.Name == name })
	return Spans[max(i, 0)], i >= 0
}

// Start returns when the span's first step began. Its last is the running one.
// Steps are aligned to the wall clock, so those of different nodes add up.
func (s Span) Start(now time.Time) time.Time { return now.Truncate(s.Step).Add(s.Step - s.Length) }

func (s Span) steps() int { return int(s.Length / s.Step) }

// tally is what one policy decided in some time.
type tally struct {
	allowed, denied, wouldDeny uint64
	usage                      [10]uint64
}

// add adds what was decided between two readings of the counters.
func (t *tally) add(from, to *tally) {
	t.allowed += to.allowed - from.allowed
	t.denied += to.denied - from.denied
	t.wouldDeny += to.wouldDeny - from.wouldDeny
	for i := range t.usage {
		t.usage[i] += to.usage[i] - from.usage[i]
	}
}

type step struct {
	start int64 // in Unix seconds
	tally
}

// history is one policy's. It has only the steps with checks in them, so an idle
// policy costs nothing.
type history struct {
	recorded tally // the counters at the last Record
	steps    [len(Spans)][]step
}

func (h *history) record(at time.Time, counters tally) {
	if counters == h.recorded {
		return
	}
	for i, span := range Spans {
		steps, start := h.steps[i], at.Truncate(span.Step).Unix()
		if len(steps) == 0 || steps[len(steps)-1].start != start {
			if len(steps) == span.steps() {
				steps = slices.Delete(steps, 0, 1)
			}
			steps = append(steps, step{start: start})
		}
		steps[len(steps)-1].add(&h.recorded, &counters)
		h.steps[i] = steps
	}
	h.recorded = counters
}

// Record adds what was decided since the last call to the history. It reads the
// counters that checks keep anyway, so the history adds nothing to a check.
func (o *Observer) Record(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.policies {
		c := p.counts()
		p.history.record(o.recordedAt, tally{c.Allowed, c.Denied, c.WouldDeny, [10]uint64(c.Usage)})
	}
	o.recordedAt = now
	o.archive.add(now, o.denials.takeFinished(now))
}

// Series is what was decided under one policy, in each step of a span.
type Series struct {
	Policy    string   `json:"policy"`
	Allowed   []uint64 `json:"allowed"`
	Denied    []uint64 `json:"denied"`
	WouldDeny []uint64 `json:"would_deny"`
	// Usage estimates the span's checks that left their key in each tenth of its limit.
	Usage [10]uint64 `json:"usage"`
}

// Series returns those of the policies that had checks in a span that began at start.
func (o *Observer) Series(span Span, start time.Time) (all []Series) {
	o.mu.Lock()
	defer o.mu.Unlock()
	which, count := slices.Index(Spans[:], span), span.steps()
	for _, p := range o.policies {
		s := Series{Policy: p.name}
		for _, step := range p.history.steps[which] {
			i := int((step.start - start.Unix()) / int64(span.Step.Seconds()))
			if i < 0 || i >= count {
				continue
			}
			if s.Allowed == nil {
				s.Allowed, s.Denied, s.WouldDeny = make([]uint64, count), make([]uint64, count), make([]uint64, count)
			}
			s.Allowed[i] += step.allowed
			s.Denied[i] += step.denied
			s.WouldDeny[i] += step.wouldDeny
			addEach(s.Usage[:], step.usage[:])
		}
		if s.Allowed != nil {
			all = append(all, s)
		}
	}
	return all
}

// SumSeries adds up the series of each policy. Those that denied most come first,
// so that no cut of the list hides one of them for a busier one.
func SumSeries(all []Series) (sums []Series) {
	places := map[string]int{}
	for _, s := range all {
		i, ok := places[s.Policy]
		if !ok {
			places[s.Policy], sums = len(sums), append(sums, s)
			continue
		}
		addEach(sums[i].Allowed, s.Allowed)
		addEach(sums[i].Denied, s.Denied)
		addEach(sums[i].WouldDeny, s.WouldDeny)
		addEach(sums[i].Usage[:], s.Usage[:])
	}
	slices.SortFunc(sums, func(a, b Series) int {
		return cmp.Or(cmp.Compare(total(b.Denied), total(a.Denied)), cmp.Compare(total(b.WouldDeny), total(a.WouldDeny)),
			cmp.Compare(total(b.Allowed), total(a.Allowed)), cmp.Compare(a.Policy, b.Policy))
	})
	return sums
}

func addEach(into, from []uint64) {
	for i := range min(len(into), len(from)) {
		into[i] += from[i]
	}
}

func total(counts []uint64) (sum uint64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
