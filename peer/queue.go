package peer

import (
	"context"
	"sync"

	"github.com/weir/weir/algo"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// MaxWaiting bounds the checks that wait through one node. Each is a call of its
// own, so it holds up nothing on the shared stream, and ends when it is cancelled.
const MaxWaiting = 1 << 14

// Queue is Handler.Queue at the member. It fails if the member falls silent.
func (l *Link) Queue(ctx context.Context, op *Op) Answer {
	s := l.open.Load()
	if s == nil || ctx.Err() != nil {
		return Answer{Status: Moved}
	}
	select {
	case s.waiting <- struct{}{}:
		defer func() { <-s.waiting }()
	default:
		return Answer{Status: Unreachable}
	}
	ctx, done := s.call(ctx)
	defer done()
	if m, err := s.client.Queue(ctx, new(opsEncoder).encode([]Op{*op})); err == nil {
		if answer := decodeAnswer(m); answer.Fits(op) {
			return answer
		}
	}
	return Answer{Status: Unknown}
}

func (s *server) Queue(ctx context.Context, ops *pb.Ops) (*pb.Answer, error) {
	if !s.meant(ctx) {
		return nil, errReplaced
	}
	var (
		op    Op
		terms receivedTerms
	)
	answer, m := Answer{Status: Unsupported}, new(pb.Answer)
	terms.add(ops, s.Definitions)
	if len(ops.Ops) == 1 && decodeOp(&op, ops.Ops[0], limitsOf(ops, s.Definitions), terms) && op.Place != 0 && (op.Call.Op == algo.Check || op.Call.Op == algo.Peek) {
		ctx, cancel := context.WithCancel(ctx)
		defer s.waiters.add(header(ctx, fromHeader), &cancel)()
		answer = s.Handler.Queue(ctx, op)
	}
	encodeAnswer(m, 0, &answer)
	return m, nil
}

// waiters has the calls to Queue, by the member that they came from. One that has
// lost its power closes no connection, and its callers must not be charged. So they
// are dismissed when its heartbeats stop. If it was only slow, they come back.
type waiters struct {
	mu   sync.Mutex
	from map[*context.CancelFunc]uint64
}

func (w *waiters) add(from uint64, cancel *context.CancelFunc) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.from == nil {
		w.from = make(map[*context.CancelFunc]uint64)
	}
	w.from[cancel] = from
	return func() {
		(*cancel)()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.from, cancel)
	}
}

func (w *waiters) dismiss(member uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for cancel, from := range w.from {
		if from == member {
			(*cancel)()
		}
	}
}
