package resp

import (
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
)

var errNeedsAdmin = wordedError{"NOPERM", "this command needs the admin token; start the node with --admin-token, and give that to the client as the password"}

// operation serves one operation on one key.
func operation(op algo.Op) handler {
	return func(s *session, args []string) (func() []byte, error) {
		if op.Traits().Admin && s.guard.Admin(s.token) != nil {
			return nil, errNeedsAdmin
		}
		rest, err := s.draft.read(op, args)
		if err != nil {
			return nil, err
		}
		if len(rest) > 0 {
			return nil, request.Invalid(checkWord, "applies only to WEIR.BATCH; remove it")
		}
		return s.begin(op, &s.draft.Request, appendResult)
	}
}

// begin starts an operation, whose result encode turns into the answer. It gets no
// context: it has a deadline of its own, and waits faster without a second.
func (s *session) begin(op algo.Op, req *api.Request, encode func([]byte, *api.Result) []byte) (later func() []byte, err error) {
	res, pending, err := s.node.Begin(op, req)
	if pending != nil {
		return func() []byte {
			return s.answerOf(func() ([]byte, error) {
				res, err := pending.Wait(context.Background())
				return encode(make([]byte, 0, resultBytes), &res), err
			})
		}, nil
	}
	if err == nil {
		s.result = res // so that res stays off the heap
		s.answers = encode(s.answers, &s.result)
	}
	return nil, err
}

type batch struct{ atomic bool }

var batchOptions = []option[batch]{
	flag("ATOMIC", func(b *batch) *bool { return &b.atomic }),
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
	return s.spawn(len(checks), func() ([]byte, error) {
		results, err := s.node.Batch(context.Background(), checks, b.atomic)
		if err != nil {
			return nil, err
		}
		return appendBatch(nil, results), nil
	})
}
