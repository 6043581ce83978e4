package simnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// window bounds the bytes that are written to a stream and not yet read.
const window = 256 << 10

// A conn is one end of a stream. It holds all that the other end has written and
// it has not read, wherever on the way that is.
type conn struct {
	host   *Host
	addr   netip.AddrPort
	peer   *conn
	closed bool
	abort  bool // Close resets the stream

	inbox  []segment // in order; the first sent of them have a time of arrival
	sent   int
	queued int // bytes, against the window

	readDeadline, writeDeadline time.Time
	readable, writable          signal
}

// A segment is some data, or else the end of the stream.
type segment struct {
	data []byte
	end  error
	at   time.Time // zero while a cut or a pause holds it
}

func (c *conn) Read(p []byte) (int, error) {
	n := c.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		var next time.Time
		if len(c.inbox) > 0 && c.host.state == running {
			next = c.inbox[0].at
		}
		switch {
		case c.closed:
			return 0, opError("read", net.ErrClosed)
		case due(c.readDeadline):
			return 0, opError("read", os.ErrDeadlineExceeded)
		case !due(next):
			n.wait(&c.readable, sooner(next, c.readDeadline), nil)
		case c.inbox[0].end == nil:
			return c.take(p), nil
		case errors.Is(c.inbox[0].end, io.EOF):
			return 0, io.EOF
		default:
			return 0, opError("read", c.inbox[0].end)
		}
	}
}

// take fills p with data that has arrived.
func (c *conn) take(p []byte) int {
	total := 0
	for total < len(p) && len(c.inbox) > 0 && c.inbox[0].end == nil && due(c.inbox[0].at) {
		head := &c.inbox[0]
		copied := copy(p[total:], head.data)
		total += copied
		if head.data = head.data[copied:]; len(head.data) == 0 {
			head.data = nil
			c.inbox, c.sent = c.inbox[1:], c.sent-1
		}
	}
	c.queued -= total
	c.peer.writable.fire()
	return total
}

func (c *conn) Write(p []byte) (int, error) {
	n := c.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for written := 0; ; {
		var broken time.Time
		if end := c.ending(); end != nil && c.host.state == running {
			broken = end.at
		}
		room := min(len(p)-written, window-c.peer.queued)
		switch {
		case c.closed:
			return written, opError("write", net.ErrClosed)
		case due(c.writeDeadline):
			return written, opError("write", os.ErrDeadlineExceeded)
		case due(broken):
			return written, opError("write", syscall.EPIPE)
		case room > 0:
			c.peer.push(segment{data: bytes.Clone(p[written : written+room])})
			written += room
		case written < len(p):
			n.wait(&c.writable, sooner(broken, c.writeDeadline), nil)
		}
		if written == len(p) {
			return written, nil
		}
	}
}

// ending returns the segment that ends the stream, if the other side has written one.
func (c *conn) ending() *segment {
	if last := len(c.inbox) - 1; last >= 0 && c.inbox[last].end != nil {
		return &c.inbox[last]
	}
	return nil
}

// push queues a segment from the other end. If this end is gone the bytes still
// fill the window, as no one acknowledges them.
func (c *conn) push(s segment) {
	c.queued += len(s.data)
	if c.closed {
		return
	}
	c.inbox = append(c.inbox, s)
	c.dispatch()
	if len(c.inbox) == 1 { // else the reader already waits for an earlier one
		c.readable.fire()
	}
	if s.end != nil {
		c.writable.fire()
	}
}

// dispatch sends the held segments on their way, if nothing holds them now.
func (c *conn) dispatch() {
	n, from := c.host.net, c.peer.host
	if c.sent == len(c.inbox) || from.state == paused || n.cuts[link{from.ip, c.host.ip}] {
		return
	}
	for ; c.sent < len(c.inbox); c.sent++ {
		at := time.Now().Add(n.streamDelay(link{from.ip, c.host.ip}))
		if c.sent > 0 && at.Before(c.inbox[c.sent-1].at) {
			at = c.inbox[c.sent-1].at
		}
		c.inbox[c.sent].at = at
	}
}

// orphan loses what the other end had not sent when it was aborted, or its
// host died.
func (c *conn) orphan(reset bool) {
	c.inbox = c.inbox[:c.sent]
	if reset && c.ending() == nil {
		c.push(segment{end: syscall.ECONNRESET})
	}
}

func (c *conn) Close() error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	if c.abort && !c.closed {
		c.drop()
		c.peer.orphan(true)
	}
	c.close(io.EOF)
	return nil
}

// SetLinger with 0 has Close discard what has not been sent, as on a TCP socket.
func (c *conn) SetLinger(seconds int) error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	c.abort = seconds == 0
	return nil
}

// close has the other end read what was written, and then end.
func (c *conn) close(end error) {
	if !c.closed {
		c.drop()
		c.peer.push(segment{end: end})
	}
}

// drop closes this end and tells no one.
func (c *conn) drop() {
	c.closed, c.inbox, c.sent = true, nil, 0
	delete(c.host.net.conns, c)
	c.wake()
}

func (c *conn) wake() {
	c.readable.fire()
	c.writable.fire()
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.addr) }
func (c *conn) RemoteAddr() net.Addr { return c.peer.LocalAddr() }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadline(&c.readDeadline, t) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

// setDeadline takes the lock.
func (c *conn) setDeadline(deadline *time.Time, t time.Time) error {
	c.host.net.mu.Lock()
	defer c.host.net.mu.Unlock()
	*deadline = t
	c.wake()
	return nil
}
