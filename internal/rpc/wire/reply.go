package wire

import (
	"cmp"
	"fmt"
	"unsafe"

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
	encoded EncodedReply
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

// EncodedReply is a reply as it came. Leaving it to the caller to read spares the
// stream's one reader the work, and passes few bytes between cores.
type EncodedReply string

// ReplyReader cuts a stream's frames into replies. The zero value is ready.
type ReplyReader struct{ text textPool }

// Read visits the replies in a frame, and reports whether it says that the node
// is shutting down.
func (r *ReplyReader) Read(frame []byte, visit func(id uint64, reply EncodedReply)) (draining bool, _ error) {
	f := fields{rest: frame}
	for f.next() {
		switch f.tag {
		case repliesDraining:
			draining = f.bool()
		case repliesReply:
			var id uint64
			if id, f.err = readID(f.bytes); f.err == nil {
				visit(id, EncodedReply(r.text.String(f.bytes)))
			}
		}
	}
	if f.err != nil {
		return draining, fmt.Errorf("a frame from the node cannot be read: %w", f.err)
	}
	return draining, nil
}

func readID(reply []byte) (id uint64, _ error) {
	f := fields{rest: reply}
	for f.next() {
		if f.tag == replyID {
			id = f.number
		}
	}
	return id, f.err
}

// fields reads the reply in place. Its bytes must not be modified.
func (e EncodedReply) fields() fields {
	return fields{rest: unsafe.Slice(unsafe.StringData(string(e)), len(e))}
}

// Read overwrites the reply, and returns its Err.
func (r *Reply) Read(encoded EncodedReply) error {
	var code codes.Code
	var text, last []byte
	*r = Reply{}
	f := encoded.fields()
	for f.next() {
		switch f.tag {
		case replyResult:
			r.Count, last = r.Count+1, f.bytes
		case replyCode:
			code = codes.Code(f.number)
		case replyError:
			text = f.bytes
		case replyPage:
			r.Page = new(weirv1.ExportPage)
			f.err = r.Page.UnmarshalVT(f.bytes)
		case replyRouting:
			r.Routing = new(weirv1.RoutingResponse)
			f.err = r.Routing.UnmarshalVT(f.bytes)
		}
	}
	switch {
	case f.err != nil || r.Count > api.MaxBatch:
		*r = Reply{Err: unreadable(cmp.Or(f.err, errMalformed))}
	case code != codes.OK:
		*r = Reply{Err: Error(code, string(text))}
	case r.Count == 1:
		if err := readResult(&r.Result, last); err != nil {
			*r = Reply{Err: err}
		}
	case r.Count > 1:
		r.encoded = encoded
	}
	return r.Err
}

// ReadBatch puts the results of a batch, which has as many requests, in their places.
func (r *Reply) ReadBatch(call *Call, results []api.Result) error {
	if r.Count == 1 {
		results[call.Place(0)] = r.Result
		return nil
	}
	var names textPool // so that one result does not keep the whole reply alive
	for i, f := 0, r.encoded.fields(); f.next(); {
		if f.tag == replyResult {
			res := &results[call.Place(i)]
			if err := readResult(res, f.bytes); err != nil {
				return err
			}
			res.Name = names.String([]byte(res.Name))
			i++
		}
	}
	return nil
}
