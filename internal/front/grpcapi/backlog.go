package grpcapi

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/weir/weir/internal/rpc/codec"
)

// streamBytes is about what an idle stream holds, in goroutines and buffers.
const streamBytes = 16 << 10

// backlog bounds the memory that waits on clients: answers that they have not
// taken, and their open streams. gRPC bounds these only in number, and only for
// each connection. At the bound the connection with the most is closed.
type backlog struct {
	mu          sync.Mutex
	most, total int64
	conns       map[*conn]struct{}
}

func newBacklog(most int64) *backlog { return &backlog{most: most, conns: map[*conn]struct{}{}} }

// conn is a client's connection, with its share of the backlog.
type conn struct {
	net.Conn
	backlog  *backlog
	arrivals *arrivals

	// The backlog's lock guards the rest.
	streams int64
	unsent  int64
	// unparsed is what has been read since the last whole request on any stream.
	// So it errs low, and never closes a connection that is making progress.
	unparsed int64
	closed   bool
}

func (c *conn) share() int64 {
	switch {
	case c.closed:
		return 0
	case c.streams == 0:
		return c.unsent // arrivals sees to the requests of unary calls
	}
	return c.unsent + c.unparsed + c.streams*streamBytes
}

// update changes the connection's counts, and keeps the backlog in its bound.
func (c *conn) update(change func()) {
	b := c.backlog
	b.mu.Lock()
	before := c.share()
	change()
	var largest *conn
	if b.total += c.share() - before; b.total > b.most {
		largest = c
		for other := range b.conns {
			if other.share() > largest.share() {
				largest = other
			}
		}
		b.forget(largest)
	}
	b.mu.Unlock()
	if largest != nil {
		largest.Conn.Close()
	}
}

func (b *backlog) forget(c *conn) {
	b.total -= c.share()
	c.closed = true
	delete(b.conns, c)
}

// received notes a whole request.
func (c *conn) received() { c.update(func() { c.unparsed = 0 }) }

// Hold meters the answers that gRPC has yet to write.
func (c *conn) Hold(bytes int) { c.update(func() { c.unsent += int64(bytes) }) }

// opened notes a stream, until the function that it returns is called.
func (c *conn) opened() (closed func()) {
	c.update(func() { c.streams++ })
	return func() { c.update(func() { c.streams-- }) }
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.arrivals.count(n)
	c.update(func() { c.unparsed += int64(n) })
	return n, err
}

func (c *conn) Close() error {
	c.backlog.mu.Lock()
	c.backlog.forget(c)
	c.backlog.mu.Unlock()
	return c.Conn.Close()
}

// countedStream tells its connection of each message.
type countedStream struct {
	grpc.ServerStream
	conn *conn
}

func (s *countedStream) RecvMsg(message any) error {
	defer s.conn.received()
	return s.ServerStream.RecvMsg(message)
}

func (s *countedStream) SendMsg(message any) error {
	return s.ServerStream.SendMsg(&codec.Metered{Message: message, Meter: s.conn})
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

// listener makes each connection a conn.
type listener struct {
	net.Listener
	backlog  *backlog
	arrivals *arrivals
}

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, backlog: l.backlog, arrivals: l.arrivals}
	l.backlog.mu.Lock()
	defer l.backlog.mu.Unlock()
	l.backlog.conns[c] = struct{}{}
	return c, nil
}
