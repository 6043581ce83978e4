package grpcapi

import (
	"cmp"
	"context"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/rpc/wire"
)

// sorter takes plain connections away from gRPC. It is gRPC's credentials, since
// those see a connection after TLS, and within the time allowed for a handshake.
type sorter struct {
	credentials.TransportCredentials
	server *Server
}

func (s sorter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := s.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if other, err := plain.Sniff(secured); other != nil || err != nil {
		return other, info, err
	}
	if err := s.server.acceptPlain(raw.(*conn), secured); err != nil {
		return nil, nil, err
	}
	return nil, nil, credentials.ErrConnDispatched
}

// acceptPlain checks the API token before it reads any call, as admit does, and
// answers with a StreamReply that has the refusal, if any.
func (s *Server) acceptPlain(raw *conn, secured net.Conn) error {
	c, authorization, err := plain.Accept(secured, wire.MaxMessageBytes)
	if err != nil {
		return err
	}
	token := access.Bearer(authorization)
	refusal := s.guard.API(token)
	if err := c.Send((&reply{Err: refusal}).Append(nil, 0)); err != nil || refusal != nil {
		return cmp.Or(err, refusal)
	}
	s.plainConns.Go(func() {
		// Closing the raw connection skips TLS's goodbye, which could block.
		defer raw.Close()
		defer context.AfterFunc(s.stopped, func() { raw.Close() })()
		defer raw.Opened()()
		// A client has no use for the error: its calls in flight are in doubt either way.
		_ = s.serve(countedFrames{c, raw}, token, func() { _ = c.End() })
	})
	return nil
}

// countedFrames tells a plain connection's backlog of each frame.
type countedFrames struct {
	frames *plain.Conn
	conn   *conn
}

func (c countedFrames) Recv() ([]byte, error) {
	c.conn.Received() // only now is the last frame done with
	return c.frames.Recv()
}

func (c countedFrames) Send(frame []byte) error {
	c.conn.Hold(len(frame))
	defer c.conn.Hold(-len(frame))
	return c.frames.Send(frame)
}
