package wire

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/core/request"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The fields of StreamCalls and StreamCall.
const (
	callsCall     = 1<<3 | delimited
	callOperation = 1<<3 | varint
	callRequest   = 2<<3 | delimited
	callAtomic    = 3<<3 | varint
	callAllow     = 4<<3 | varint
	callUntil     = 5<<3 | varint
	callAssign    = 6<<3 | delimited
	callExport    = 7<<3 | delimited
	callCancels   = 15<<3 | varint
)

// The calls that are not one algo.Op.
const (
	Batch   = weirv1.Operation_OPERATION_BATCH
	Ping    = weirv1.Operation_OPERATION_PING
	Routing = weirv1.Operation_OPERATION_ROUTING
	Export  = weirv1.Operation_OPERATION_EXPORT
	Cancel  = weirv1.Operation_OPERATION_CANCEL
)

// operations gives each algo.Op its number on the stream, which is that of the
// constant with its name.
var operations = func() (numbers [algo.Ops]weirv1.Operation) {
	for op := range algo.Ops {
		numbers[op] = weirv1.Operation(weirv1.Operation_value["OPERATION_"+strings.ToUpper(op.Traits().Name)])
	}
	return numbers
}()

// Operation returns op as the stream carries it.
func Operation(op algo.Op) weirv1.Operation { return operations[op] }

var errOneRequest = fmt.Errorf("%w: requests must have exactly one entry; send several as OPERATION_BATCH", api.ErrInvalid)

// Call is a call on the stream.
type Call struct {
	Operation weirv1.Operation
	// Op is what it does to its requests: in a batch, a check.
	Op       algo.Op
	Requests []api.Request
	// Places, unless nil, picks the Requests that are sent.
	Places []int
	// Atomic is for a batch. Allow and Until are for an override.
	Atomic, Allow bool
	Until         time.Time
	// Assignments are for an assign, which has no requests. DryRun only checks them.
	Assignments []api.Assignment
	DryRun      bool
	// Export is the page that an Export asks for.
	Export *export.Request
	// Cancels is the number of the call whose wait a Cancel ends.
	Cancels uint64
	// Err is why a call that was read is refused. The stream goes on.
	Err error
}

// Len returns the number of requests that are sent.
func (c *Call) Len() int {
	if c.Places != nil {
		return len(c.Places)
	}
	return len(c.Requests)
}

// Place returns the index in Requests of the i-th that is sent.
func (c *Call) Place(i int) int {
	if c.Places != nil {
		return c.Places[i]
	}
	return i
}

// Waits reports whether the call is a check that may wait for its turn.
func (c *Call) Waits() bool {
	return c.Operation != Batch && len(c.Requests) == 1 && c.Requests[0].Wait > 0
}

// Append appends the call as a frame of its own. Frames that are joined are one.
func (c *Call) Append(b []byte) []byte {
	b, call := begin(b, callsCall)
	b = putInt(b, callOperation, int64(c.Operation))
	for i := range c.Len() {
		var start int
		b, start = begin(b, callRequest)
		b = end(appendRequest(b, c.Op, &c.Requests[c.Place(i)]), start)
	}
	b = putBool(b, callAtomic, c.Atomic)
	b = putBool(b, callAllow, c.Allow)
	b = putInt(b, callCancels, int64(c.Cancels))
	if c.Export != nil {
		b = putMessage(b, callExport, exportMessage(c.Export))
	}
	if c.Op == algo.Assign {
		b = putMessage(b, callAssign, assignMessage(c.Assignments, c.DryRun))
	}
	return end(putInt(b, callUntil, unixNano(c.Until)), call)
}

// maxIdleRequests bounds the room that a stream keeps between batches.
const maxIdleRequests = 128

// CallReader reads a stream's calls. The zero value is ready.
type CallReader struct {
	call   Call
	single [1]api.Request
	batch  []api.Request // room for the next
	text   textPool
}

// Read visits the calls in a frame. A Call is valid until the next, except that its
// text may be kept.
func (r *CallReader) Read(frame []byte, visit func(*Call)) error {
	f := fields{rest: frame}
	for f.next() {
		if f.tag == callsCall {
			if f.err = r.readCall(f.bytes); f.err == nil {
				visit(&r.call)
			}
		}
	}
	if f.err != nil {
		return status.Errorf(codes.InvalidArgument, "a frame on the stream cannot be read: %v", f.err)
	}
	return nil
}

// KeepBatch lets the visitor keep the Requests of the batch that it is visiting.
func (r *CallReader) KeepBatch() { r.batch = nil }

// readCall reads the requests last, since their operation may come after them.
func (r *CallReader) readCall(data []byte) error {
	c, f := &r.call, fields{rest: data}
	*c = Call{}
	var requests int
	var last, assign, page []byte
	for f.next() {
		switch f.tag {
		case callOperation:
			c.Operation = weirv1.Operation(f.number)
		case callRequest:
			requests, last = requests+1, f.bytes
		case callAtomic:
			c.Atomic = f.bool()
		case callAllow:
			c.Allow = f.bool()
		case callUntil:
			c.Until = Time(f.int())
		case callCancels:
			c.Cancels = f.number
		case callExport:
			page = append(page, f.bytes...)
		case callAssign:
			assign = append(assign, f.bytes...) // a message that is repeated is merged
		}
	}
	switch op := slices.Index(operations[:], c.Operation); {
	case c.Operation == Ping || c.Operation == Routing || c.Operation == Cancel:
	case c.Operation == Export:
		c.Export, c.Err = readExport(page)
	case c.Operation == Batch:
		if c.Requests, c.Err = readBatch(r.batch, data, callRequest, requests, &r.text); cap(c.Requests) <= maxIdleRequests {
			r.batch = c.Requests
		}
	case op < 0:
		c.Err = fmt.Errorf("%w: operation %d is not one that this node knows; set one, such as OPERATION_CHECK", api.ErrInvalid, c.Operation)
	case algo.Op(op) == algo.Assign:
		c.Op = algo.Assign
		c.Assignments, c.DryRun, c.Err = readAssign(assign)
	case requests != 1:
		c.Err = errOneRequest
	default:
		c.Op, c.Requests, r.single[0] = algo.Op(op), r.single[:], api.Request{}
		c.Err = readRequest(&r.single[0], c.Op, last, &r.text)
	}
	return f.err
}

// readBatch reads the checks that a message has under a tag, into room if they fit.
// Its errors name the check at fault.
func readBatch(room []api.Request, data []byte, check tag, count int, text *textPool) ([]api.Request, error) {
	if err := request.ValidateBatchSize(count); err != nil {
		return nil, err
	}
	reqs, f := slices.Grow(room[:0], count)[:count], fields{rest: data}
	clear(reqs)
	for i := 0; f.next(); {
		if f.tag == check {
			if err := readRequest(&reqs[i], algo.Check, f.bytes, text); err != nil {
				return nil, request.InBatch(i, err)
			}
			i++
		}
	}
	return reqs, nil
}
