package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/rpc/socket"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// maxReplyBytes bounds a frame from a node. A batch's results, with detail, are
// larger than its checks.
const maxReplyBytes = 4 * wire.MaxMessageBytes

// errNoGreeting means that something took the connection, but was not seen to be
// a node that takes plain ones.
var errNoGreeting = errors.New("no plain connection")

// A transport connects a link, gives it its frames and its way to ask for
// routing, and returns its wire. The connection ends with the link's context.
type transport func(l *link, authorization string) (linkWire, error)

type linkWire = stream.Wire[[]byte, wire.EncodedReply]

// overPlain is the transport to a node itself, or through a TCP load balancer.
func overPlain(l *link, authorization string) (linkWire, error) {
	conn, err := socket.Dial(l.ctx, l.target.addr)
	if err != nil {
		return nil, err
	}
	l.closeAtEnd(conn) // not through TLS, whose goodbye could block
	if l.nodes.tls != nil {
		config := l.nodes.tls.Clone()
		config.ServerName, _, _ = net.SplitHostPort(l.target.authority) // settle joined them
		config.NextProtos = []string{"h2"}                              // the port is gRPC's, which insists on it
		conn = tls.Client(conn, config)
	}
	frames, err := plain.Open(conn, authorization, maxReplyBytes)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoGreeting, err)
	}
	l.frames, l.routing = frames, l.askRouting
	var refusal error
	if err := l.Recv(func(_ uint64, welcome wire.EncodedReply) { refusal = new(wire.Reply).Read(welcome) }); err != nil {
		return nil, err
	}
	return struct {
		linkWire
		stream.Interrupter
	}{l, frames}, refusal
}

func (l *link) askRouting(ctx context.Context) (*weirv1.RoutingResponse, error) {
	var reply wire.Reply
	err := l.ask(ctx, l.nodes.now()+l.nodes.patience(), encodedRouting, &reply)
	return reply.Routing, err
}

// overGRPC is the transport through a proxy that speaks only gRPC.
func overGRPC(l *link, authorization string) (linkWire, error) {
	security := insecure.NewCredentials()
	if l.nodes.tls != nil {
		security = credentials.NewTLS(l.nodes.tls)
	}
	conn, err := grpc.NewClient("passthrough:///"+l.target.addr,
		grpc.WithTransportCredentials(security),
		grpc.WithAuthority(l.target.authority),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(wire.WindowBytes),
		grpc.WithStaticConnWindowSize(wire.WindowBytes),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec.Proto), grpc.MaxCallRecvMsgSize(maxReplyBytes)),
	)
	if err != nil {
		return nil, err
	}
	l.closeAtEnd(conn)
	authorized := func(ctx context.Context) context.Context {
		if authorization == "" {
			return ctx
		}
		return metadata.AppendToOutgoingContext(ctx, "authorization", authorization)
	}
	rpc := weirv1.NewLimiterClient(conn)
	// A call of its own shows a refused token as such, where the stream would only break.
	l.routing = func(ctx context.Context) (*weirv1.RoutingResponse, error) {
		routing, err := rpc.Routing(authorized(ctx), &weirv1.RoutingRequest{})
		return routing, explain(err)
	}
	calls, err := rpc.Stream(authorized(l.ctx))
	l.frames = wire.OverGRPC(calls)
	return l, explain(err)
}

// explain keeps the kind of a refused token, and of any other error the text alone.
func explain(err error) error {
	switch s := status.Convert(err); s.Code() {
	case codes.OK:
		return nil
	case codes.Unauthenticated:
		return wire.Error(s.Code(), s.Message())
	default:
		return errors.New(s.Message())
	}
}
