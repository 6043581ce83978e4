package grpcapi

import (
	"context"
	"fmt"
	"time"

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

// A session is the server's end of one stream, over gRPC or a plain connection.
type session struct {
	*Server
	frames wire.Frames
	token  string
	outbox wire.Outbox

	// These belong to the goroutine that reads.
	inbox   wire.Inbox[weirv1.StreamCalls, *weirv1.StreamCalls]
	text    wire.Text
	refusal error // why the token no longer opens the API
	// patience is how long a batch may wait for room. It is zero after a wait has
	// failed and until one succeeds, so that a frame of batches waits only once.
	patience time.Duration
}

// Stream serves calls on another goroutine, since only the return of this one
// can interrupt a read.
func (l *limiter) Stream(st weirv1.Limiter_StreamServer) error {
	ended := make(chan error, 2)
	go func() { ended <- l.serve(wire.OverGRPC(st), token(st.Context()), func() { ended <- nil }) }()
	return <-ended
}

var drainingFrame = wire.Append(nil, &weirv1.StreamReplies{Draining: true})

// serve answers a stream's calls. In a shutdown it calls end after the last reply.
func (s *Server) serve(frames wire.Frames, token string, end func()) error {
	session := &session{Server: s, frames: frames, token: token, patience: roomTime}
	announce := func() { _ = frames.Send(drainingFrame) } // a broken stream fails its read too
	return stream.ServeUntil(stream.Drain{Begun: s.draining, Over: s.ending, Announce: announce, End: end}, session, session.handle)
}

// Recv implements stream.ServerWire.
func (s *session) Recv(each func(call)) error {
	frame, err := s.frames.Recv()
	if err != nil {
		return err
	}
	// Asking for each frame makes a token's removal bite on open streams.
	s.refusal = s.guard.API(s.token)
	return s.inbox.Each(frame, func(part *weirv1.StreamCalls) {
		for _, c := range part.Calls {
			each(c)
		}
	})
}

// Send implements stream.ServerWire.
func (s *session) Send(ids []uint64, replies []reply) error {
	part := weirv1.StreamRepliesFromVTPool()
	defer part.ReturnToVTPool()
	return s.outbox.Send(s.frames, len(ids), func(buf []byte, i int) []byte {
		part.ResetVT()
		m := wire.Extend(&part.Replies)
		m.Id = ids[i]
		replies[i].Put(m)
		return wire.Append(buf, part)
	})
}

// handle is a stream.Handler. It keeps nothing of c, which the next call
// overwrites. Operations get no context: each has a deadline of its own, and waits
// faster without a second.
func (s *session) handle(c call) (now reply, later func() reply) {
	defer s.rescue(func() { now, later = reply{Err: errPanic}, nil })
	switch {
	case s.refusal != nil:
		return reply{Err: s.refusal}, nil
	case c.Operation == weirv1.Operation_OPERATION_PING:
		return reply{}, nil
	case c.Operation == weirv1.Operation_OPERATION_ROUTING:
		routing, err := s.routing()
		return reply{Routing: routing, Err: err}, nil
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
		res, err := pending.Wait(context.Background())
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
		return wire.NewReply(s.node.Batch(context.Background(), reqs, atomic))
	})
}

func (s *session) override(c call) (reply, func() reply) {
	m := c.Requests[0]
	override := api.Override{Policy: string(m.Policy), Key: string(m.Key), Allow: c.Allow, Until: wire.Time(c.UntilUnixNs)}
	return s.spawn(1, func() reply { return reply{Err: s.node.Override(context.Background(), override)} })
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
