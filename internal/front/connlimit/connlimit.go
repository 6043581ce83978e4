// Package connlimit bounds a server's open connections. At the bound it closes
// the one that has been idle longest. Refusing the newcomer instead would let
// idle and slow clients lock everyone else out.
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

	mu   sync.Mutex
	open *simplelru.LRU[net.Conn, struct{}]
}

// New returns a Table with room for most connections, which must be at least 1.
func New(most int) *Table {
	open, _ := simplelru.NewLRU[net.Conn, struct{}](most, nil) // fails only for a size under 1
	return &Table{most: most, open: open}
}

// Track is an http.Server's ConnState. A connection is idle from the start of
// its last request, so sending one slowly does not keep it.
func (t *Table) Track(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch state {
	case http.StateNew:
		if t.open.Len() == t.most {
			oldest, _, _ := t.open.RemoveOldest()
			closeNow(oldest)
		}
		t.open.Add(conn, struct{}{})
	case http.StateActive:
		t.open.Get(conn)
	default:
		t.open.Remove(conn)
	}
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

func (c *tracked) Close() error {
	c.table.Track(c.Conn, http.StateClosed)
	return c.Conn.Close()
}
