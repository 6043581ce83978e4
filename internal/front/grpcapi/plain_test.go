package grpcapi

import (
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/rpc/wire"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// clientStream is a client's end of a stream of either kind.
type clientStream interface {
	Send(*weirv1.StreamCalls) error
	Recv() (*weirv1.StreamReplies, error)
}

// An opener opens a stream on a connection of its own, whose buffers are small.
type opener func(t *testing.T, f *fixture, token string) clientStream

func overBoth(t *testing.T, test func(*testing.T, opener)) {
	t.Run("gRPC", func(t *testing.T) {
		test(t, func(t *testing.T, f *fixture, token string) clientStream {
			conn := dial(t, f.addr, grpc.WithStaticStreamWindowSize(64<<10))
			return must(weirv1.NewLimiterClient(conn).Stream(withToken(t.Context(), token)))
		})
	})
	t.Run("plain", func(t *testing.T) {
		test(t, func(t *testing.T, f *fixture, token string) clientStream {
			stream, welcome := openPlain(t, f, token)
			expectCodes(t, welcome, codes.OK)
			return stream
		})
	})
}

type plainStream struct{ conn *plain.Conn }

func openPlain(t *testing.T, f *fixture, token string) (_ plainStream, welcome []*weirv1.StreamReply) {
	conn := must(net.Dial("tcp", f.addr)).(*net.TCPConn)
	t.Cleanup(func() { conn.Close() })
	must(0, errors.Join(conn.SetReadBuffer(256<<10), conn.SetWriteBuffer(256<<10)))
	stream := plainStream{must(plain.Open(conn, "Bearer "+token, wire.MaxMessageBytes))}
	return stream, must(stream.Recv()).Replies
}

func (p plainStream) Send(m *weirv1.StreamCalls) error { return p.conn.Send(must(m.MarshalVT())) }

func (p plainStream) Recv() (*weirv1.StreamReplies, error) {
	frame, err := p.conn.Recv()
	if err != nil {
		return nil, err
	}
	m := new(weirv1.StreamReplies)
	return m, m.UnmarshalVT(frame)
}

func TestAPlainConnectionWithoutTheTokenIsClosed(t *testing.T) {
	stream, welcome := openPlain(t, start(t, access.Config{APIToken: "api"}), "wrong")
	expectCodes(t, welcome, codes.Unauthenticated)
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAFrameThatIsTooLargeEndsItsStream(t *testing.T) {
	overBoth(t, func(t *testing.T, openStream opener) {
		stream := openStream(t, start(t, open), "")
		_ = stream.Send(&weirv1.StreamCalls{Calls: []call{one(opCheck, "five", strings.Repeat("k", wire.MaxMessageBytes))}}) // it may be cut off
		if frame, err := stream.Recv(); err == nil {
			t.Errorf("got %.200v", frame)
		}
	})
}

func TestAPlainConnectionWithTheLargestBacklogIsClosed(t *testing.T) {
	f := start(t, open, func(s *Server) { s.backlog = connlimit.NewBacklog(150 << 10) })
	bystander, _ := openPlain(t, f, "")
	deaf, _ := openPlain(t, f, "")
	// These few bytes have an answer that is over the bound.
	batch := one(opBatch, "wide", "k")
	batch.Requests[0].Detail = true
	batch.Requests = slices.Repeat(batch.Requests, 1000)
	for deadline := time.Now().Add(time.Minute); deaf.Send(&weirv1.StreamCalls{Calls: []call{batch, batch, batch}}) == nil; {
		if time.Now().After(deadline) {
			t.Fatal("the connection stayed open")
		}
	}
	expectCodes(t, exchange(t, bystander, one(opCheck, "five", "k")), codes.OK)
}
