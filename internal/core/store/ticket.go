package store

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/version"
)

// A ticket record has what a check was charged, until it is settled. Settling
// replaces it with a settled record, in the same write as the corrections, so it
// happens once. A settled record has the form of an id's, and merges like one.

// ticketLife is how long a ticket can be settled after its lease has ended, or
// after its check or renewal if it has none.
const ticketLife = time.Hour

// ticket is a ticket record's value.
type ticket struct {
	at    int64 // the check's wall time
	parts []reserved
}

type reserved struct {
	unit  string
	slots bool
	cost  int64
}

func (tk *ticket) encode() string {
	buf := binary.AppendUvarint(make([]byte, 0, 128), uint64(tk.at))
	for _, p := range tk.parts {
		tagged := 2 * uint64(p.cost)
		if p.slots {
			tagged++
		}
		buf = binary.AppendUvarint(appendText(buf, p.unit), tagged)
	}
	return string(buf)
}

func ticketOf(rec record) ticket {
	r := reader{data: []byte(rec.value)}
	tk := ticket{int64(r.uint(math.MaxInt64)), make([]reserved, 0, 4)}
	for len(r.data) > 0 && !r.failed {
		unit, tagged := r.text(), r.uint(2*algo.MaxAmount+1)
		tk.parts = append(tk.parts, reserved{unit, tagged%2 == 1, int64(tagged / 2)})
	}
	return tk
}

func (tk *ticket) cost(unit string) int64 {
	if i := slices.IndexFunc(tk.parts, func(p reserved) bool { return p.unit == unit && !p.slots }); i >= 0 {
		return tk.parts[i].cost
	}
	return 0
}

// ticketName returns the name of a ticket's records.
func ticketName(key *Key, id string) name { return idOf(key, algo.Settle, id).name }

// SlotOf returns the id of the slots that a ticket holds.
func SlotOf(id string) int64 { return int64(1 + xxhash.Sum64String(id)%algo.MaxSlot) }

// Issued reports whether a check has been given a ticket, settled since or not.
func (t *Table) Issued(key *Key, id string) bool {
	n := ticketName(key, id)
	return t.recordsOf(ticketKind)[n].expires != 0 || t.recordsOf(settledKind)[n].expires != 0
}

// Issue records the ticket of a check that has just been charged, under its stamp.
func (t *Table) Issue(key *Key, id string, call *algo.Call, now algo.Time, stamp version.Stamp) {
	tk := ticket{now.Wall, make([]reserved, 0, algo.MaxLimits)}
	for _, p := range call.Limits.Parts() {
		if cost := p.Cost(call); cost > 0 {
			tk.parts = append(tk.parts, reserved{p.Unit, p.Slots, cost})
		}
	}
	t.extend(ticketName(key, id), tk.encode(), call.Limits, now, stamp)
}

// extend gives the record the end of the lease as its set, so that a full share
// sheds the tickets that hold slots last.
func (t *Table) extend(n name, value string, limits *algo.Limits, now algo.Time, stamp version.Stamp) {
	end := now.Wall
	for i := range limits.Len() {
		end = max(end, now.Wall+int64(limits.At(i).Lease))
	}
	t.setRecord(recordID{ticketKind, n}, record{stamp, end, end + int64(ticketLife), value})
}

// Renew starts a ticket's leases afresh. It reports false if the ticket is not
// open or a lease has run out, though it may have renewed others.
func (t *Table) Renew(key *Key, id string, limits *algo.Limits, now algo.Time, stamp version.Stamp) bool {
	n := ticketName(key, id)
	r := t.recordsOf(ticketKind)[n]
	if r.expires <= now.Wall || !t.changeSlots(key, id, ticketOf(r), (*algo.Usage).Renew, now, stamp) {
		return false
	}
	t.extend(n, r.value, limits, now, stamp)
	return true
}

// changeSlots frees or renews a ticket's slots, and reports whether all were held.
func (t *Table) changeSlots(key *Key, id string, tk ticket, change func(*algo.Usage, int64, algo.Time) bool, now algo.Time, stamp version.Stamp) (all bool) {
	var room partRoom
	all = true
	for _, p := range tk.parts {
		if !p.slots {
			continue
		}
		partKey, held := key.part(&room, p.unit, true), false
		if e := t.index.find(&partKey); e != nil {
			var definitions definitionRoom
			before := e.footprint(&definitions)
			if held = change(&e.usage, SlotOf(id), now); held {
				t.repost(e, &before, e.class.weight)
				t.touch(e)
				t.restamp(e, stamp, 0)
				t.feed(e, 0)
			}
		}
		all = all && held
	}
	return all
}

// Settling is what became of a call to Settle.
type Settling uint8

// The outcomes.
const (
	// NoTicket means that it was never issued here, or has expired.
	NoTicket Settling = iota
	Settled
	SettledBefore
)

// Settle frees a ticket's slots, and corrects each cost that the call's Costs name.
func (t *Table) Settle(key *Key, id string, call *algo.Call, now algo.Time, stamp version.Stamp) Settling {
	n := ticketName(key, id)
	r := t.recordsOf(ticketKind)[n]
	if _, done := t.record(recordID{settledKind, n}); done {
		return SettledBefore
	} else if r.expires <= now.Wall {
		return NoTicket
	}
	tk, v := ticketOf(r), idValue{}
	t.changeSlots(key, id, tk, (*algo.Usage).Free, now, stamp)
	for _, p := range call.Limits.Parts() {
		actual, named := call.Costs[p.Name()]
		if change := actual - tk.cost(p.Unit); named && change != 0 && !p.Slots {
			c := algo.Call{Op: algo.Charge, Limits: p.Limits, Cost: change, StartsOn: call.StartsOn}
			if change < 0 {
				c.Op, c.Cost, c.At = algo.Refund, -change, tk.at
			}
			v.Units = append(v.Units, t.correct(key, p.Unit, &c, now, stamp))
		}
	}
	t.setRecord(recordID{ticketKind, n}, record{})
	t.setRecord(recordID{settledKind, n}, record{stamp, now.Wall, now.Wall + int64(account.IDLife), v.encode()})
	return Settled
}

// correct applies a charge or a refund to one part, and returns what it changed.
func (t *Table) correct(key *Key, unit string, c *algo.Call, now algo.Time, stamp version.Stamp) UnitCost {
	var (
		room partRoom
		d    algo.Decision
	)
	partKey := key.part(&room, unit, false)
	if out := t.applyEntry(&d, &partKey, c, now, nil, stamp); c.Op == algo.Refund {
		return UnitCost{unit, -d.Refunded, out.Unmarked}
	}
	return UnitCost{Unit: unit, Cost: c.Cost}
}

// openTickets returns the tickets of both sides of a merge, for freeClosed.
func (t *Table) openTickets(staged *Table) map[name]record {
	open := make(map[name]record)
	for _, side := range [...]*Table{t, staged} {
		for n, r := range side.recordsOf(ticketKind) {
			open[n] = r
		}
	}
	return open
}

// freeClosed ends a merge. That has kept every slot that either side held, and the
// records now tell which of their tickets the other side has settled.
func (t *Table) freeClosed(tickets map[name]record, stamp version.Stamp, now algo.Time) {
	for n, r := range tickets {
		_, open := t.record(recordID{ticketKind, n})
		if _, settled := t.record(recordID{settledKind, n}); settled || !open {
			key := keyOfID(n)
			t.changeSlots(key, n.key[len(key.key):max(len(n.key)-2, len(key.key))], ticketOf(r), (*algo.Usage).Free, now, stamp)
			t.setRecord(recordID{ticketKind, n}, record{})
		}
	}
}
