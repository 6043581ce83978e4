package client

import (
	"fmt"
	"sync"

	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// An encoder writes calls one after another into a chunk, so that many share an
// allocation. It takes a new chunk when there is no room for a usual call.
type encoder struct {
	message weirv1.StreamCalls
	chunk   []byte
}

const (
	chunkBytes     = 4096
	usualCallBytes = 256
)

var (
	encoders = sync.Pool{New: func() any { return new(encoder) }}
	// These are too small to be refused.
	encodedPing, _    = encode(ping)
	encodedRouting, _ = encode(func(m *weirv1.StreamCall) { m.Operation = weirv1.Operation_OPERATION_ROUTING })

	errTooLarge = fmt.Errorf("%w: it is larger than 4 MiB; send shorter keys and names", ErrInvalid)
)

func ping(m *weirv1.StreamCall) { m.Operation = weirv1.Operation_OPERATION_PING }

// encode returns the call that fill writes. That holds nothing of the caller's,
// who may be gone when it is sent. It refuses a call that would end the stream
// for everyone.
func encode(fill func(*weirv1.StreamCall)) ([]byte, error) {
	e := encoders.Get().(*encoder)
	e.message.ResetVT()
	fill(wire.Extend(&e.message.Calls))
	if cap(e.chunk) < usualCallBytes {
		e.chunk = make([]byte, 0, chunkBytes)
	}
	part := wire.Append(e.chunk, &e.message)
	if len(part) > wire.MaxMessageBytes {
		return nil, errTooLarge
	}
	if err := codec.CheckNested(part, &e.message); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	e.chunk = part[len(part):]
	encoders.Put(e)
	return part, nil
}
