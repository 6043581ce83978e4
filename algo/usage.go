package algo

import (
	"slices"
	"time"
	"unsafe"
)

// Usage is all that one key has used. The zero value is none. It is not safe
// for concurrent use, and a copy shares memory with the original.
type Usage struct {
	// A lone cell lives here, so that most keys need no other memory.
	limit   *compiled
	x, y, z int64
	// more is a lone cell's *log or, where limit is nil, *cells. Two fields would
	// make every key larger.
	more unsafe.Pointer
}

func (u *Usage) lone() state { return state{u.x, u.y, u.z, (*log)(u.more)} }

// many returns u's cells if it has several, and else nil.
func (u *Usage) many() *cells {
	if u.limit != nil {
		return nil
	}
	return (*cells)(u.more)
}

// load returns u's cells, using room for a lone one. After modifying them,
// call store.
func (u *Usage) load(room *[1]cell) cells {
	switch {
	case u.limit != nil:
		room[0].limit, room[0].state = u.limit, u.lone()
		return room[:]
	case u.more == nil:
		return nil
	}
	return *u.many()
}

// store copies cs into u, in the memory that u has if that fits.
func (u *Usage) store(cs cells) {
	switch many := u.many(); {
	case len(cs) == 0:
		*u = Usage{}
	case len(cs) == 1:
		s := cs[0].state
		*u = Usage{cs[0].limit, s.x, s.y, s.z, unsafe.Pointer(s.log)}
	case many == nil || cap(*many) < len(cs) || cap(*many) >= 2*len(cs):
		*u = Usage{more: unsafe.Pointer(new(append(slices.Grow(cells(nil), len(cs)), cs...)))}
	default:
		*many = append((*many)[:0], cs...)
		clear((*many)[len(cs):cap(*many)])
	}
}

// Settled reports whether u has these limits and no others. Then only a reset
// changes its Definitions.
func (u *Usage) Settled(limits *Limits) bool {
	if u.limit != nil {
		return u.limit.set.equal(limits)
	}
	return u.more != nil && len(*u.many()) == limits.Len() && u.many().limits().equal(limits)
}

// Limits returns the limits that were last applied, or nil.
func (u *Usage) Limits() *Limits {
	var room [1]cell
	return u.load(&room).limits()
}

// Definitions appends the limits that u keeps alive. The same may come twice.
func (u *Usage) Definitions(list []*Limits) []*Limits {
	if u.limit != nil {
		return append(list, u.limit.set)
	}
	var room [1]cell
	cs := u.load(&room)
	for i := range cs {
		if i == 0 || !cs[i].limit.set.equal(cs[i-1].limit.set) {
			list = append(list, cs[i].limit.set)
		}
	}
	return list
}

// Prune frees the memory of usage that no longer counts.
func (u *Usage) Prune(now Time) {
	var room [1]cell
	cs := u.load(&room)
	if cs.weigh(now) == Empty {
		*u = Usage{}
		return
	}
	for i := range cs {
		cs[i].pruneLog(now)
	}
	if !cs.remembersAll(now) {
		var kept [maxCells]cell
		u.store(cs.appendRemembered(kept[:0], now))
	}
}

// Bytes returns the heap that the usage holds beyond its own size, not counting
// the Limits that it refers to.
func (u *Usage) Bytes() int {
	if u.more == nil {
		return 0
	}
	return u.moreBytes()
}

func (u *Usage) moreBytes() int {
	many := u.many()
	if many == nil {
		return u.lone().log.bytes()
	}
	n := int(unsafe.Sizeof(cells{})) + cap(*many)*int(unsafe.Sizeof(cell{}))
	for i := range *many {
		if g := (*many)[i].state.log; g != nil {
			n += g.bytes()
		}
	}
	return n
}

// Inspection describes a key's usage of one limit.
type Inspection struct {
	Limit Limit
	// Dropped says that the last call no longer had this limit, so it denies nothing
	// unless definitions are taking turns.
	Dropped bool
	// Used is rounded up, and is above the capacity where there is debt.
	Used       int64
	Remaining  int64
	ResetAfter time.Duration
	// Admissions has a sliding log's newest records, newest first.
	Admissions []Admission
}

// Admission is a cost, and the Wall time at which it was recorded.
type Admission struct{ Wall, Cost int64 }

// Inspect describes the limits that were last applied, in order, and then any
// earlier ones that still have usage.
func (u *Usage) Inspect(now Time, maxAdmissions int) []Inspection {
	var room [1]cell
	var list []Inspection
	cs := u.load(&room)
	for i, c := range cs {
		used, dropped := c.used(now), i >= len(cs.current())
		if used == 0 && dropped {
			continue
		}
		list = append(list, Inspection{
			Limit:      c.limit.Limit,
			Dropped:    dropped,
			Used:       used,
			Remaining:  c.limit.remaining(used),
			ResetAfter: c.limit.algorithm.wait(c.state, now, 0),
			Admissions: c.admissions(now, maxAdmissions),
		})
	}
	return list
}
