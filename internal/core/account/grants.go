package account

import (
	"cmp"
	"slices"
	"time"
)

// MaxGrants bounds the grants that one key may have at a time, since each check
// adds them up.
const MaxGrants = 256

// IDLife is how long an operation's id is remembered.
const IDLife = 10 * time.Minute

// Grant raises one limit of a key.
type Grant struct {
	// ID is a hash of its id, and Digest one of its other arguments.
	ID, Digest uint64
	Limit      string
	Amount     int64
	// At and Until are the wall times at which it was made and ends.
	At, Until int64
}

// forgotten is when its id may be used again.
func (g Grant) forgotten() int64 { return max(g.Until, g.At+int64(IDLife)) }

// Grants is a key's grants, in the order of their ids. Each is kept apart, so that
// those made on two sides of a split add up, and one made on both counts once.
type Grants string

func (gs Grants) all(yield func(Grant) bool) {
	for r := (reader{rest: string(gs)}); ; {
		g := Grant{uint64(r.number()), uint64(r.number()), r.name(), r.number(), r.number(), r.number()}
		if r.failed || !yield(g) {
			return
		}
	}
}

func encodeGrants(list []Grant) Grants {
	// Of two with one id the first stays, unless the id was forgotten in between.
	slices.SortFunc(list, func(a, b Grant) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.At, b.At), cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Until, b.Until))
	})
	var buf []byte
	for _, g := range slices.CompactFunc(list, func(later, g Grant) bool { return later.ID == g.ID && later.At < g.forgotten() }) {
		buf = appendNumbers(appendName(appendNumbers(buf, int64(g.ID), int64(g.Digest)), g.Limit), g.Amount, g.At, g.Until)
	}
	return Grants(buf)
}

// Find returns the grant that has an id.
func (gs Grants) Find(id uint64, wall int64) (Grant, bool) {
	for g := range gs.all {
		if g.ID == id && g.forgotten() > wall {
			return g, true
		}
	}
	return Grant{}, false
}

// With returns the grants and a new one, without those that are over by then. It
// reports whether that is within MaxGrants.
func (gs Grants) With(added Grant) (Grants, bool) {
	list := slices.DeleteFunc(slices.Collect(gs.all), func(g Grant) bool { return g.forgotten() <= added.At })
	return encodeGrants(append(list, added)), len(list) < MaxGrants
}

// Union returns the grants that either has.
func (gs Grants) Union(other Grants) Grants {
	return encodeGrants(slices.AppendSeq(slices.Collect(gs.all), other.all))
}

// Expires returns the wall time from which none of them matters.
func (gs Grants) Expires() (wall int64) {
	for g := range gs.all {
		wall = max(wall, g.forgotten())
	}
	return wall
}
