// Package plain carries frames straight over TCP or TLS. The Go client prefers
// it to a gRPC stream, which passes each frame through several goroutines on
// both sides. It shares the gRPC port.
//
// Each side first sends the greeting: the client, then the node. All that follows
// is frames, each a 4-byte big-endian length and that many bytes. The client's
// first is its authorization, and the rest are those of the gRPC stream. An empty
// frame from the node ends the conversation.
package plain

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// greeting is as long as HTTP/2's preface and has the shape of an HTTP request,
// so that a server of either kind refuses it at once.
const greeting = "PLAIN weir.v1 WEIR/1\r\n\r\n"

const headerBytes = 4

// ErrOtherProtocol means that the other side does not take plain connections.
var ErrOtherProtocol = errors.New("the other side answered in another protocol")

// Conn is a plain connection. Send and Recv may be used at the same time, each
// by one goroutine.
type Conn struct {
	conn   net.Conn
	reader *Reader
	limit  int
	out    []byte
}

func newConn(conn net.Conn, limit int) *Conn {
	return &Conn{conn: conn, reader: NewReader(conn, measureFrame), limit: limit}
}

func measureFrame(data []byte) (int, error) {
	if len(data) < headerBytes {
		return 0, nil
	}
	// Any length this large is refused, and the sum must not overflow.
	return headerBytes + int(min(binary.BigEndian.Uint32(data), 1<<30)), nil
}

// Open greets a node, and takes frames of up to limit bytes from it. The
// authorization is sent only after the node's greeting, since a proxy may log
// what it cannot read.
func Open(conn net.Conn, authorization string, limit int) (*Conn, error) {
	if _, err := io.WriteString(conn, greeting); err != nil {
		return nil, err
	}
	heard, err := readGreeting(conn)
	if err != nil {
		return nil, err
	}
	if string(heard) != greeting {
		return nil, ErrOtherProtocol
	}
	c := newConn(conn, limit)
	return c, c.Send([]byte(authorization))
}

// readGreeting reads no further than the greeting, or than a read that differs from it.
func readGreeting(conn net.Conn) ([]byte, error) {
	heard, n := make([]byte, len(greeting)), 0
	for n < len(heard) && string(heard[:n]) == greeting[:n] {
		more, err := conn.Read(heard[n:])
		if n += more; more == 0 && err != nil {
			return nil, err
		}
	}
	return heard[:n], nil
}

// maxAuthorizationBytes bounds what is read from a client that has shown no token.
const maxAuthorizationBytes = 64 << 10

// Sniff reads a client's first bytes. If they are not the greeting, it returns
// a connection on which they can be read again. Otherwise call Accept.
func Sniff(conn net.Conn) (other net.Conn, _ error) {
	heard, err := readGreeting(conn)
	if err != nil || string(heard) == greeting {
		return nil, err
	}
	return &rewound{conn, heard}, nil
}

type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Accept answers a client's greeting, and takes frames of up to limit bytes from it.
func Accept(conn net.Conn, limit int) (_ *Conn, authorization string, _ error) {
	if _, err := io.WriteString(conn, greeting); err != nil {
		return nil, "", err
	}
	c := newConn(conn, limit)
	frame, err := c.reader.Next(maxAuthorizationBytes)
	if err != nil {
		return nil, "", err
	}
	return c, string(frame[headerBytes:]), nil
}

// Send writes a frame.
func (c *Conn) Send(frame []byte) error {
	c.out = append(binary.BigEndian.AppendUint32(c.out[:0], uint32(len(frame))), frame...)
	_, err := c.conn.Write(c.out)
	if cap(c.out) > keptBytes {
		c.out = nil
	}
	return err
}

// End makes the other side's Recv return io.EOF, after the frames sent so far.
// To close the connection instead would lose those, if any input lay unread.
func (c *Conn) End() error { return c.Send(nil) }

// Recv returns the next frame, which is valid until the next call. After
// Interrupt it may return no frame and no error.
func (c *Conn) Recv() ([]byte, error) {
	frame, err := c.reader.Next(headerBytes + c.limit)
	switch {
	case err == nil && len(frame) > headerBytes:
		return frame[headerBytes:], nil
	case err == nil:
		return nil, io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, c.conn.SetReadDeadline(time.Time{})
	}
	return nil, err
}

// Interrupt makes the Recv that is under way return, or else the next that would wait.
func (c *Conn) Interrupt() {
	_ = c.conn.SetReadDeadline(time.Unix(1, 0)) // on a closed connection Recv returns anyway
}
