package wire

import (
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// A tag is a field's number and wire type, as protobuf joins them: write one as
// number<<3 | varint, or number<<3 | delimited.
type tag uint64

const (
	varint    = tag(protowire.VarintType)
	delimited = tag(protowire.BytesType)
)

var errMalformed = errors.New("it is not protobuf")

// fields reads a message's fields in turn. Those with a tag that the reader does
// not know are to be skipped, as protobuf asks.
type fields struct {
	rest []byte
	err  error

	// The current field, whose value is in number or bytes by its wire type.
	tag    tag
	number uint64
	bytes  []byte
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	// Most fields have a tag of one byte, and then a number or a short length.
	if len(f.rest) > 1 && f.rest[0] < 0x80 && f.rest[0] >= 1<<3 {
		number, size := uint64(f.rest[1]), 1
		if number >= 0x80 {
			number, size = protowire.ConsumeVarint(f.rest[1:])
		}
		f.tag, f.number = tag(f.rest[0]), number
		if f.tag&7 == varint && size > 0 {
			f.rest = f.rest[1+size:]
			return true
		}
		if end := 2 + int(number); f.tag&7 == delimited && size == 1 && end <= len(f.rest) {
			f.bytes, f.rest = f.rest[2:end], f.rest[end:]
			return true
		}
	}
	number, kind, size := protowire.ConsumeTag(f.rest)
	if size > 0 {
		f.tag, f.rest = tag(protowire.EncodeTag(number, kind)), f.rest[size:]
		switch kind {
		case protowire.VarintType:
			f.number, size = protowire.ConsumeVarint(f.rest)
		case protowire.BytesType:
			f.bytes, size = protowire.ConsumeBytes(f.rest)
		default:
			size = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if size < 0 {
		f.err = errMalformed
		return false
	}
	f.rest = f.rest[size:]
	return true
}

func (f *fields) int() int64 { return int64(f.number) }
func (f *fields) bool() bool { return f.number != 0 }

// These append a field, unless it has its zero value.

func putInt(b []byte, t tag, value int64) []byte {
	if value == 0 {
		return b
	}
	return putOptional(b, t, value)
}

func putBool(b []byte, t tag, value bool) []byte {
	if !value {
		return b
	}
	return putOptional(b, t, 1)
}

func putText(b []byte, t tag, value string) []byte {
	if value == "" {
		return b
	}
	return append(putOptional(b, t, int64(len(value))), value...)
}

// putOptional appends a number even if it is zero.
func putOptional(b []byte, t tag, value int64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(t)), uint64(value))
}

// begin starts a nested message. Append its fields, and pass start to end.
func begin(b []byte, t tag) (_ []byte, start int) {
	b = putOptional(b, t, 0)
	return b, len(b)
}

// end writes a nested message's length, for which begin left one byte.
func end(b []byte, start int) []byte {
	length := len(b) - start
	if length < 0x80 {
		b[start-1] = byte(length)
		return b
	}
	var room [binary.MaxVarintLen64]byte
	return slices.Replace(b, start-1, start, binary.AppendUvarint(room[:0], uint64(length))...)
}

// message is a generated one. The rare parts of a call or reply go through these.
type message interface {
	MarshalVT() ([]byte, error)
}

func encode(m message) []byte {
	data, _ := m.MarshalVT() // only a required field could make it fail
	return data
}

func putMessage(b []byte, t tag, m message) []byte {
	return protowire.AppendBytes(binary.AppendUvarint(b, uint64(t)), encode(m))
}
