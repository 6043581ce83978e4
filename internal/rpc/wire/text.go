package wire

import "strings"

// textChunkBytes is what a string from a textPool can keep alive.
const textChunkBytes = 1024

// textPool makes strings of bytes, with one allocation for many of them. The zero
// value is ready. A string keeps its neighbours alive: clone one to store it.
type textPool struct{ chunk strings.Builder }

// String returns a copy of b. A nil pool allocates for each.
func (t *textPool) String(b []byte) string {
	if len(b) == 0 || len(b) > textChunkBytes || t == nil {
		return string(b)
	}
	if len(b) > t.chunk.Cap()-t.chunk.Len() {
		t.chunk.Reset()
		t.chunk.Grow(textChunkBytes)
	}
	start := t.chunk.Len()
	t.chunk.Write(b)
	return t.chunk.String()[start:]
}
