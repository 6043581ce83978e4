package grpcapi

import (
	"cmp"
	"context"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

type reply = wire.Reply

// A session is the server's end of one stream, over gRPC or a plain connection.
type session struct {
	*Server
	frames wire.Frames
	token  string
	outbox wire.Outbox
	waits  waits

	// These belong to the goroutine that reads.
	calls   wire.CallReader
	handled uint64 // calls so far
	refusal error  // why the token no longer opens the API
	running connlimit.Running
}

// Stream serves calls on another goroutine, since only the return of this one
// can interrupt a read.
func (l *limiter) Stream(st weirv1.Limiter_StreamServer) error {
	ended := make(chan error, 2)
	go func() { ended <- l.serve(wire.OverGRPC(st), token(st.Context()), func() { ended <- nil }) }()
	return <-ended
}

// serve answers a stream's calls. In a shutdown it calls end after the last reply.
func (s *Server) serve(frames wire.Frames, token string, end func()) error {
	session := &session{Server: s, frames: frames, token: token, running: s.running}
	announce := func() { _ = frames.Send(wire.Draining()) } // a broken stream fails its read too
	return stream.ServeUntil(stream.Drain{Begun: s.draining, Over: s.ending, Announce: announce, End: end}, session, session.handle)
}

// Recv implements stream.ServerWire.
func (s *session) Recv(each func(*wire.Call)) error {
	frame, err := s.frames.Recv()
	if err != nil {
		return err
	}
	// Asking for each frame makes a token's removal bite on open streams.
	s.refusal = s.guard.API(s.token)
	return s.calls.Read(frame, each)
}

// Send implements stream.ServerWire.
func (s *session) Send(ids []uint64, replies []reply) error {
	return s.outbox.Send(s.frames, len(ids), func(buf []byte, i int) []byte { return replies[i].Append(buf, ids[i]) })
}

// handle is a stream.Handler. It keeps nothing of c, which the next call
// overwrites. Only a check that may wait gets a context: each operation has a
// deadline of its own, and waits faster without a second.
func (s *session) handle(c *wire.Call, now *reply) (later func() reply) {
	defer s.rescue(func() { *now, later = reply{Err: errPanic}, nil })
	s.handled++
	refusal := s.refusal
	if refusal == nil && (c.Op.Traits().Admin || c.Operation == wire.Export) {
		refusal = s.guard.Admin(s.token)
	}
	switch {
	case c.Operation == wire.Cancel: // under a token that has been withdrawn too
		s.waits.cancel(c.Cancels)
	case refusal != nil || c.Err != nil:
		now.Err = cmp.Or(refusal, c.Err)
	case c.Operation == wire.Ping:
	case c.Operation == wire.Routing:
		now.Routing, now.Err = s.routing()
	case c.Operation == wire.Batch:
		*now, later = s.batch(c.Requests, c.Atomic)
	case c.Operation == wire.Export:
		later, now.Err = s.export(c.Export)
	case c.Op == algo.Assign:
		later, now.Err = s.assign(c.Assignments, c.DryRun)
	case c.Op == algo.Override:
		later, now.Err = s.override(api.Override{Policy: c.Requests[0].Policy, Key: c.Requests[0].Key, Allow: c.Allow, Until: c.Until})
	default:
		later = s.begin(c, now)
	}
	return later
}

// begin starts an operation on one key.
func (s *session) begin(c *wire.Call, now *reply) (later func() reply) {
	pending, err := s.node.Begin(c.Op, &c.Requests[0], node.Usual, &now.Result)
	if pending == nil {
		now.Count, now.Err = 1, err
		return nil
	}
	if !c.Waits() {
		return func() reply { return s.await(context.Background(), pending) }
	}
	call := s.handled - 1
	ctx := s.waits.add(call)
	return func() reply {
		defer s.waits.cancel(call)
		return s.await(ctx, pending)
	}
}

func (s *session) await(ctx context.Context, pending *node.Pending) (r reply) {
	defer s.rescue(func() { r = reply{Err: errPanic} })
	res, err := pending.Wait(ctx)
	return reply{Count: 1, Result: res, Err: err}
}

// Lingers implements stream.Lingerer.
func (s *session) Lingers(c *wire.Call) bool { return c.Waits() }

// Abandon implements stream.Lingerer.
func (s *session) Abandon() { s.waits.cancelAll() }

// batch needs no goroutine if this node holds all the keys, as it does when the
// client has divided its batch among the holders.
func (s *session) batch(reqs []api.Request, atomic bool) (reply, func() reply) {
	release, err := s.running.Reserve(len(reqs))
	if err != nil {
		return reply{Err: err}, nil
	}
	var pending *node.PendingBatch
	defer func() {
		if pending == nil {
			release()
		}
	}()
	results, pending, err := s.node.BeginBatch(reqs, atomic)
	if pending == nil {
		return wire.NewReply(results, err), nil
	}
	s.calls.KeepBatch()
	return reply{}, s.background(release, func() reply { return wire.NewReply(pending.Wait(context.Background())) })
}

func (s *session) override(o api.Override) (later func() reply, _ error) {
	return s.spawn(1, func() reply { return reply{Err: s.node.Override(context.Background(), o)} })
}

func (s *session) assign(list []api.Assignment, dryRun bool) (later func() reply, _ error) {
	return s.spawn(max(len(list), 1), func() reply { return reply{Err: s.node.Assign(context.Background(), list, dryRun)} })
}

// export takes the room of a full batch, since a page is about as large.
func (s *session) export(req *export.Request) (later func() reply, _ error) {
	return s.spawn(api.MaxBatch, func() (r reply) {
		r.Page, r.Err = s.page(context.Background(), req)
		return r
	})
}

// spawn starts work that may block, and returns a function that waits for it.
func (s *session) spawn(checks int, work func() reply) (later func() reply, _ error) {
	release, err := s.running.Reserve(checks)
	if err != nil {
		return nil, err
	}
	return s.background(release, work), nil
}

func (s *session) background(release func(), work func() reply) (later func() reply) {
	done := make(chan reply, 1)
	go func() {
		defer release()
		defer s.rescue(func() { done <- reply{Err: errPanic} })
		done <- work()
	}()
	return func() reply { return <-done }
}
