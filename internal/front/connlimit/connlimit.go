// Package connlimit bounds a server's open connections, and the memory that waits
// on them. At a bound it closes the one that has been idle longest, or that holds
// most. Refusing the newcomer instead would let idle and slow clients lock
// everyone else out.
package connlimit

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Table holds the open connections of one server.
type Table struct {
	most int
	pool *pool

	mu   sync.Mutex
	open *simplelru.LRU[net.Conn, struct{}]
}

// New returns a Table with room for most connections, which must be at least 1.
// All tables together also keep within the process's limit on file descriptors.
func New(most int) *Table {
	open, _ := simplelru.NewLRU[net.Conn, struct{}](most, nil) // fails only for a size under 1
	return &Table{most: most, pool: process, open: open}
}

// Track is an http.Server's ConnState. A connection is idle from the start of
// its last request, so sending one slowly does not keep it.
func (t *Table) Track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		t.add(conn)
	case http.StateActive:
		t.mu.Lock()
		t.open.Get(conn)
		t.mu.Unlock()
	case http.StateClosed, http.StateHijacked:
		t.pool.mu.Lock()
		t.remove(conn)
		t.pool.mu.Unlock()
	case http.StateIdle:
	}
}

func (t *Table) add(conn net.Conn) {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.held[t] == t.most:
		t.closeOldest()
	case p.total == p.most:
		p.largest().closeOldest()
	}
	p.count(t, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open.Add(conn, struct{}{})
}

// remove and closeOldest need the pool's lock.
func (t *Table) remove(conn net.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open.Remove(conn) {
		t.pool.count(t, -1)
	}
}

func (t *Table) closeOldest() {
	t.mu.Lock()
	oldest, _, _ := t.open.RemoveOldest()
	t.mu.Unlock()
	t.pool.count(t, -1)
	closeNow(oldest)
}

// Len returns the number of open connections.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open.Len()
}

// closeNow skips TLS's goodbye, which would wait on a client that never reads.
func closeNow(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	conn.Close()
}

// Listener tracks the connections of l, for a server that has no ConnState. A
// connection is idle from the last bytes that it sent.
func (t *Table) Listener(l net.Listener) net.Listener { return listener{l, t} }

type listener struct {
	net.Listener
	table *Table
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.table.Track(conn, http.StateNew)
	return &tracked{conn, l.table}, nil
}

type tracked struct {
	net.Conn
	table *Table
}

func (c *tracked) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.table.Track(c.Conn, http.StateActive)
	return n, err
}

// CloseWrite half-closes a TCP connection.
func (c *tracked) CloseWrite() error { return CloseWrite(c.Conn) }

// CloseWrite tells the other side that nothing more will be sent, and leaves the
// connection open for reading. One that cannot be half-closed is closed.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

func (c *tracked) Close() error {
	c.table.Track(c.Conn, http.StateClosed)
	return c.Conn.Close()
}
