//go:build linux && !race

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// maxCallBytes keeps each system call short, since the garbage collector cannot
// stop the world during one.
const maxCallBytes = 256 << 10

type conn struct {
	*net.TCPConn
	in, out direction
}

func wrap(opened net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: opened.(*net.TCPConn)}
	raw, _ := c.SyscallConn() // fails only for a zero TCPConn
	c.in = direction{op: "read", trap: syscall.SYS_READ, whenReady: raw.Read}
	c.out = direction{op: "write", trap: syscall.SYS_WRITE, whenReady: raw.Write}
	c.in.try, c.out.try = c.in.call, c.out.call
	return c, nil
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	n, err := c.transfer(&c.in, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = c.transfer(&c.out, p[written:])
	}
	return written, err
}

// transfer moves some of p, which is not empty. Its errors have the form of package
// net's, which net/http relies on to tell a caller that has gone.
func (c *conn) transfer(d *direction, p []byte) (int, error) {
	d.buf = p[:min(len(p), maxCallBytes)]
	err := d.whenReady(d.try)
	d.buf = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err) // a deadline, or Close
	case d.errno != 0:
		err = os.NewSyscallError(d.op, d.errno)
	default:
		return int(d.n), nil
	}
	return 0, &net.OpError{Op: d.op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// A direction is the reading or the writing half of a conn. It keeps the arguments
// and results of the call under way, since a closure would allocate.
type direction struct {
	op   string
	trap uintptr
	// whenReady calls try until it is done, and waits in Go's poller in between.
	whenReady func(try func(fd uintptr) (done bool)) error
	try       func(fd uintptr) (done bool) // call, bound once

	mu    sync.Mutex
	buf   []byte
	n     uintptr
	errno syscall.Errno
}

func (d *direction) call(fd uintptr) (done bool) {
	for d.errno = syscall.EINTR; d.errno == syscall.EINTR; {
		d.n, _, d.errno = syscall.RawSyscall(d.trap, fd, uintptr(unsafe.Pointer(&d.buf[0])), uintptr(len(d.buf)))
	}
	return d.errno != syscall.EAGAIN
}
