package grpcapi

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/rpc/codec"
)

// listener makes each connection a conn.
type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{l.server.backlog.Add(accepted), l.server.arrivals}, nil
}

// conn is a client's connection, counted against the server's bounds. gRPC has
// bounds of its own, but only in number, and only for each connection.
type conn struct {
	*connlimit.Conn
	arrivals *arrivals
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.arrivals.count(n)
	return n, err
}

// localAddr leads back to its connection, of which a call sees nothing else.
type localAddr struct {
	net.Addr
	conn *conn
}

func (c *conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

func connOf(ctx context.Context) *conn {
	caller, _ := peer.FromContext(ctx) // every call has one
	return caller.LocalAddr.(localAddr).conn
}

// countedStream tells its connection of each message.
type countedStream struct {
	grpc.ServerStream
	conn *conn
}

func (s *countedStream) RecvMsg(message any) error {
	defer s.conn.Received()
	return s.ServerStream.RecvMsg(message)
}

func (s *countedStream) SendMsg(message any) error {
	return s.ServerStream.SendMsg(&codec.Metered{Message: message, Meter: s.conn})
}
