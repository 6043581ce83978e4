package store

import (
	"cmp"
	"math"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// list orders a class of entries for eviction. It takes more memory than they
// do, and nothing else needs it. So a class has one only from its first eviction
// until memory is no longer tight. The budget counts it all along.
type list = simplelru.LRU[*entry, struct{}]

// maxIdle is where the ages since an entry's last use stop counting, so that
// they do not wrap around.
const maxIdle = math.MaxUint16 / 2

func (t *Table) idle(e *entry) uint16 { return t.age - e.touched }

// touch notes a use.
func (t *Table) touch(e *entry) {
	e.touched = t.age
	if l := t.lists[e.class]; l != nil {
		l.Get(e)
	}
}

// oldest returns the entry of a class that has gone unused longest, or nil.
func (t *Table) oldest(class int) *entry {
	if t.lists[class] == nil {
		t.order(class)
	}
	e, _, _ := t.lists[class].GetOldest()
	return e
}

func (t *Table) order(class int) {
	type aged struct {
		idle  uint16
		entry *entry
	}
	all := make([]aged, 0, t.lengths[class].Load())
	t.index.each(func(e *entry) {
		if int(e.class) == class {
			all = append(all, aged{t.idle(e), e})
		}
	})
	slices.SortFunc(all, func(a, b aged) int { return cmp.Compare(b.idle, a.idle) })
	l, _ := simplelru.NewLRU[*entry, struct{}](math.MaxInt, nil) // fails only for a size below 1
	for _, a := range all {
		l.Add(a.entry, struct{}{})
	}
	t.lists[class], t.peaks[class] = l, int32(len(all))
}

// dropLists drops those that are not needed, and those that have lost half
// their keys, since a map never gives memory back.
func (t *Table) dropLists(tight bool) {
	for class := range classes {
		if !tight || t.lengths[class].Load() <= t.peaks[class]/2 {
			t.lists[class] = nil
		}
	}
}

func (t *Table) link(e *entry, class uint8) {
	e.class = class
	length := t.lengths[class].Add(1)
	if l := t.lists[class]; l != nil {
		l.Add(e, struct{}{})
		t.peaks[class] = max(t.peaks[class], length)
	}
	t.account(class, e.bytes())
}

func (t *Table) unlink(e *entry) {
	if l := t.lists[e.class]; l != nil {
		l.Remove(e)
	}
	t.lengths[e.class].Add(-1)
	t.account(e.class, -e.bytes())
}
