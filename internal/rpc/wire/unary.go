package wire

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The messages of unary calls have the encoding of those on the stream, and a
// test keeps it so. They are converted through it, which costs little beside a
// unary call, so that each field is copied in one place.

// Request reads the message of a unary call.
func Request(op algo.Op, m *weirv1.Request) (api.Request, error) {
	twin := weirv1.StreamRequestFromVTPool()
	defer twin.ReturnToVTPool()
	recode(m, twin)
	return StreamRequest(op, twin, nil)
}

// Result returns the answer to a unary call.
func Result(res *api.Result) *weirv1.Result {
	twin := weirv1.StreamResultFromVTPool()
	defer twin.ReturnToVTPool()
	putStreamResult(twin, res)
	m := &weirv1.Result{Message: answer.Message(res)}
	recode(twin, m)
	return m
}

func recode(from, to message) {
	_ = to.UnmarshalVT(Append(nil, from)) // what one twin writes, the other can read
}
