package resp

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/core/request"
)

// operation serves one operation on one key.
func operation(op algo.Op) handler {
	return func(s *session, args []string) (func() []byte, error) {
		if err := noChecks(s.draft.read(op, args)); err != nil {
			return nil, err
		}
		return s.begin(op, &s.draft.Request, appendResult)
	}
}

// begin starts an operation, whose result encode turns into the answer. Only a
// check that may wait gets a context: each operation has a deadline of its own, and
// waits faster without a second.
func (s *session) begin(op algo.Op, req *api.Request, encode func(b []byte, res *api.Result, detail bool) []byte) (later func() []byte, err error) {
	detail := req.Detail
	s.result = api.Result{} // a local one would escape to the heap
	pending, err := s.node.Begin(op, req, node.Stating, &s.result)
	if pending != nil {
		ctx := context.Background()
		if s.lingers = req.Wait > 0; s.lingers {
			ctx = s.attended
		}
		return func() []byte {
			return s.answerOf(func() ([]byte, error) {
				res, err := pending.Wait(ctx)
				return encode(make([]byte, 0, resultBytes), &res, detail), err
			})
		}, nil
	}
	if err == nil {
		s.answers = encode(s.answers, &s.result, detail)
	}
	return nil, err
}

type batch struct {
	atomic, reserve bool
	id              string
}

var batchOptions = []option[batch]{
	flag("ATOMIC", func(b *batch) *bool { return &b.atomic }),
	flag("RESERVE", func(b *batch) *bool { return &b.reserve }),
	value("ID", parseID, func(b *batch) *string { return &b.id }),
}

func (s *session) batch(args []string) (func() []byte, error) {
	var b batch
	args, err := readOptions(batchOptions, &b, args)
	if err != nil {
		return nil, err
	}
	checks, err := s.draft.readChecks(args)
	if err != nil {
		return nil, err
	}
	request.ShareID(checks, b.id)
	request.ShareReserve(checks, b.reserve)
	return s.spawn(len(checks), func() ([]byte, error) {
		results, err := s.node.Batch(context.Background(), request.Detailed(checks), b.atomic)
		if err != nil {
			return nil, err
		}
		return appendBatch(nil, checks, results), nil
	})
}

var assignmentOptions = []option[api.Assignment]{
	value("TIER", parseText, func(a *api.Assignment) *string { return &a.Tier }),
	value("LIMITS", parseNumbers, func(a *api.Assignment) *map[string]api.Numbers { return &a.Limits }),
}

// assign answers with the key's standing afterwards, so that it too gives a result.
func (s *session) assign(args []string) (func() []byte, error) {
	a := api.Assignment{Policy: args[0], Key: args[1]}
	if err := noChecks(readOptions(assignmentOptions, &a, args[2:])); err != nil {
		return nil, err
	}
	return s.spawn(1, func() ([]byte, error) {
		if err := s.node.Assign(context.Background(), []api.Assignment{a}, false); err != nil {
			return nil, err
		}
		res, err := s.node.Do(context.Background(), algo.Peek, &api.Request{Policy: a.Policy, Key: a.Key})
		return appendResult(nil, &res, false), err
	})
}
