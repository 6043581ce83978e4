package grpcapi

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

var errOneRequest = fmt.Errorf("%w: requests must have exactly one entry; send several as OPERATION_BATCH", api.ErrInvalid)

type (
	call  = *weirv1.StreamCall
	reply = wire.Reply
)

// A session is the server's end of one stream.
type session struct {
	*Server
	stream grpc.ServerStream
	ctx    context.Context
	token  string

	// These belong to the goroutine that reads.
	inbox   wire.Inbox[weirv1.StreamCalls, *weirv1.StreamCalls]
	text    wire.Text
	refusal error // why the token no longer opens the API
	// patience is how long to wait for room: not at all, from a wait in vain until there is some.
	patience time.Duration

	sending sync.Mutex
	outbox  wire.Outbox

	accepting sync.Mutex // orders unanswered.Add before the Wait that follows closed
	closed    bool
	// unanswered counts the frame being read, and the calls whose replies are not yet sent.
	unanswered sync.WaitGroup
}

// Stream serves calls on another goroutine, since only the return of this one
// can interrupt a read.
func (l *limiter) Stream(st weirv1.Limiter_StreamServer) error {
	ctx := st.Context()
	// Each operation has a deadline of its own, and waits faster without a second.
	s := &session{Server: l.Server, stream: st, ctx: context.WithoutCancel(ctx), token: token(ctx), patience: roomTime}
	served := make(chan error, 1)
	go func() { served <- stream.Serve(s, s.handle) }()
	select {
	case err := <-served:
		return err
	case <-s.draining.Done():
	}
	s.announceDrain()
	select {
	case err := <-served:
		return err
	case <-s.ending.Done():
	}
	s.accepting.Lock()
	s.closed = true
	s.accepting.Unlock()
	s.unanswered.Wait()
	return nil
}

func (s *session) announceDrain() {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.SendMsg(&weirv1.StreamReplies{Draining: true}) // a broken stream fails its read too
}

// Recv implements stream.ServerWire.
func (s *session) Recv(each func(call)) error {
	if err := s.inbox.Recv(s.stream); err != nil {
		return err
	}
	if !s.accept() {
		return io.EOF
	}
	defer s.unanswered.Done()
	// Asking for each frame makes a token's removal bite on open streams.
	s.refusal = s.guard.API(s.token)
	return s.inbox.Each(func(part *weirv1.StreamCalls) {
		for _, c := range part.Calls {
			s.unanswered.Add(1)
			each(c)
		}
	})
}

func (s *session) accept() bool {
	s.accepting.Lock()
	defer s.accepting.Unlock()
	if !s.closed {
		s.unanswered.Add(1)
	}
	return !s.closed
}

// Send implements stream.ServerWire.
func (s *session) Send(ids []uint64, replies []reply) error {
	defer s.unanswered.Add(-len(ids))
	part := weirv1.StreamRepliesFromVTPool()
	defer part.ReturnToVTPool()
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.outbox.Send(s.stream, len(ids), func(buf []byte, i int) []byte {
		part.ResetVT()
		m := wire.Extend(&part.Replies)
		m.Id = ids[i]
		replies[i].Put(m)
		return wire.Append(buf, part)
	})
}

// handle is a stream.Handler. It keeps nothing of c, which the next call
// overwrites.
func (s *session) handle(c call) (now reply, later func() reply) {
	defer s.rescue(func() { now, later = reply{Err: errPanic}, nil })
	switch {
	case s.refusal != nil:
		return reply{Err: s.refusal}, nil
	case c.Operation == weirv1.Operation_OPERATION_PING:
		return reply{}, nil
	case c.Operation == weirv1.Operation_OPERATION_BATCH:
		return s.batch(c)
	case len(c.Requests) != 1:
		return reply{Err: errOneRequest}, nil
	}
	op, err := wire.Op(c.Operation)
	if err == nil && op.Traits().Admin {
		err = s.guard.Admin(s.token)
	}
	if err != nil {
		return reply{Err: err}, nil
	}
	if op == algo.Override {
		return s.override(c)
	}
	req, err := wire.StreamRequest(op, c.Requests[0], &s.text)
	if err != nil {
		return reply{Err: err}, nil
	}
	res, pending, err := s.node.Begin(op, &req)
	if pending == nil {
		return reply{Count: 1, Result: res, Err: err}, nil
	}
	return reply{}, func() (r reply) {
		defer s.rescue(func() { r = reply{Err: errPanic} })
		res, err := pending.Wait(s.ctx)
		return reply{Count: 1, Result: res, Err: err}
	}
}

func (s *session) batch(c call) (reply, func() reply) {
	reqs, err := wire.Batch(c.Requests, func(m *weirv1.StreamRequest) (api.Request, error) {
		return wire.StreamRequest(algo.Check, m, &s.text)
	})
	if err != nil {
		return reply{Err: err}, nil
	}
	atomic := c.Atomic
	return s.spawn(len(reqs), func() reply {
		return wire.NewReply(s.node.Batch(s.ctx, reqs, atomic))
	})
}

func (s *session) override(c call) (reply, func() reply) {
	m := c.Requests[0]
	override := api.Override{Policy: string(m.Policy), Key: string(m.Key), Allow: c.Allow, Until: wire.Time(c.UntilUnixNs)}
	return s.spawn(1, func() reply { return reply{Err: s.node.Override(s.ctx, override)} })
}

// spawn starts work that may block, and returns a function that waits for it.
func (s *session) spawn(checks int, work func() reply) (reply, func() reply) {
	release, err := s.running.reserve(checks, s.patience)
	if err != nil {
		s.patience = 0
		return reply{Err: err}, nil
	}
	s.patience = roomTime
	done := make(chan reply, 1)
	go func() {
		defer release()
		defer s.rescue(func() { done <- reply{Err: errPanic} })
		done <- work()
	}()
	return reply{}, func() reply { return <-done }
}
