package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/rpc/codec"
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
	name   string // of the node at the other end
	rpc    weirv1.LimiterClient
	ctx    context.Context // has the token, and ends with the link
	caller *stream.Caller[[]byte, wire.Reply]

	asking atomic.Int32 // calls that wait for an answer
	heard  atomic.Bool  // a frame came since the last tick

	retiring sync.Once
	retired  chan struct{} // closed once the link takes no new calls

	stream grpc.ClientStream
	outbox wire.Outbox
	inbox  wire.Inbox[weirv1.StreamReplies, *weirv1.StreamReplies]
	text   wire.Text
}

// connect returns a link to a node that is ready, has accepted the token, and
// answers on its stream.
func (n *nodes) connect(t target, authorization string) (*link, error) {
	conn, err := grpc.NewClient("passthrough:///"+t.addr, n.dialOptions(t)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(n.ctx)
	if authorization != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", authorization)
	}
	n.running.Go(func() {
		<-ctx.Done()
		conn.Close()
	})
	l := &link{
		nodes: n, target: t, rpc: weirv1.NewLimiterClient(conn), ctx: ctx,
		caller: stream.NewCaller[[]byte, wire.Reply](maxInFlight), retired: make(chan struct{}),
	}
	patience := max(n.timeout/2, minConnectTime)
	defer time.AfterFunc(patience, cancel).Stop()
	if err := l.open(cancel, n.now()+patience); err != nil {
		if ctx.Err() != nil && !errors.Is(err, ErrUnauthenticated) {
			err = errors.New("no answer; check that this is a node's gRPC port, and that both sides agree on TLS")
		}
		cancel()
		return nil, err
	}
	return l, nil
}

func (n *nodes) dialOptions(t target) []grpc.DialOption {
	transport := insecure.NewCredentials()
	if n.tls != nil {
		transport = credentials.NewTLS(n.tls)
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithAuthority(t.authority),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(wire.WindowBytes),
		grpc.WithStaticConnWindowSize(wire.WindowBytes),
		// A batch's results, with detail, are larger than its checks.
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec.Proto), grpc.MaxCallRecvMsgSize(4*wire.MaxMessageBytes)),
	}
}

func (l *link) open(cancel func(), deadline time.Duration) error {
	routing, err := l.rpc.Routing(l.ctx, &weirv1.RoutingRequest{})
	if s := status.Convert(err); s.Code() == codes.Unauthenticated {
		return wire.Error(s.Code(), s.Message())
	} else if err != nil {
		return errors.New(s.Message())
	}
	// A private address can mean another machine here than in the cluster.
	if l.name = routing.Name; l.target.name != "" && l.target.name != l.name {
		return fmt.Errorf("node %q answered in place of %q", l.name, l.target.name)
	}
	if l.stream, err = l.rpc.Stream(l.ctx); err != nil {
		return err
	}
	l.nodes.running.Go(func() { l.retire(l.caller.Run(l, cancel)) })
	if err = l.ask(l.ctx, deadline, encodedPing, new(wire.Reply)); err == nil {
		l.nodes.running.Go(l.watch)
	}
	return err
}

// ask makes one call.
func (l *link) ask(ctx context.Context, deadline time.Duration, part []byte, reply *wire.Reply) error {
	call, err := l.caller.Go(part, int64(deadline))
	if err != nil {
		return err
	}
	l.asking.Add(1)
	*reply, err = call.Wait(ctx)
	l.asking.Add(-1)
	return cmp.Or(err, reply.Err)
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
		if l.heard.Swap(false) || silent == 0 && l.asking.Load() == 0 {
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
	return l.outbox.Send(l.stream, len(parts), func(buf []byte, i int) []byte { return append(buf, parts[i]...) })
}

// Recv implements stream.Wire.
func (l *link) Recv(deliver func(uint64, wire.Reply)) error {
	if err := l.inbox.Recv(l.stream); err != nil {
		return err
	}
	l.heard.Store(true)
	return l.inbox.Each(func(part *weirv1.StreamReplies) {
		if part.Draining {
			l.retire(errDraining)
		}
		for _, m := range part.Replies {
			deliver(m.Id, wire.ReadReply(m, &l.text))
		}
	})
}
