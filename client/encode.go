package client

import (
	"fmt"
	"sync"

	"github.com/weir/weir/internal/rpc/wire"
)

// Calls are written one after another into a chunk, so that many share an
// allocation. A new chunk is taken when there is no room for a call of the usual size.
const (
	chunkBytes        = 4096
	usualRequestBytes = 64
)

var (
	chunks = sync.Pool{New: func() any { return new([]byte) }}

	encodedPing    = (&wire.Call{Operation: wire.Ping}).Append(nil)
	encodedRouting = (&wire.Call{Operation: wire.Routing}).Append(nil)

	errTooLarge = fmt.Errorf("%w: it is larger than 4 MiB; send shorter keys and names", ErrInvalid)
)

// encode returns a call's bytes. They hold nothing of the caller's, who may be
// gone when they are sent. It refuses a call that would end the stream for everyone.
func encode(call *wire.Call) ([]byte, error) {
	chunk := chunks.Get().(*[]byte)
	if usual := (1 + call.Len()) * usualRequestBytes; cap(*chunk) < usual {
		*chunk = make([]byte, 0, max(chunkBytes, usual))
	}
	part := call.Append(*chunk)
	if len(part) > wire.MaxMessageBytes {
		return nil, errTooLarge
	}
	*chunk = part[len(part):]
	chunks.Put(chunk)
	return part, nil
}
