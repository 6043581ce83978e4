package store

import (
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weir/weir/algo"
)

// list has a table's oldest entries of one class, in the order of their last use.
// It is made when the class must give way, and again when it runs out. New keys
// are younger than all in it, so they need no place there, and a key that is
// used leaves it: a node that is not full has no lists, and pays nothing for them.
type list struct {
	class class
	lru   *simplelru.LRU[*entry, struct{}]
}

// listShare is the fraction of its table that a list starts with, which pays for
// looking through the table. It takes at most the older half of its class.
const listShare = 4

// maxIdle is where the ages since an entry's last use stop counting, so that
// they do not wrap around.
const maxIdle = math.MaxUint16 / 2

func (t *Table) idle(e *entry) uint16 { return t.age - e.touched }

// touch notes a use.
func (t *Table) touch(e *entry) {
	e.touched = t.age
	t.unlist(e)
}

func (t *Table) unlist(e *entry) {
	if e.is(listed) {
		e.set(listed, false)
		t.lists[t.listOf(e.class)].lru.Remove(e)
	}
}

// listOf returns the index of a class's list, or -1.
func (t *Table) listOf(c class) int {
	return slices.IndexFunc(t.lists, func(l list) bool { return l.class == c })
}

// oldest returns the list of a class that has about length keys, and fills it if
// it is empty.
func (t *Table) oldest(c class, length int32) *simplelru.LRU[*entry, struct{}] {
	i := t.listOf(c)
	if i < 0 {
		lru, _ := simplelru.NewLRU[*entry, struct{}](math.MaxInt, nil) // fails only for a size below 1
		i, t.lists = len(t.lists), append(t.lists, list{c, lru})
	}
	lru := t.lists[i].lru
	if lru.Len() > 0 {
		return lru
	}
	// Each has an entry's idle time above its place in the index. Numbers sort fastest.
	order := make([]uint64, 0, length)
	for place, e := range t.index.entries {
		if e != nil && e.class == c {
			order = append(order, uint64(t.idle(e))<<32|uint64(place))
		}
	}
	slices.Sort(order)
	size := min((len(order)+1)/2, 1+t.Len()/listShare)
	for _, n := range slices.Backward(order[len(order)-size:]) {
		e := t.index.entries[uint32(n)]
		e.set(listed, true)
		lru.Add(e, struct{}{})
	}
	return lru
}

// Most of an eviction's cost is in bringing the table into the cache, so one takes
// up to maxEvicted keys, and a small share of a class. It starts with one, while
// other tables may still have drained keys to give.
const (
	maxEvicted   = 64
	evictedShare = 16
)

// Each sweep that frees little doubles the wait for the next, up to maxIdleSweeps times.
const maxIdleSweeps = 3

// evict frees some memory: by a sweep, if enough keys have come since the last
// to pay for one, or else by dropping the oldest of a class that has about
// length keys.
func (t *Table) evict(c class, length int32, now algo.Time) {
	if t.inserted > (t.Len()/2)<<t.idleSweeps {
		before := t.Len()
		if t.Sweep(now, false); t.Len() < before-before/evictedShare {
			t.idleSweeps = 0
		} else {
			t.idleSweeps = min(t.idleSweeps+1, maxIdleSweeps)
		}
		return
	}
	var live, protected uint64
	lru := t.oldest(c, length)
	for range min(1+t.evicted/4, 1+length/evictedShare, maxEvicted) {
		e, _, ok := lru.RemoveOldest()
		if !ok {
			break
		}
		t.closeWindows(e, now)
		w := e.usage.Weigh(now)
		if w != algo.Empty {
			live++
		}
		if w.Protected() {
			protected++
			for _, window := range e.usage.Windows() {
				t.recordLostTotal(e.name().wholePolicy(), window)
			}
			t.recordEviction(e.name().policy, now.Wall+int64(e.usage.DrainsIn(now)))
		}
		t.remove(e)
		t.evicted++
	}
	t.store.evictedLive.Add(live)
	t.store.evictedProtected.Add(protected)
}
