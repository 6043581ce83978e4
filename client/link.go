package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

const (
	// maxInFlight bounds the calls on one link. The excess gets the failure mode.
	maxInFlight = 32768
	// A link's watch ticks this many times in a timeout, and takes a node for
	// hung after hungTicks of silence.
	ticksPerTimeout = 16
	hungTicks       = 4
	// minConnectTime keeps a short timeout from cutting off every handshake.
	minConnectTime = time.Second
	// maxLoneBytes is a size that any socket with nothing to send takes at once.
	maxLoneBytes = 4 << 10
)

var (
	errDraining = errors.New("the node is shutting down")
	errHung     = errors.New("the node stopped answering")
)

// A link is one connection to a node, and the stream on it. It is never
// repaired: a new connection is what lets a load balancer choose another node.
type link struct {
	nodes  *nodes
	target target
	name   string          // of the node at the other end
	ctx    context.Context // ends with the link
	caller *stream.Caller[[]byte, wire.EncodedReply]

	heard atomic.Bool // a frame came since the last tick

	retiring sync.Once
	retired  chan struct{} // closed once the link takes no new calls

	// The transport sets these.
	frames  wire.Frames
	routing func(context.Context) (*weirv1.RoutingResponse, error)

	outbox  wire.Outbox
	replies wire.ReplyReader
}

// patience is how long an attempt to connect may take.
func (n *nodes) patience() time.Duration { return max(n.timeout/2, minConnectTime) }

// connect returns a link to a node that is ready, has accepted the token, and
// answers on its stream. The connection is a plain one if that gets through.
func (n *nodes) connect(t target, authorization string) (*link, error) {
	l, plainErr := n.connectBy(overPlain, t, authorization, n.patience())
	if !errors.Is(plainErr, errNoGreeting) {
		return l, plainErr
	}
	l, err := n.connectBy(overGRPC, t, authorization, n.patience())
	if err != nil || errors.Is(plainErr, plain.ErrOtherProtocol) {
		return l, err
	}
	// What kept silent or hung up may have been a node that was not yet serving.
	faster, err := n.connectBy(overPlain, t, authorization, minConnectTime/4)
	if err != nil {
		return l, nil
	}
	l.caller.Close()
	return faster, nil
}

func (n *nodes) connectBy(over transport, t target, authorization string, patience time.Duration) (*link, error) {
	ctx, cancel := context.WithCancel(n.ctx)
	l := &link{nodes: n, target: t, ctx: ctx, caller: stream.NewCaller[[]byte, wire.EncodedReply](maxInFlight), retired: make(chan struct{})}
	defer time.AfterFunc(patience, cancel).Stop()
	w, err := over(l, authorization)
	if err == nil {
		n.running.Go(func() { l.retire(l.caller.Run(w, cancel)) })
		err = l.verify(n.now() + patience)
	}
	if err != nil {
		if ctx.Err() != nil && !errors.Is(err, ErrUnauthenticated) && !errors.Is(err, errNoGreeting) {
			err = errors.New("no answer; check that this is a node's gRPC port, and that both sides agree on TLS")
		}
		cancel()
		return nil, err
	}
	n.running.Go(l.watch)
	return l, nil
}

func (l *link) closeAtEnd(conn io.Closer) {
	l.nodes.running.Go(func() {
		<-l.ctx.Done()
		conn.Close()
	})
}

// verify learns which node is at the other end, and that its stream answers.
func (l *link) verify(deadline time.Duration) error {
	routing, err := l.routing(l.ctx)
	if err != nil {
		return err
	}
	// A private address can mean another machine here than in the cluster.
	if l.name = routing.GetName(); l.target.name != "" && l.target.name != l.name {
		return fmt.Errorf("node %q answered in place of %q", l.name, l.target.name)
	}
	return l.ask(l.ctx, deadline, encodedPing, new(wire.Reply))
}

// ask makes one call.
func (l *link) ask(ctx context.Context, deadline time.Duration, part []byte, reply *wire.Reply) error {
	if len(part) > maxLoneBytes {
		call, err := l.begin(deadline, part)
		if err != nil {
			return err
		}
		return await(ctx, call, reply)
	}
	encoded, err := l.caller.Ask(ctx, part, int64(deadline))
	if err != nil {
		return err
	}
	return reply.Read(encoded)
}

// begin starts a call. Unless it fails, await must follow.
func (l *link) begin(deadline time.Duration, part []byte) (*stream.Call[wire.EncodedReply], error) {
	return l.caller.Go(part, int64(deadline))
}

func await(ctx context.Context, call *stream.Call[wire.EncodedReply], reply *wire.Reply) error {
	encoded, err := call.Wait(ctx)
	if err != nil {
		return err
	}
	return reply.Read(encoded)
}

// retire takes the link out of use. Its calls in flight still get their answers.
func (l *link) retire(why error) {
	l.retiring.Do(func() {
		l.nodes.remove(l, why)
		l.caller.Drain()
		close(l.retired)
	})
}

// watch times calls out, so that none needs a timer, and tells a hung node from
// a slow call by a ping, which a live node answers at once.
func (l *link) watch() {
	for beats, silent := stream.NewPacer(l.nodes.timeout/ticksPerTimeout), 0; beats.Wait(l.ctx.Done()); {
		now := l.nodes.now()
		l.caller.Expire(int64(now))
		if !beats.Tick() {
			continue
		}
		if l.heard.Swap(false) || silent == 0 && l.caller.InFlight() == 0 {
			silent = 0
			continue
		}
		if silent == 0 {
			if _, err := l.caller.Go(encodedPing, int64(now+l.nodes.timeout)); err != nil {
				continue // draining or full: its calls end by their deadlines
			}
		}
		if silent++; silent > hungTicks {
			l.retire(errHung)
			l.caller.Close()
			return
		}
	}
}

// Send implements stream.Wire.
func (l *link) Send(parts [][]byte) error {
	return l.outbox.Send(l.frames, len(parts), func(buf []byte, i int) []byte { return append(buf, parts[i]...) })
}

// Recv implements stream.Wire.
func (l *link) Recv(deliver func(uint64, wire.EncodedReply)) error {
	frame, err := l.frames.Recv()
	if err != nil || len(frame) == 0 {
		return err
	}
	l.heard.Store(true)
	draining, err := l.replies.Read(frame, deliver)
	if draining {
		l.retire(errDraining)
	}
	return err
}
