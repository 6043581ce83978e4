package store

import "github.com/weir/weir/algo"

// Sweep drops keys with no usage left, and moves the others to the list that
// their usage now calls for. Unless memory is tight, it spares a key used since
// the last sweep, which would only be allocated again.
func (t *Table) Sweep(now algo.Time) {
	tight := t.store.tight()
	var drained []*entry
	t.index.each(func(e *entry) {
		if before := e.usage.Bytes(); before > 0 {
			e.usage.Prune(now)
			t.account(e.class, e.usage.Bytes()-before)
		}
		if t.idle(e) > maxIdle {
			e.touched = t.age - maxIdle
		}
		w := e.usage.Weigh(now)
		if w == algo.Empty && (tight || e.touched != t.age) {
			drained = append(drained, e)
		} else if class := classOf(w); class < e.class {
			t.unlink(e)
			t.link(e, class)
		}
	})
	for _, e := range drained {
		t.remove(e)
	}
	t.index.shrink()
	// A lifted override is forgotten early if a new one may need its room.
	crowded := !t.store.fitsOverride(maxTextBytes)
	for n, o := range t.overrides {
		if o.keep <= now.Wall || crowded && o.Until <= now.Wall {
			t.dropOverride(n)
		}
	}
	t.dropLists(tight)
	t.age++
	t.inserted, t.evicted = 0, 0
}

// Most of an eviction's cost is in bringing the table into the cache, so one takes
// up to maxEvicted keys, and a small share of a list. It starts with one, while
// other tables may still have drained keys to give.
const (
	maxEvicted   = 16
	evictedShare = 16
)

// evict frees some memory: by a sweep, if enough keys have come since the last
// to pay for one, or else by dropping the oldest keys of a class.
func (t *Table) evict(class int, now algo.Time) {
	if t.inserted > t.Len()/2 {
		t.Sweep(now)
		return
	}
	length, live := t.lengths[class].Load(), uint64(0)
	for range min(1+t.evicted/4, 1+length/evictedShare, length, maxEvicted) {
		e := t.oldest(class)
		if e.usage.Weigh(now) != algo.Empty {
			live++
		}
		t.remove(e)
		t.evicted++
	}
	t.store.evicted.Add(live)
}
