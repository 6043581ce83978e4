package store

import (
	"slices"

	"github.com/weir/weir/algo"
)

// Sweep drops expired records and keys with no usage left, and moves the other
// keys to the class that their usage now calls for. Whole says that every
// replica in the cluster is accounted for, so that no merge needs the marks.
func (t *Table) Sweep(now algo.Time, whole bool) {
	if whole {
		for e := range t.marks {
			e.set(marked, false)
		}
		t.marks = nil
	}
	t.sweepRecords(now.Wall, whole)
	t.shedLapsed(now.Wall)
	tight := t.store.tight()
	var drained []*entry
	t.index.each(func(e *entry) {
		if t.idle(e) > maxIdle {
			e.touched = t.age - maxIdle
		}
		if !tight {
			e.set(listed, false)
		}
		if e.is(doubtful) {
			e.set(doubtful, t.hasEvicted(e.name().policy, now.Wall))
		}
		t.closeWindows(e, now)
		// Unless memory is tight, a key used since the last sweep stays, since it
		// would only be allocated again. So does one whose reset may be unsent.
		w := e.usage.Weigh(now)
		if w == algo.Empty && (tight || e.touched != t.age) && !e.is(waiting) {
			drained = append(drained, e)
		} else if max(w, algo.Lightest) != e.class.weight || e.usage.Bytes() > 0 {
			var room definitionRoom
			before := e.footprint(&room)
			e.usage.Prune(now)
			t.repost(e, &before, w)
		}
	})
	for _, e := range drained {
		t.unlist(e)
		t.remove(e)
	}
	t.index.shrink()
	t.lists = slices.DeleteFunc(t.lists, func(l list) bool { return !tight || l.lru.Len() == 0 })
	t.age++
	t.inserted, t.evicted = 0, 0
}
