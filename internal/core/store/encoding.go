package store

import (
	"encoding/binary"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// Replication, hand-over and the disk share one encoding: a run of records, each
// a kind, a length-prefixed name and a length-prefixed body. Numbers are varints.
//
//	usage       = 2 * count of marks + 1 if doubtful, stamp, (stamp, stamp, cost)..., algo's usage
//	other kinds = stamp, set, expires, value
//	stamp       = line, seq
//
// In version 1, usage is algo's alone, and an override is its value followed by
// set and expires, in eight little-endian bytes each.

var errRecord = errors.New("malformed record")

// maxRecordTextBytes leaves other kinds than usage room for more than a key in their names.
const maxRecordTextBytes = 2 * maxTextBytes

// Encoder writes the records of one frame, which share their definitions.
type Encoder struct {
	algo.Encoder
	text, body []byte
}

// finish appends the record whose body is in enc.body.
func (enc *Encoder) finish(buf []byte, k kind, text []byte) []byte {
	return protowire.AppendBytes(protowire.AppendBytes(append(buf, byte(k)), text), enc.body)
}

func (enc *Encoder) record(buf []byte, id recordID, r record) []byte {
	enc.body = binary.AppendUvarint(appendStamp(enc.body[:0], r.stamp), uint64(r.set))
	enc.body = append(binary.AppendUvarint(enc.body, uint64(r.expires)), r.value...)
	enc.text = id.name.appendText(enc.text[:0])
	return enc.finish(buf, id.kind, enc.text)
}

func appendStamp(buf []byte, s version.Stamp) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(buf, uint64(s.Line)), uint64(s.Seq))
}

func appendMark(buf []byte, m mark) []byte {
	return binary.AppendUvarint(appendStamp(appendStamp(buf, m.stamp), m.with), uint64(m.cost))
}

// appendHistory appends what comes before a key's usage.
func appendHistory(buf []byte, e *entry, m *marks) []byte {
	header := byte(2 * len(m.all()))
	if e.is(doubtful) {
		header++
	}
	buf = appendStamp(append(buf, header), e.stamp)
	for _, mark := range m.all() {
		buf = appendMark(buf, mark)
	}
	return buf
}

// Append encodes all that still counts, for a merge.
func (t *Table) Append(buf []byte, enc *Encoder, now algo.Time) []byte {
	t.index.each(func(e *entry) { buf = t.appendEntry(buf, e, enc, now) })
	return t.appendRecords(buf, enc)
}

// AppendAccounts is Append for what an export reads of one policy. With no name, it
// is the assignments of all.
func (t *Table) AppendAccounts(buf []byte, policy string, enc *Encoder, now algo.Time) []byte {
	t.index.each(func(e *entry) {
		if e.name().wholePolicy() == policy {
			buf = t.appendEntry(buf, e, enc, now)
		}
	})
	for _, k := range [...]kind{assignmentKind, grantKind, totalKind, evictionKind} {
		for n, r := range t.recordsOf(k) {
			if n.wholePolicy() == policy || k == evictionKind || k == assignmentKind && policy == "" {
				buf = enc.record(buf, recordID{k, n}, r)
			}
		}
	}
	return buf
}

func (t *Table) appendEntry(buf []byte, e *entry, enc *Encoder, now algo.Time) []byte {
	if t.closeWindows(e, now); e.usage.Weigh(now) == algo.Empty {
		return buf
	}
	m := t.allMarks(e)
	enc.body = enc.Append(appendHistory(enc.body[:0], e, &m), &e.usage, now)
	return enc.finish(buf, usageKind, e.text())
}

func (t *Table) appendRecords(buf []byte, enc *Encoder) []byte {
	for id, r := range t.allRecords() {
		buf = enc.record(buf, id, r)
	}
	return buf
}

// split returns the first record of data, which is not empty, and the rest.
func split(data []byte) (k kind, text, body, rest []byte, err error) {
	k, longest := kind(data[0]), maxRecordTextBytes
	if k == usageKind || k == usageKindV1 {
		longest = maxTextBytes
	}
	text, n := protowire.ConsumeBytes(data[1:])
	if n < 0 || len(text) == 0 || len(text) > longest || int(text[0]) >= len(text) {
		return 0, nil, nil, nil, errRecord
	}
	body, m := protowire.ConsumeBytes(data[1+n:])
	if m < 0 {
		return 0, nil, nil, nil, errRecord
	}
	return k, text, body, data[1+n+m:], nil
}

// reader takes numbers off a body. One that is missing or out of range reads as
// zero and sets failed.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) uint(most uint64) uint64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 || n > most {
		r.failed = true
		return 0
	}
	r.data = r.data[size:]
	return n
}

// cost reads one that may be negative.
func (r *reader) cost() int64 {
	return min(max(int64(r.uint(math.MaxUint64)), -algo.MaxAmount), algo.MaxAmount)
}

func appendText(buf []byte, text string) []byte { return protowire.AppendString(buf, text) }

func (r *reader) text() string {
	text, n := protowire.ConsumeString(r.data)
	if n < 0 {
		r.failed = true
		return ""
	}
	r.data = r.data[n:]
	return text
}

func (r *reader) stamp() version.Stamp {
	return version.Stamp{Line: uint32(r.uint(math.MaxUint32)), Seq: uint32(r.uint(math.MaxUint32))}
}

func (r *reader) mark() mark { return mark{r.stamp(), r.stamp(), int64(r.uint(algo.Everything))} }

// history reads what appendHistory wrote.
func (r *reader) history(m *marks) (stamp version.Stamp, doubtful bool) {
	header := r.uint(uint64(2*len(m) + 1))
	stamp = r.stamp()
	for i := range header / 2 {
		m[i] = r.mark()
	}
	return stamp, header%2 == 1
}

func decodeRecord(body []byte) (record, error) {
	r := reader{data: body}
	rec := record{stamp: r.stamp(), set: int64(r.uint(math.MaxUint64)), expires: int64(r.uint(math.MaxUint64))}
	if rec.value = string(r.data); r.failed {
		return record{}, errRecord
	}
	return rec, nil
}

func decodeOverrideV1(body []byte, stamp version.Stamp) (record, error) {
	if len(body) != overrideBytes+16 {
		return record{}, errRecord
	}
	set, expires := binary.LittleEndian.Uint64(body[overrideBytes:]), binary.LittleEndian.Uint64(body[overrideBytes+8:])
	return record{stamp, int64(set), int64(expires), string(body[:overrideBytes])}, nil
}
