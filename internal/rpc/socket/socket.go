// Package socket makes TCP connections that are cheaper to read and write than
// those of package net, and otherwise behave the same.
//
// Package net announces each system call to Go's scheduler, in case it blocks. That
// wakes the scheduler's monitor thread, which then polls every 20 µs and hands the
// caller's processor to yet another thread. With small messages this costs as much
// as the call itself. A socket's reads and writes never block, since Go waits for
// them in its poller, so here they are made unannounced. The monitor still wakes for
// the next timer, and every user of these connections keeps a short one running.
package socket

import (
	"context"
	"net"
)

// Dial connects to a TCP address.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	return wrap(new(net.Dialer).DialContext(ctx, "tcp", addr))
}

// Listen listens on a TCP address.
func Listen(addr string) (net.Listener, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return listener{l}, nil
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return wrap(l.Listener.Accept()) }
