package store

import (
	"math"
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// Feed names a reader of a table's changes.
type Feed uint8

// The feeds.
const (
	Backup = Feed(algo.Backup)
	Disk   = Feed(algo.Disk)

	feeds = int(algo.Readers)
)

// bit is the feed's bit in Table.tracked and in an entry's flags.
func (f Feed) bit() uint8 { return 1 << f }

// feed is what has changed since a reader's last Take.
type feed struct {
	entries []*entry
	records map[recordID]struct{}
}

// sentCost is the part of an entry's unacknowledged cost that went with a Take.
type sentCost struct {
	entry *entry
	cost  uint32
}

// spareChanges is how many changes a feed may have beyond twice the table's size,
// and the room that it keeps for them after a burst.
const spareChanges = 64

func (t *Table) tracks(f Feed) bool { return t.tracked&f.bit() != 0 }

// Track starts or stops recording changes for a reader, unless that is so already.
//
// When Backup starts, unacknowledged cost counts from head. So that must cover
// every write that the table has, or else be zero. When it stops, that cost
// becomes marks, since the backup may have taken over without it.
func (t *Table) Track(f Feed, on bool, head version.Stamp) {
	if on == t.tracks(f) {
		return
	}
	t.tracked ^= f.bit()
	switch {
	case f == Backup && on:
		t.acked = head
	case f == Backup:
		t.markUnacked()
	}
	for _, e := range t.feeds[f].entries {
		e.set(f.bit(), false)
	}
	t.feeds[f] = feed{}
}

func (t *Table) markUnacked() {
	entries := t.feeds[Backup].entries
	for _, s := range t.sent {
		if !s.entry.is(Backup.bit()) {
			entries = append(entries, s.entry)
		}
	}
	for _, e := range entries {
		t.setMarks(e, t.allMarks(e))
		e.unacked = 0
	}
	t.Cut(t.acked)
	t.sent, t.acked = nil, version.Stamp{}
}

// Pending returns the number of changes that a reader has yet to take.
func (t *Table) Pending(f Feed) int { return len(t.feeds[f].entries) + len(t.feeds[f].records) }

// feed notes a change that counted a cost, for both readers.
func (t *Table) feed(e *entry, cost int64) {
	if t.tracks(Backup) {
		e.unacked = uint32(min(int64(e.unacked)+cost, math.MaxUint32))
	}
	if t.tracked&^e.head().flags != 0 {
		t.note(Backup, e)
		t.note(Disk, e)
	}
}

func (e *entry) overSlack(limits *algo.Limits) bool {
	return int64(e.unacked) > limits.Slack() || e.unacked == math.MaxUint32
}

func (t *Table) note(f Feed, e *entry) {
	if t.tracks(f) && !e.is(f.bit()) {
		e.set(f.bit(), true)
		t.feeds[f].entries = append(t.feeds[f].entries, e)
	}
}

func (t *Table) noteRecord(f Feed, id recordID) {
	if !t.tracks(f) {
		return
	}
	if t.feeds[f].records == nil {
		t.feeds[f].records = make(map[recordID]struct{})
	}
	t.feeds[f].records[recordID{id.kind, id.name.clone()}] = struct{}{}
}

// boundFeeds drops evicted keys from a feed whose reader has fallen far behind.
// Until then they stay, so that the reader gets their last change.
func (t *Table) boundFeeds() {
	for f := range t.feeds {
		if entries := &t.feeds[f].entries; len(*entries) > 2*t.Len()+spareChanges {
			*entries = slices.DeleteFunc(*entries, func(e *entry) bool { return e.is(removed) })
		}
	}
}

// Take encodes what has changed since the reader's last Take, or else the whole
// table. The backup must acknowledge one Take before it gets the next, unless
// that is a whole one, which stands in for any that went astray.
func (t *Table) Take(f Feed, whole bool, buf []byte, enc *Encoder, now algo.Time) []byte {
	changes := &t.feeds[f]
	if f == Backup {
		t.sent = reuse(t.sent)
	}
	take := func(e *entry) {
		m := t.marksOf(e)
		if f == Disk {
			m = t.allMarks(e)
		} else if t.unacknowledged(e) {
			t.sent = append(t.sent, sentCost{e, e.unacked})
		}
		e.set(f.bit(), false)
		enc.body = enc.AppendSync(appendHistory(enc.body[:0], e, &m), &e.usage, now, algo.Reader(f), whole)
		buf = enc.finish(buf, usageKind, e.text())
	}
	if whole {
		t.index.each(take)
		buf = t.appendRecords(buf, enc)
	} else {
		buf = slices.Grow(buf, encodedBytes(changes.entries))
		for _, e := range changes.entries {
			take(e)
		}
		for id := range changes.records {
			r, _ := t.record(id) // one that is gone goes as one that has expired
			buf = enc.record(buf, id, r)
		}
	}
	changes.entries, changes.records = reuse(changes.entries), nil
	return buf
}

// encodedBytes estimates the size of entries' encoding. Its loop is so short that their
// cache misses overlap, where encoding would wait for each in turn.
func encodedBytes(entries []*entry) (bytes int) {
	const usualBody = 24
	for _, e := range entries {
		bytes += usualBody + len(e.text())
	}
	return bytes
}

// Acknowledge records that the backup has the last Take, whose head was this.
func (t *Table) Acknowledge(head version.Stamp) {
	if !t.tracks(Backup) {
		return
	}
	for _, s := range t.sent {
		// A count that has saturated cannot tell how much has come since the Take.
		if e := s.entry; e.unacked < math.MaxUint32 {
			e.unacked -= s.cost
		} else if !e.is(Backup.bit()) {
			e.unacked = 0
		}
	}
	t.sent, t.acked = reuse(t.sent), head
}

func reuse[T *entry | sentCost](list []T) []T {
	if cap(list) > spareChanges {
		return nil
	}
	clear(list)
	return list[:0]
}
