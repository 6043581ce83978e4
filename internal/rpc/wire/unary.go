package wire

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/front/answer"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// The messages of unary calls have the encoding of those on the stream, and a
// test keeps it so. They are converted through it, which costs little beside a
// unary call, so that each field is copied in one place.

// Request reads the message of a unary call.
func Request(op algo.Op, m *weirv1.Request) (req api.Request, err error) {
	err = readRequest(&req, op, encode(m), nil)
	return req, err
}

// Checks reads those of a unary batch.
func Checks(m *weirv1.BatchRequest) ([]api.Request, error) {
	const batchCheck = 1<<3 | delimited
	checks, err := readBatch(nil, encode(m), batchCheck, len(m.Checks), nil)
	request.ShareID(checks, m.Id)
	request.ShareReserve(checks, m.Reserve)
	return checks, err
}

// Result returns the answer to a unary call. It lists the limits only with detail,
// but the message uses them either way.
func Result(res api.Result, detail bool) *weirv1.Result {
	m := &weirv1.Result{Message: answer.Message(&res)}
	if !detail {
		res.Limits = nil
	}
	_ = m.UnmarshalVT(appendResult(make([]byte, 0, 128), &res)) // it is well formed
	return m
}
