package disk

import (
	"cmp"
	"slices"
	"time"
)

// Compaction rewrites each slot whole, the one with the oldest blocks first, so
// that segments can be deleted as it goes.
const (
	// It begins when the log has half as much again as the live state, and this much.
	garbageFloor = 256 << 10
	// It rewrites this many bytes for each byte of changes, so writing stays in
	// proportion to change, and the log grows by at most a quarter meanwhile.
	pace = 4
	// One Flush spends at most stepTime on it, so that the next changes do not
	// wait, and writes at most stepBytes more than its own changes call for.
	stepTime  = 150 * time.Millisecond
	stepBytes = 16 << 20
)

// measure is the size of the state, written whole.
type measure struct {
	Bytes int64 `json:"bytes"`
	Keys  int   `json:"keys"`
}

// compaction is the state of the one under way.
type compaction struct {
	queue  []int // the slots still to rewrite
	found  measure
	credit int64 // bytes that it may write
	// behind says that the log lacks something that take will not bring again
	// unasked, so every slot must be rewritten before any change is written.
	behind bool
}

type takeFunc = func(slot int, whole bool) (Block, bool)

// Flush appends what take returns for each slot: its changes, or false if it
// has none, and always a whole block if that is asked for. The block's Data must
// be valid until the next call. Take may be called more than once for a slot.
// Keys is the number of keys in memory.
//
// If Flush returns nil, all that it or a failed Flush ever took is durable.
func (f *Folder) Flush(take func(slot int, whole bool) (Block, bool), keys int) error {
	l := &f.log
	wasBehind := l.behind
	err := l.flush(take, keys)
	if err != nil && !wasBehind {
		err = l.flush(take, keys) // with the reserve's room, since this may be the last chance
	}
	return err
}

func (l *log) flush(take takeFunc, keys int) (err error) {
	defer func() {
		if err != nil {
			l.rollBack()
			l.releaseReserve()
			l.behind = true
		}
	}()
	if keys > 0 && !l.Usage {
		if err := l.change(func(m *manifest) { m.Usage = true }); err != nil {
			return err
		}
	}
	if l.behind {
		return l.catchUp(take, keys)
	}
	changes, err := l.appendChanges(take)
	if err == nil {
		err = l.compact(take, keys, changes)
	}
	if err == nil && changes > 0 {
		l.fillReserve()
	}
	return err
}

func (l *log) appendChanges(take takeFunc) (total int64, err error) {
	for i := range l.slots {
		if b, ok := take(i, false); ok {
			b.Slot = i
			n, err := l.append(b)
			if err != nil {
				return 0, err
			}
			total += n
		}
	}
	return total, l.commit()
}

// compact does a step of compaction, if one is due.
func (l *log) compact(take takeFunc, keys int, changes int64) error {
	live := l.Live.Bytes
	if keys < l.Live.Keys {
		live = int64(float64(live) * float64(keys) / float64(l.Live.Keys))
	}
	emptied := keys == 0 && l.Usage
	if emptied && l.found.Keys > 0 {
		l.queue = nil // some of what it has rewritten is gone too
	}
	if len(l.queue) == 0 {
		if !emptied && l.size() <= live+live/2+garbageFloor {
			return l.trim()
		}
		l.beginCompaction(keys)
		l.queue = slices.DeleteFunc(l.queue, func(i int) bool { return l.slots[i].first == 0 })
	}
	l.found.Keys = max(l.found.Keys, keys)
	l.credit = min(l.credit, stepBytes) + pace*changes
	if most := max(l.Live.Keys, l.found.Keys); emptied || keys < most-most/4 {
		l.credit = max(l.credit, stepBytes) // a state that has shrunk gives room back, whether or not changes come
	}
	for began := time.Now(); len(l.queue) > 0 && l.credit > 0 && time.Since(began) < stepTime; {
		if err := l.rewriteNext(take); err != nil {
			return err
		}
	}
	return l.endStep()
}

func (l *log) beginCompaction(keys int) {
	l.closeSegment()
	l.queue, l.found, l.credit = make([]int, len(l.slots)), measure{Keys: keys}, 0
	for i := range l.queue {
		l.queue[i] = i
	}
	// Slots that the log lacks free nothing, so they come last: 0 wraps around.
	slices.SortStableFunc(l.queue, func(a, b int) int { return cmp.Compare(l.slots[a].first-1, l.slots[b].first-1) })
}

func (l *log) rewriteNext(take takeFunc) error {
	if l.segmentFull() {
		// Room is given back as it is taken, and not only at the end of a step.
		if err := l.endStep(); err != nil {
			return err
		}
	}
	b, ok := take(l.queue[0], true)
	if !ok {
		b.Data = nil
	}
	n, err := l.append(Block{Slot: l.queue[0], Whole: true, Data: b.Data})
	l.queue, l.credit = l.queue[1:], l.credit-n
	l.found.Bytes += n
	return err
}

// endStep makes the rewritten slots durable, and deletes what they replace.
func (l *log) endStep() error {
	if err := l.commit(); err != nil {
		return err
	}
	if err := l.trim(); err != nil || len(l.queue) > 0 {
		return err
	}
	err := l.change(func(m *manifest) { m.Live, m.Usage = l.found, l.found.Keys > 0 })
	l.fillReserve()
	return err
}

// catchUp rewrites every slot at once. Each segment is deleted as soon as it can
// be, so that on a full disk the room of one is enough to rewrite the next.
func (l *log) catchUp(take takeFunc, keys int) error {
	if err := l.trim(); err != nil {
		return err
	}
	for l.beginCompaction(keys); len(l.queue) > 0; {
		for oldest := l.slots[l.queue[0]].first; len(l.queue) > 0 && l.slots[l.queue[0]].first == oldest; {
			if err := l.rewriteNext(take); err != nil {
				return err
			}
		}
		if err := l.endStep(); err != nil {
			return err
		}
	}
	if l.Converting {
		// This rename is the instant at which the log takes the snapshot's place.
		if err := l.moveAside(snapshotName); err != nil {
			return err
		}
		if err := l.change(func(m *manifest) { m.Converting = false }); err != nil {
			return err
		}
	}
	l.behind = false
	return nil
}
