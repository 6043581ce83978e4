package store

import "math/rand/v2"

// index finds a table's entries by key, and visits them all. An LRU list could
// do both, but only by following pointers: a look-up there is a chain of seven
// cache misses where this has two, and a walk waits for each key's miss in turn.
//
// It is open addressing with linear probing, and has no tombstones.
type index struct {
	tags    []uint8 // a byte of the hash of the entry in each place; 0 if none
	entries []*entry
	count   int32
	// salt gives each index its own order. Filling one in another's order would
	// otherwise pile the keys up.
	salt uint32
}

const minPlaces = 16

func tagOf(hash uint32) uint8 { return max(uint8(hash), 1) }

func (x *index) home(hash uint32) int { return int(uint64(hash*x.salt) * uint64(len(x.tags)) >> 32) }

func (x *index) next(place int) int {
	if place++; place == len(x.tags) {
		return 0
	}
	return place
}

func (x *index) find(key *Key) *entry {
	if x.count == 0 {
		return nil
	}
	tag := tagOf(key.hash)
	for i := x.home(key.hash); x.tags[i] != 0; i = x.next(i) {
		if x.tags[i] == tag && x.entries[i].name() == key.name {
			return x.entries[i]
		}
	}
	return nil
}

// add takes an entry that is not in the index, which stays at most 4/5 full.
func (x *index) add(e *entry) {
	if x.count++; int(x.count) > len(x.tags)*4/5 {
		x.reserve(int(x.count))
	}
	x.put(e)
}

func (x *index) put(e *entry) {
	hash := e.head().hash
	i := x.home(hash)
	for x.tags[i] != 0 {
		i = x.next(i)
	}
	x.tags[i], x.entries[i] = tagOf(hash), e
}

// reserve sizes the index to be a little over half full with so many entries.
func (x *index) reserve(count int) {
	old, places := x.entries, max(minPlaces, count*7/4)
	x.tags, x.entries, x.salt = make([]uint8, places), make([]*entry, places), rand.Uint32()|1
	for _, e := range old {
		if e != nil {
			x.put(e)
		}
	}
}

// remove takes out an entry, and moves back those that it had displaced.
func (x *index) remove(e *entry) {
	gap := x.home(e.head().hash)
	for x.entries[gap] != e {
		gap = x.next(gap)
	}
	distance := func(from, to int) int { return (to - from + len(x.tags)) % len(x.tags) }
	for i := x.next(gap); x.tags[i] != 0; i = x.next(i) {
		if distance(x.home(x.entries[i].head().hash), i) >= distance(gap, i) {
			x.tags[gap], x.entries[gap] = x.tags[i], x.entries[i]
			gap = i
		}
	}
	x.tags[gap], x.entries[gap] = 0, nil
	x.count--
}

// shrink gives memory back once most places are empty.
func (x *index) shrink() {
	if x.count == 0 {
		*x = index{}
	} else if len(x.tags) > max(minPlaces, 3*int(x.count)) {
		x.reserve(int(x.count))
	}
}

// each visits the entries in no order. The visitor must not add or remove any.
func (x *index) each(visit func(*entry)) {
	for _, e := range x.entries {
		if e != nil {
			visit(e)
		}
	}
}
