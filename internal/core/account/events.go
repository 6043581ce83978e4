package account

import (
	"cmp"
	"slices"
	"time"
)

const (
	// EventLife is how long an event waits for its receiver.
	EventLife = 7 * 24 * time.Hour
	// maxEvents bounds those of one key. Only short windows can reach it.
	maxEvents = 256
)

// Event says that a key has reached a threshold. Its first three fields tell it
// from the key's others. Its times are wall times.
type Event struct {
	Limit        string
	Percent, End int64

	Start, At      int64
	Used, Capacity int64
	Delivered      bool
}

// Reached reports whether so much usage is at a threshold of a limit.
func (t Threshold) Reached(used, capacity int64) bool {
	return used > 0 && used >= (capacity*t.Percent+99)/100
}

func (e Event) compare(other Event) int {
	return cmp.Or(cmp.Compare(e.End, other.End), cmp.Compare(e.Limit, other.Limit), cmp.Compare(e.Percent, other.Percent))
}

// expires keeps an event until its window ends, so that it happens only once.
func (e Event) expires() int64 {
	if e.Delivered {
		return e.End
	}
	return max(e.End, e.At+int64(EventLife))
}

// Events is a key's events, in order.
type Events string

func (es Events) all(yield func(Event) bool) {
	for r := (reader{rest: string(es)}); ; {
		e := Event{r.name(), r.number(), r.number(), r.number(), r.number(), r.number(), r.number(), r.take(1) == "\x01"}
		if r.failed || !yield(e) {
			return
		}
	}
}

// encodeEvents keeps one of each: that which was delivered, or else the first.
func encodeEvents(list []Event) Events {
	delivered := func(e Event) byte {
		if e.Delivered {
			return 1
		}
		return 0
	}
	slices.SortFunc(list, func(a, b Event) int {
		return cmp.Or(a.compare(b), cmp.Compare(delivered(b), delivered(a)), cmp.Compare(a.At, b.At), cmp.Compare(a.Used, b.Used))
	})
	var buf []byte
	for _, e := range slices.CompactFunc(list, func(a, b Event) bool { return a.compare(b) == 0 }) {
		buf = append(appendNumbers(appendName(buf, e.Limit), e.Percent, e.End, e.Start, e.At, e.Used, e.Capacity), delivered(e))
	}
	return Events(buf)
}

// Has reports whether the event has happened.
func (es Events) Has(event Event) bool {
	for e := range es.all {
		if e.compare(event) == 0 {
			return true
		}
	}
	return false
}

// With returns the events and another, without those that are over. It reports
// whether they are few enough.
func (es Events) With(event Event, wall int64) (Events, bool) {
	list := slices.Collect(encodeEvents(append(slices.Collect(es.all), event)).all)
	list = slices.DeleteFunc(list, func(e Event) bool { return e.expires() <= wall })
	return encodeEvents(list), len(list) <= maxEvents
}

// Union returns the events that either has.
func (es Events) Union(other Events) Events {
	return encodeEvents(slices.AppendSeq(slices.Collect(es.all), other.all))
}

// Waiting yields those that have not been delivered.
func (es Events) Waiting(yield func(Event) bool) {
	for e := range es.all {
		if !e.Delivered && !yield(e) {
			return
		}
	}
}

// Expires returns the wall time from which none of them matters.
func (es Events) Expires() (wall int64) {
	for e := range es.all {
		wall = max(wall, e.expires())
	}
	return wall
}
