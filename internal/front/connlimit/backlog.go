package connlimit

import (
	"net"
	"sync"
)

// streamBytes is about what an idle stream holds, in goroutines and buffers.
const streamBytes = 16 << 10

// Backlog bounds the memory that waits on a server's clients: answers that they
// have not taken, their open streams, and the requests that are half sent on
// those. At the bound the connection with the most is closed.
type Backlog struct {
	mu          sync.Mutex
	most, total int64
	conns       map[*Conn]struct{}
}

// NewBacklog returns a Backlog of at most so many bytes.
func NewBacklog(most int64) *Backlog { return &Backlog{most: most, conns: map[*Conn]struct{}{}} }

// Held returns the bytes in the backlog.
func (b *Backlog) Held() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

// Add counts a connection's share of the backlog, until it is closed.
func (b *Backlog) Add(conn net.Conn) *Conn {
	c := &Conn{Conn: conn, backlog: b}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.conns[c] = struct{}{}
	return c
}

func (b *Backlog) forget(c *Conn) {
	b.total -= c.share()
	c.closed = true
	delete(b.conns, c)
}

// Conn is a client's connection, with its share of a Backlog.
type Conn struct {
	net.Conn
	backlog *Backlog

	// The backlog's lock guards the rest.
	streams int64
	unsent  int64
	// unparsed is what has been read since the last whole request on any stream.
	// So it errs low, and never closes a connection that is making progress.
	unparsed int64
	closed   bool
}

func (c *Conn) share() int64 {
	switch {
	case c.closed:
		return 0
	case c.streams == 0:
		return c.unsent // the server bounds the requests of unary calls
	}
	return c.unsent + c.unparsed + c.streams*streamBytes
}

// update changes the connection's counts, and keeps the backlog in its bound.
func (c *Conn) update(change func()) {
	b := c.backlog
	b.mu.Lock()
	before := c.share()
	change()
	var largest *Conn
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

// Received notes a whole request.
func (c *Conn) Received() { c.update(func() { c.unparsed = 0 }) }

// Hold notes answers that are yet to be written, or by a negative count that they are.
func (c *Conn) Hold(bytes int) { c.update(func() { c.unsent += int64(bytes) }) }

// Opened notes a stream of requests, until the function that it returns is called.
func (c *Conn) Opened() (closed func()) {
	c.update(func() { c.streams++ })
	return func() { c.update(func() { c.streams-- }) }
}

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.update(func() { c.unparsed += int64(n) })
	return n, err
}

// Close closes the connection, and takes it out of the backlog.
func (c *Conn) Close() error {
	c.backlog.mu.Lock()
	c.backlog.forget(c)
	c.backlog.mu.Unlock()
	return c.Conn.Close()
}
