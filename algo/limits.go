package algo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Limits is a policy's limits, validated and compiled. It is immutable.
type Limits struct {
	list     []compiled
	strict   bool
	plain    bool
	calendar bool // some limit has one
	slack    int64
	encoded  string
	// slowest is the limit that allows the least in the long run.
	slowest *compiled
	parts   []Part
	penalty *Penalty
}

// compiled is a limit with what the hot path needs worked out.
type compiled struct {
	algorithm            algorithm
	limit, capacity, per int64
	precious             bool // any usage at all is protected
	set                  *Limits
	index                int            // in set.list
	zone                 *time.Location // nil without a calendar
	Limit
}

// NewLimits validates limits and fills in their defaults. A strict set has no
// slack. The error is a *LimitError.
func NewLimits(limits []Limit, strict bool) (*Limits, error) {
	return (&Limits{strict: strict}).Variant(limits)
}

// Variant is NewLimits for other limits of the same policy, such as a tier's.
// They are as strict as s, and share its penalty.
func (s *Limits) Variant(limits []Limit) (*Limits, error) {
	if len(limits) < 1 || len(limits) > MaxLimits {
		return nil, invalid(listField, "there are %d; give 1 to %d", len(limits), MaxLimits)
	}
	v := &Limits{list: make([]compiled, 0, len(limits)), strict: s.strict, slack: math.MaxInt64, penalty: s.penalty}
	for i, l := range limits {
		if l.Name == "" && len(limits) == 1 {
			l.Name = DefaultName
		}
		if err := v.add(l); err != nil {
			err.Index = i
			return nil, err
		}
	}
	if v.strict {
		v.slack = 0
	}
	v.encoded = v.encode()
	v.divide()
	return v, nil
}

func (s *Limits) add(l Limit) *LimitError {
	if l.Calendar != 0 && l.Algorithm == TokenBucket {
		l.Algorithm = FixedWindow
	}
	if err := validate(&l); err != nil {
		return err
	}
	if s.has(l.Name) {
		return invalid("name", "%q is used twice; give each limit its own name", l.Name)
	}
	c := compiled{
		Limit: normalise(l), set: s, index: len(s.list),
		limit: l.Limit, capacity: l.Capacity(), per: int64(l.Per + l.Lease),
		precious: s.strict || l.Calendar != 0 || l.Algorithm == Concurrency,
	}
	if l.Calendar != 0 {
		var err *LimitError
		if c.zone, err = loadZone(c.Timezone); err != nil {
			return err
		}
		s.calendar = true
	}
	s.list = append(s.list, c) // within its capacity, so that addresses last
	s.list[c.index].algorithm = algorithmOf(&s.list[c.index])
	s.slack = min(s.slack, c.slack())
	if s.slowest == nil || s.slowest.faster(&c) {
		s.slowest = &s.list[c.index]
	}
	return nil
}

// equal also holds for two addresses: a node has its policy's limits, and those
// that came with forwarded checks.
func (s *Limits) equal(t *Limits) bool { return s == t || s.encoded == t.encoded }

func (s *Limits) has(name string) bool {
	for i := range s.list {
		if s.list[i].Name == name {
			return true
		}
	}
	return false
}

// normalise gives each meaning one spelling. It clones the strings, which may
// be part of a large request that usage must not keep alive.
func normalise(l Limit) Limit {
	if l.Algorithm == TokenBucket {
		l.Burst = l.Capacity()
	}
	if l.Timezone == "UTC" {
		l.Timezone = ""
	}
	if l.StartsOn == 1 {
		l.StartsOn = 0
	}
	l.Name, l.Timezone, l.Unit = strings.Clone(l.Name), strings.Clone(l.Timezone), strings.Clone(l.Unit)
	return l
}

// slack is 1% of the limit or one second of its rate, whichever is larger. In a
// calendar's windows a second is always the smaller. Slots have none.
func (l *compiled) slack() int64 {
	percent := l.limit / 100
	switch {
	case l.Algorithm == Concurrency:
		return 0
	case l.Calendar != 0:
		return percent
	}
	second, _ := mul(l.limit, int64(time.Second)).div(l.per)
	return max(percent, second)
}

// Len returns the number of limits.
func (s *Limits) Len() int { return len(s.list) }

// At returns a limit with its defaults filled in. The caller must not modify it.
func (s *Limits) At(i int) *Limit { return &s.list[i].Limit }

// Capacity is At(i).Capacity, without a copy of the limit.
func (s *Limits) Capacity(i int) int64 { return s.list[i].capacity }

// Strict reports whether a crash may lose no usage at all.
func (s *Limits) Strict() bool { return s.strict }

// Slack returns the cost that a key may regain in a crash: the least of its
// limits' slacks, or 0 if the set is strict.
func (s *Limits) Slack() int64 { return s.slack }

// Encoded returns a compact binary form that DecodeLimits reads. Equal limits
// have equal forms.
func (s *Limits) Encoded() string { return s.encoded }

// Bytes estimates the heap that the limits keep alive.
func (s *Limits) Bytes() int {
	// The names and zones are held once more, beside the encoded form.
	n := int(unsafe.Sizeof(*s)) + cap(s.list)*int(unsafe.Sizeof(compiled{})) + 2*len(s.encoded)
	n += cap(s.parts)*int(unsafe.Sizeof(Part{})) + len(s.list)*int(unsafe.Sizeof(0))
	return n
}

// version opens each encoded set of limits. It stands for the encoding of
// usage too, which cannot be read without its limits.
const version = 1

func (s *Limits) encode() string {
	buf := append(make([]byte, 0, 64), version, flag(s.strict), byte(len(s.list)))
	for i := range s.list {
		l := s.At(i)
		buf = appendString(buf, l.Name)
		buf = append(buf, byte(l.Algorithm), byte(l.Calendar), byte(l.StartsOn))
		buf = appendUint(buf, l.Limit)
		buf = appendUint(buf, l.Burst)
		buf = appendUint(buf, int64(l.Per+l.Lease))
		buf = appendString(buf, l.Timezone)
	}
	// Units and a penalty follow, unless there are none: the first release reads no more.
	if s.penalty != nil || slices.ContainsFunc(s.list, func(l compiled) bool { return l.Unit != "" }) {
		for i := range s.list {
			buf = appendString(buf, s.list[i].Unit)
		}
	}
	if s.penalty != nil {
		buf = s.penalty.append(buf)
	}
	return string(buf)
}

var errDamagedLimits = errors.New("encoded limits are damaged")

// DecodeLimits reads what Encoded returned.
func DecodeLimits(encoded string) (*Limits, error) {
	r := reader{data: []byte(encoded)}
	if v := r.byte(math.MaxUint8); !r.failed && v != version {
		return nil, fmt.Errorf("encoded limits have version %d, and this release reads version %d", v, version)
	}
	strict := r.byte(1) == 1
	limits := make([]Limit, r.byte(MaxLimits))
	for i := range limits {
		limits[i] = Limit{
			Name:      r.string(),
			Algorithm: Algorithm(r.byte(byte(Concurrency))),
			Calendar:  Calendar(r.byte(byte(Year))),
			StartsOn:  int(r.byte(lastStartDay)),
			Limit:     r.uint(MaxAmount),
			Burst:     r.uint(MaxAmount),
			Per:       time.Duration(r.uint(int64(MaxPer))),
			Timezone:  r.string(),
		}
		if l := &limits[i]; l.Algorithm == Concurrency {
			l.Per, l.Lease = 0, l.Per
		}
	}
	if len(r.data) > 0 {
		for i := range limits {
			limits[i].Unit = r.string()
		}
	}
	var penalty *Penalty
	if len(r.data) > 0 {
		penalty = new(r.penalty())
	}
	if !r.done() {
		return nil, errDamagedLimits
	}
	s, err := NewLimits(limits, strict)
	if err != nil || penalty == nil {
		return s, err
	}
	return s.WithPenalty(*penalty)
}
