package account

import "encoding/binary"

// Assignments, grants and events are kept as strings, which a check reads without
// allocating. A name is its length in one byte and then its text, and a number is
// eight bytes in little-endian order. The disk holds these, so they never change.

func appendName(buf []byte, name string) []byte { return append(append(buf, byte(len(name))), name...) }

func appendNumbers(buf []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		buf = binary.LittleEndian.AppendUint64(buf, uint64(n))
	}
	return buf
}

// reader takes values off a string. What is missing reads as zero and sets failed.
type reader struct {
	rest   string
	failed bool
}

func (r *reader) take(n int) (text string) {
	if r.failed = r.failed || n > len(r.rest); !r.failed {
		text, r.rest = r.rest[:n], r.rest[n:]
	}
	return text
}

func (r *reader) name() string {
	if length := r.take(1); length != "" {
		return r.take(int(length[0]))
	}
	return ""
}

func (r *reader) number() int64 {
	var word [8]byte
	copy(word[:], r.take(len(word)))
	return int64(binary.LittleEndian.Uint64(word[:]))
}
