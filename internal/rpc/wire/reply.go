package wire

import (
	"bytes"
	"fmt"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/api"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The fields of StreamReplies and StreamReply.
const (
	repliesReply    = 1<<3 | delimited
	repliesDraining = 2<<3 | varint
	replyID         = 1<<3 | varint
	replyResult     = 2<<3 | delimited
	replyCode       = 3<<3 | varint
	replyError      = 4<<3 | delimited
	replyRouting    = 5<<3 | delimited
	replyPage       = 6<<3 | delimited
)

// Draining returns the frame by which a node says that it is shutting down.
func Draining() []byte { return putBool(nil, repliesDraining, true) }

// Reply is the outcome of a call on the stream. One result, the usual case,
// needs no slice.
type Reply struct {
	// Count is the number of results. If it is 1, that is Result. More are written
	// from results, and read by ReadBatch.
	Count   int
	Result  api.Result
	results []api.Result
	encoded []byte
	Routing *weirv1.RoutingResponse
	Page    *weirv1.ExportPage
	Err     error
}

// NewReply returns a reply with err, or else with the results.
func NewReply(results []api.Result, err error) Reply {
	if len(results) == 1 {
		return Reply{Count: 1, Result: results[0], Err: err}
	}
	return Reply{Count: len(results), results: results, Err: err}
}

// Append appends the reply to call id as a frame of its own. Frames that are
// joined are one.
func (r *Reply) Append(b []byte, id uint64) []byte {
	b, start := begin(b, repliesReply)
	b = putInt(b, replyID, int64(id))
	switch {
	case r.Err != nil:
		code, text := Status(r.Err)
		b = putText(putInt(b, replyCode, int64(code)), replyError, text)
	case r.Routing != nil:
		b = putMessage(b, replyRouting, r.Routing)
	case r.Page != nil:
		b = putMessage(b, replyPage, r.Page)
	case r.Count == 1:
		b = putResult(b, &r.Result)
	default:
		for i := range r.results {
			b = putResult(b, &r.results[i])
		}
	}
	return end(b, start)
}

func putResult(b []byte, res *api.Result) []byte {
	b, start := begin(b, replyResult)
	return end(appendResult(b, res), start)
}

// ReplyReader reads a stream's replies. The zero value is ready.
type ReplyReader struct{ text textPool }

// Read visits the replies in a frame, and reports whether it says that the node
// is shutting down. A Reply shares no memory with the frame.
func (r *ReplyReader) Read(frame []byte, visit func(id uint64, reply Reply)) (draining bool, _ error) {
	f := fields{rest: frame}
	for f.next() {
		switch f.tag {
		case repliesDraining:
			draining = f.bool()
		case repliesReply:
			var reply Reply
			var id uint64
			if id, f.err = r.readReply(&reply, f.bytes); f.err == nil {
				visit(id, reply)
			}
		}
	}
	if f.err != nil {
		return draining, fmt.Errorf("a frame from the node cannot be read: %w", f.err)
	}
	return draining, nil
}

func (r *ReplyReader) readReply(reply *Reply, data []byte) (id uint64, _ error) {
	var code codes.Code
	var text, last []byte
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case replyID:
			id = f.number
		case replyResult:
			reply.Count, last = reply.Count+1, f.bytes
		case replyCode:
			code = codes.Code(f.number)
		case replyError:
			text = f.bytes
		case replyPage:
			reply.Page = new(weirv1.ExportPage)
			f.err = reply.Page.UnmarshalVT(f.bytes)
		case replyRouting:
			reply.Routing = new(weirv1.RoutingResponse)
			f.err = reply.Routing.UnmarshalVT(f.bytes)
		}
	}
	switch {
	case code != codes.OK:
		*reply = Reply{Err: Error(code, string(text))}
	case reply.Count == 1:
		reply.Err = readResult(&reply.Result, last, &r.text)
	case reply.Count > api.MaxBatch:
		return id, errMalformed
	case reply.Count > 1:
		reply.encoded = bytes.Clone(data)
	}
	return id, f.err
}

// ReadBatch puts the results of a batch, which has as many requests, in their places.
// Leaving that to the batch's caller spares a copy, and the stream's reader the work.
func (r *Reply) ReadBatch(call *Call, results []api.Result) error {
	if r.Count == 1 {
		results[call.Place(0)] = r.Result
		return nil
	}
	var text textPool
	for i, f := 0, (fields{rest: r.encoded}); f.next(); {
		if f.tag == replyResult {
			if err := readResult(&results[call.Place(i)], f.bytes, &text); err != nil {
				return err
			}
			i++
		}
	}
	return nil
}
