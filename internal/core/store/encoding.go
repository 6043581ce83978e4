package store

import (
	"bytes"
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/algo"
)

// Replication, hand-over and snapshots share one encoding: a run of records,
// each a kind, a length-prefixed key and a length-prefixed body. Snapshots
// hold it, so a kind's meaning never changes.
const (
	usageRecord    = 1
	overrideRecord = 2
)

// overrideBody is an override's body, in little-endian order.
type overrideBody struct {
	Allow            bool
	Until, Set, Keep int64
}

var errRecord = errors.New("malformed record")

// Encoder writes the records of one frame, which share their definitions.
type Encoder struct {
	algo.Encoder
	body []byte
}

func (enc *Encoder) sync(buf []byte, e *entry, now algo.Time, whole bool) []byte {
	enc.body = enc.AppendSync(enc.body[:0], &e.usage, now, whole)
	return enc.record(buf, usageRecord, e.text())
}

func (enc *Encoder) override(buf []byte, n name, o Override) []byte {
	// Append fails only for a type that has no fixed size.
	enc.body, _ = binary.Append(enc.body[:0], binary.LittleEndian, overrideBody{o.Allow, o.Until, o.set, o.keep})
	return enc.record(buf, overrideRecord, n.appendText(nil))
}

func (enc *Encoder) record(buf []byte, kind byte, text []byte) []byte {
	return protowire.AppendBytes(protowire.AppendBytes(append(buf, kind), text), enc.body)
}

// Append encodes all that still counts, and changes nothing.
func (t *Table) Append(buf []byte, enc *Encoder, now algo.Time) []byte {
	t.index.each(func(e *entry) {
		if e.usage.Weigh(now) != algo.Empty {
			enc.body = enc.Append(enc.body[:0], &e.usage, now)
			buf = enc.record(buf, usageRecord, e.text())
		}
	})
	return t.appendOverrides(buf, enc)
}

func (t *Table) appendOverrides(buf []byte, enc *Encoder) []byte {
	for n, o := range t.overrides {
		buf = enc.override(buf, n, o)
	}
	return buf
}

// Records is encoded state, with what it takes to read it.
type Records struct {
	Data        []byte
	Definitions []*algo.Limits
	// Written is the moment, on this node's clock, from which its ages count.
	Written algo.Time
}

// Load overwrites keys with records. It returns the keys whose logs it could
// not extend, having evicted them.
func (t *Table) Load(r Records, now algo.Time) (missing [][]byte, err error) {
	if t.index.count == 0 {
		t.index.reserve(count(r.Data))
	}
	err = t.read(r.Data, func(n name, body []byte) error {
		err := t.update(n.hashed(), now, func(u *algo.Usage) error { return u.Decode(body, r.Definitions, r.Written) })
		if errors.Is(err, algo.ErrGap) {
			missing = append(missing, n.appendText(nil))
			return nil
		}
		return err
	})
	return missing, err
}

// Stage loads a whole copy into a table that no one else can see, so that no
// lock is held meanwhile. Pass it to Replace, or Clear it.
func (s *Store) Stage(r Records, now algo.Time) (*Table, error) {
	staged := &Table{store: s}
	missing, err := staged.Load(r, now)
	if err == nil && len(missing) > 0 {
		err = errRecord // a whole copy extends nothing
	}
	return staged, err
}

// Replace drops all that the table has, and takes all of a staged one's.
func (t *Table) Replace(staged *Table) {
	t.Clear()
	t.index, t.overrides, t.age = staged.index, staged.overrides, staged.age
	for class := range classes {
		t.lengths[class].Store(staged.lengths[class].Load())
	}
	*staged = Table{store: t.store}
}

// Merge keeps, for each key and limit, the larger of the table's usage and the
// records'.
func (t *Table) Merge(r Records, now algo.Time) error {
	return t.read(r.Data, func(n name, body []byte) error {
		var other algo.Usage
		if err := other.Decode(body, r.Definitions, r.Written); err != nil {
			return err
		}
		return t.update(n.hashed(), now, func(u *algo.Usage) error {
			u.Merge(&other, now)
			return nil
		})
	})
}

// update changes a key's usage other than by a call.
func (t *Table) update(key *Key, now algo.Time, change func(*algo.Usage) error) error {
	e := t.index.find(key)
	if e == nil {
		usage := &t.blank
		defer func() { t.blank = algo.Usage{} }()
		if err := change(usage); err != nil {
			return err
		}
		// A drained key is inserted too: the next change may extend its log.
		e = t.insert(key, usage, usage.Weigh(now))
	} else {
		before := e.usage.Bytes()
		err := change(&e.usage)
		if e.touched != t.age {
			t.touch(e)
		}
		if t.changed(e, before, e.usage.Weigh(now)); err != nil {
			return err
		}
	}
	if t.tracked {
		t.noteWhole(e)
	}
	return nil
}

// cut returns the first record of data, which is not empty, and the rest.
func cut(data []byte) (kind byte, text, body, rest []byte, err error) {
	text, n := protowire.ConsumeBytes(data[1:])
	if n < 0 || !valid(text) {
		return 0, nil, nil, nil, errRecord
	}
	body, m := protowire.ConsumeBytes(data[1+n:])
	if m < 0 {
		return 0, nil, nil, nil, errRecord
	}
	return data[0], text, body, data[1+n+m:], nil
}

func count(data []byte) (records int) {
	for ; len(data) > 0; records++ {
		_, _, _, data, _ = cut(data) // reading them finds any error
	}
	return records
}

// read applies the overrides in data, and passes on the usage records.
func (t *Table) read(data []byte, usage func(n name, body []byte) error) error {
	for len(data) > 0 {
		kind, text, body, rest, err := cut(data)
		switch {
		case err != nil:
		case kind == usageRecord:
			err = usage(view(text), body)
		case kind == overrideRecord:
			err = t.readOverride(view(text), body)
		default:
			err = errRecord
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func (t *Table) readOverride(n name, body []byte) error {
	var b overrideBody
	if err := binary.Read(bytes.NewReader(body), binary.LittleEndian, &b); err != nil {
		return errRecord
	}
	if old, known := t.overrides[n]; !known || old.set < b.Set {
		t.putOverride(n, Override{b.Allow, b.Until, b.Set, b.Keep})
	}
	return nil
}
