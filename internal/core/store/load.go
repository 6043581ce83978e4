package store

import (
	"errors"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// Records is encoded state, with what it takes to read it.
type Records struct {
	Data        []byte
	Definitions []*algo.Limits
	// Written is the moment, on this node's clock, from which its ages count.
	Written algo.Time
	// Stamp is given to version 1's records, which have none.
	Stamp version.Stamp
}

// Load overwrites keys and records, and feeds them to Disk. Where the changes to
// a log do not follow on from the table's copy, it estimates that log on the high
// side, loads the rest, and returns algo.ErrGap.
func (t *Table) Load(r Records, now algo.Time) (gap error) {
	if t.index.count == 0 {
		t.index.reserve(count(r.Data))
	}
	for data := r.Data; len(data) > 0; {
		k, text, body, rest, err := split(data)
		switch {
		case err != nil:
		case k == usageKind || k == usageKindV1:
			err = t.loadUsage(k, view(text), body, &r, now)
		default:
			err = t.loadRecord(k, view(text), body, r.Stamp)
		}
		if errors.Is(err, algo.ErrGap) {
			gap = err
		} else if err != nil {
			return err
		}
		data = rest
	}
	return gap
}

func count(data []byte) (records int) {
	for ; len(data) > 0; records++ {
		_, _, _, data, _ = split(data) // loading them finds any error
	}
	return records
}

// Stage loads a whole copy into a table that no one else can see, so that no
// lock is held meanwhile. It is outside the budget until it is passed to Replace
// or Merge, and may simply be dropped instead.
func (s *Store) Stage(r Records, now algo.Time) (*Table, error) {
	staged := &Table{store: s, staged: true, undone: make(map[*entry]int64)}
	err := staged.Load(r, now)
	if errors.Is(err, algo.ErrGap) {
		err = errRecord // a whole copy extends nothing
	}
	return staged, err
}

func (t *Table) loadUsage(k kind, n name, body []byte, from *Records, now algo.Time) error {
	var m marks
	r, stamp, doubt := reader{data: body}, from.Stamp, false
	if k == usageKind {
		if stamp, doubt = r.history(&m); r.failed {
			return errRecord
		}
	}
	e, err := t.update(n.hashed(), now, func(u *algo.Usage) error { return u.Decode(r.data, from.Definitions, from.Written) })
	if e != nil {
		e.stamp = stamp
		e.set(doubtful, doubt)
		t.setMarks(e, m)
		t.note(Disk, e)
	}
	return err
}

func (t *Table) loadRecord(k kind, n name, body []byte, stamp version.Stamp) (err error) {
	var r record
	id := recordID{k, n}
	if k == overrideKindV1 {
		id.kind = overrideKind
		r, err = decodeOverrideV1(body, stamp)
	} else {
		r, err = decodeRecord(body)
	}
	if err != nil {
		return err
	}
	if old, ok := t.record(id); ok && !old.stamped() && !r.stamped() {
		r = id.kind.rules().merge(old, r)
	}
	t.putRecord(id, r)
	t.noteRecord(Disk, id)
	return nil
}

// update changes a key's usage other than by a call, and returns its entry. It
// returns nil if change fails, which algo.ErrGap does not count as.
func (t *Table) update(key *Key, now algo.Time, change func(*algo.Usage) error) (*entry, error) {
	e, usage := t.index.find(key), &t.blank
	var room definitionRoom
	var before footprint
	if e != nil {
		usage, before = &e.usage, e.footprint(&room)
	}
	err := change(usage)
	if err != nil && !errors.Is(err, algo.ErrGap) {
		return nil, err
	}
	if e == nil {
		// A drained key is inserted too: the next change may extend its log.
		e = t.insert(key, usage, usage.Weigh(now))
		t.blank = algo.Usage{}
		return e, err
	}
	if t.repost(e, &before, usage.Weigh(now)); e.touched != t.age {
		t.touch(e)
	}
	return e, err
}
