package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weir/weir/algo"
)

// list orders a table's entries of one class for eviction. It takes more memory
// than they do, and nothing else needs it. So a class has one only from its first
// eviction until memory is no longer tight. The budget counts it all along.
type list struct {
	class class
	lru   *simplelru.LRU[*entry, struct{}]
	peak  int
}

// maxIdle is where the ages since an entry's last use stop counting, so that
// they do not wrap around.
const maxIdle = math.MaxUint16 / 2

func (t *Table) idle(e *entry) uint16 { return t.age - e.touched }

// listOf returns a class's list, or nil. Few classes have one.
func (t *Table) listOf(c class) *list {
	for i := range t.lists {
		if t.lists[i].class == c {
			return &t.lists[i]
		}
	}
	return nil
}

// touch notes a use.
func (t *Table) touch(e *entry) {
	e.touched = t.age
	if l := t.listOf(e.class); l != nil {
		l.lru.Get(e)
	}
}

func (t *Table) list(e *entry) {
	if l := t.listOf(e.class); l != nil {
		l.lru.Add(e, struct{}{})
		l.peak = max(l.peak, l.lru.Len())
	}
}

func (t *Table) unlist(e *entry) {
	if l := t.listOf(e.class); l != nil {
		l.lru.Remove(e)
	}
}

// order returns a class's list, and makes it if need be.
func (t *Table) order(c class) *list {
	if l := t.listOf(c); l != nil {
		return l
	}
	type aged struct {
		idle  uint16
		entry *entry
	}
	var all []aged
	t.index.each(func(e *entry) {
		if e.class == c {
			all = append(all, aged{t.idle(e), e})
		}
	})
	slices.SortFunc(all, func(a, b aged) int { return cmp.Compare(b.idle, a.idle) })
	lru, _ := simplelru.NewLRU[*entry, struct{}](math.MaxInt, nil) // fails only for a size below 1
	for _, a := range all {
		lru.Add(a.entry, struct{}{})
	}
	t.lists = append(t.lists, list{c, lru, len(all)})
	return &t.lists[len(t.lists)-1]
}

// dropLists drops those that are not needed, and those that have lost half
// their keys, since a map never gives memory back.
func (t *Table) dropLists(tight bool) {
	t.lists = slices.DeleteFunc(t.lists, func(l list) bool { return !tight || l.lru.Len() <= l.peak/2 })
}

// Most of an eviction's cost is in bringing the table into the cache, so one takes
// up to maxEvicted keys, and a small share of a list. It starts with one, while
// other tables may still have drained keys to give.
const (
	maxEvicted   = 16
	evictedShare = 16
)

// evict frees some memory: by a sweep, if enough keys have come since the last
// to pay for one, or else by dropping the oldest of a class that has about
// length keys.
func (t *Table) evict(c class, length int32, now algo.Time) {
	if t.inserted > t.Len()/2 {
		t.Sweep(now, false)
		return
	}
	var live, protected uint64
	lru := t.order(c).lru
	for range min(1+t.evicted/4, 1+length/evictedShare, maxEvicted) {
		e, _, ok := lru.RemoveOldest()
		if !ok {
			break
		}
		w := e.usage.Weigh(now)
		if w != algo.Empty {
			live++
		}
		if w.Protected() {
			protected++
			t.recordEviction(e.name().policy, now.Wall+int64(e.usage.DrainsIn(now)))
		}
		t.remove(e)
		t.evicted++
	}
	t.store.evictedLive.Add(live)
	t.store.evictedProtected.Add(protected)
}
