package socket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

// pair returns both ends of a connection.
func pair(t *testing.T) (dialled, accepted net.Conn) {
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if dialled, err = Dial(t.Context(), l.Addr().String()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close() })
	if accepted, err = l.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { accepted.Close() })
	return dialled, accepted
}

func TestKeepsTheContractOfAConn(t *testing.T) {
	nettest.TestConn(t, func() (_, _ net.Conn, stop func(), _ error) {
		a, b := pair(t)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

func TestAWriteLargerThanTheKernelTakesArrivesWhole(t *testing.T) {
	a, b := pair(t)
	sent := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent) // never fails
	written := make(chan error, 1)
	go func() {
		_, err := a.Write(sent)
		written <- errors.Join(err, a.(interface{ CloseWrite() error }).CloseWrite())
	}()
	got, err := io.ReadAll(b)
	if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes, or other ones, and %v", len(got), len(sent), err)
	}
}

func TestErrorsHaveTheFormOfPackageNets(t *testing.T) {
	for cause, provoke := range map[string]func(near, far net.Conn) error{
		"i/o timeout":                      func(near, _ net.Conn) error { return near.SetDeadline(time.Unix(1, 0)) },
		"use of closed network connection": func(near, _ net.Conn) error { return near.Close() },
		"read: ": func(_, far net.Conn) error { // a reset, in each system's words
			return errors.Join(far.(interface{ SetLinger(int) error }).SetLinger(0), far.Close())
		},
	} {
		near, far := pair(t)
		if err := provoke(near, far); err != nil {
			t.Fatal(err)
		}
		n, err := near.Read(make([]byte, 1))
		failed, ok := errors.AsType[*net.OpError](err)
		if !ok || n != 0 || failed.Op != "read" || failed.Timeout() != (cause == "i/o timeout") ||
			!strings.Contains(err.Error(), fmt.Sprintf("%s->%s: %s", near.LocalAddr(), near.RemoteAddr(), cause)) {
			t.Errorf("got %d bytes and %#v (%[2]v), want %q", n, err, cause)
		}
	}
}

func TestAMessageAllocatesNothing(t *testing.T) {
	a, b := pair(t)
	message := []byte("ping")
	if allocs := testing.AllocsPerRun(100, func() {
		_, sent := a.Write(message)
		if _, err := io.ReadFull(b, message); sent != nil || err != nil {
			t.Fatal(sent, err)
		}
	}); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
