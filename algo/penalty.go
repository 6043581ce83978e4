package algo

import (
	"slices"
	"time"
)

const (
	maxBlocks          = 16
	defaultForgetAfter = day
)

// Penalty blocks a key that goes over its limit, for longer each time.
type Penalty struct {
	// Block has the length of the first block, the second, and so on. The last repeats.
	Block []time.Duration
	// ForgetAfter is how long after the last block ends the key starts afresh.
	// Zero means 24 hours.
	ForgetAfter time.Duration
}

// Strikes is a key's record under a penalty. The zero value is a clean one.
type Strikes struct {
	Count int
	// Until is the Wall time at which the last block ends.
	Until int64
}

// Strike returns the record after one more denial, of a key that is not blocked.
func (p *Penalty) Strike(s Strikes, wall int64) Strikes {
	if wall >= p.Forgotten(s) {
		s.Count = 0
	}
	count := min(s.Count+1, len(p.Block))
	return Strikes{count, wall + int64(p.Block[count-1])}
}

// Forgotten returns the Wall time from which the strikes no longer count.
func (p *Penalty) Forgotten(s Strikes) int64 { return s.Until + int64(p.ForgetAfter) }

// Penalty returns the penalty, or nil. The caller must not modify it.
func (s *Limits) Penalty() *Penalty { return s.penalty }

// WithPenalty returns the same limits with a penalty, which their variants share.
// The error is a *LimitError whose Field is "block" or "forget_after".
func (s *Limits) WithPenalty(p Penalty) (*Limits, error) {
	if p.Block = slices.Clone(p.Block); p.ForgetAfter == 0 {
		p.ForgetAfter = defaultForgetAfter
	}
	outOfRange := func(d time.Duration) bool { return d < minPer || d > MaxPer }
	switch i := slices.IndexFunc(p.Block, outOfRange); {
	case len(p.Block) < 1 || len(p.Block) > maxBlocks:
		return nil, invalid("block", "has %d durations; give 1 to %d, such as [15m, 1h, 24h]", len(p.Block), maxBlocks)
	case i >= 0:
		return nil, invalid("block", "%s is out of range; use 1ms to 10 years", formatPeriod(p.Block[i]))
	case outOfRange(p.ForgetAfter):
		return nil, invalid("forget_after", "%s is out of range; use 1ms to 10 years", formatPeriod(p.ForgetAfter))
	}
	limits := make([]Limit, len(s.list))
	for i := range limits {
		limits[i] = s.list[i].Limit
	}
	return (&Limits{list: s.list, strict: s.strict, penalty: &p}).Variant(limits)
}

// String describes the penalty for people: "blocks for 15m, then 1h".
func (p *Penalty) String() string {
	text := "blocks for " + formatPeriod(p.Block[0])
	for _, d := range p.Block[1:] {
		text += ", then " + formatPeriod(d)
	}
	return text
}

func (p *Penalty) append(buf []byte) []byte {
	buf = append(buf, byte(len(p.Block)))
	for _, d := range p.Block {
		buf = appendUint(buf, int64(d))
	}
	return appendUint(buf, int64(p.ForgetAfter))
}

func (r *reader) penalty() (p Penalty) {
	for range r.byte(maxBlocks) {
		p.Block = append(p.Block, time.Duration(r.uint(int64(MaxPer))))
	}
	p.ForgetAfter = time.Duration(r.uint(int64(MaxPer)))
	return p
}
