package simnet

import (
	"net"
	"net/netip"
	"syscall"
	"time"
)

const maxBacklog = 4096

type listener struct {
	host    *Host
	addr    netip.AddrPort
	backlog []*conn
	closed  bool
	ready   signal
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	n := l.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for !l.closed {
		if len(l.backlog) > 0 && l.host.state == running {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
		n.wait(&l.ready, time.Time{}, nil)
	}
	return nil, opError("accept", net.ErrClosed)
}

func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	if l.closed {
		return
	}
	l.closed = true
	delete(l.host.listeners, l.addr.Port())
	for _, c := range l.backlog {
		c.close(syscall.ECONNRESET)
	}
	l.backlog = nil
	l.ready.fire()
}
