package simnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const (
	ipA, ipB = "10.0.0.1", "10.0.0.2"
	addrB    = ipB + ":80"
	trip     = 5 * time.Millisecond
)

// A pair is two hosts, and a connection from a to b.
type pair struct {
	*testing.T
	net       *Network
	a, b      *Host
	listener  net.Listener
	near, far net.Conn
}

func withPair(t *testing.T, test func(pair)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1)
		n.SetDelay(trip, trip)
		p := pair{T: t, net: n, a: n.Host(ipA), b: n.Host(ipB)}
		defer p.a.Crash()
		defer p.b.Crash()
		p.listener = must(p.b.Listen(addrB))
		p.near = must(p.a.Dial(t.Context(), addrB))
		p.far = must(p.listener.Accept())
		test(p)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }

func write(c net.Conn, text string) error { return failure(io.WriteString(c, text)) }

func (p pair) is(err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Fatalf("got error %v, want %v", err, want)
	}
}

// reads wants text and then an error: a timeout if the stream is just silent.
func (p pair) reads(c net.Conn, text string, then error) {
	p.Helper()
	p.is(c.SetReadDeadline(time.Now().Add(time.Hour)), nil)
	got, err := io.ReadAll(c)
	if string(got) != text {
		p.Fatalf("read %q, want %q", got, text)
	}
	p.is(err, then)
}

func (p pair) dial() error {
	ctx, cancel := context.WithTimeout(p.Context(), time.Hour)
	defer cancel()
	return failure(p.a.Dial(ctx, addrB))
}

// blocked starts f, and fails if it returns within a minute.
func (p pair) blocked(f func() error) <-chan error {
	p.Helper()
	done := make(chan error, 1)
	go func() { done <- f() }()
	time.Sleep(time.Minute)
	if len(done) > 0 {
		p.Fatalf("did not block: %v", <-done)
	}
	return done
}

func reading(c net.Conn) func() error {
	return func() error { return failure(c.Read(make([]byte, 1))) }
}

func flooding(c net.Conn) func() error {
	return func() error { return failure(c.Write(make([]byte, window+1))) }
}

func TestStreamIsOrderedAndWholeUnderFaults(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.SetDelay(0, 50*time.Millisecond)
		p.net.SetLoss(0.3)
		rng, want := rand.New(rand.NewPCG(1, 1)), make([]byte, 4*window)
		must(rand.NewChaCha8([32]byte{}).Read(want))
		faults := []func(){func() { p.net.Cut(ipA, ipB) }, p.a.Pause, p.b.Pause, func() {}}
		go func() {
			defer p.near.Close()
			for rest := want; len(rest) > 0; {
				faults[rng.IntN(len(faults))]()
				time.AfterFunc(time.Millisecond, func() { p.net.Heal(); p.a.Resume(); p.b.Resume() })
				rest = rest[must(p.near.Write(rest[:min(len(rest), rng.IntN(9000))])):]
				time.Sleep(time.Duration(rng.IntN(2000)) * time.Microsecond)
			}
		}()
		if got := must(io.ReadAll(p.far)); !bytes.Equal(got, want) {
			p.Errorf("read %d bytes, unlike the %d written", len(got), len(want))
		}
	})
}

func TestDelayAndLoss(t *testing.T) {
	withPair(t, func(p pair) {
		for loss, want := range map[float64]time.Duration{0: trip, 1: trip + retransmission} {
			p.net.SetLoss(loss)
			start := time.Now()
			p.is(write(p.near, "x"), nil)
			p.is(reading(p.far)(), nil)
			if got := time.Since(start); got != want {
				p.Errorf("with loss %v a byte took %v, want %v", loss, got, want)
			}
		}
	})
}

func TestSparseLossSparesAPairForAGap(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.SetSparseLoss(1, time.Second)
		for range 2 {
			start := time.Now()
			p.is(write(p.near, "x"), nil)
			p.is(reading(p.far)(), nil)
			p.is(write(p.far, "x"), nil)
			p.is(reading(p.near)(), nil)
			if got, want := time.Since(start), 2*trip+retransmission; got != want {
				p.Errorf("a round trip took %v, want %v", got, want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestCutHoldsOneDirection(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.Cut(ipB, ipA)
		p.is(write(p.near, "there"), nil)
		p.reads(p.far, "there", os.ErrDeadlineExceeded)
		p.is(write(p.far, "back"), nil)
		p.far.Close()
		p.reads(p.near, "", os.ErrDeadlineExceeded)
		dialled := p.blocked(p.dial)
		p.net.Heal()
		p.is(<-dialled, nil)
		p.reads(p.near, "back", nil)
		p.is(write(p.near, "late"), syscall.EPIPE)
	})
}

func TestBlockedCallsEnd(t *testing.T) {
	withPair(t, func(p pair) {
		read, written := p.blocked(reading(p.near)), p.blocked(flooding(p.near))
		p.is(p.near.SetDeadline(time.Now().Add(time.Second)), nil)
		p.is(<-read, os.ErrDeadlineExceeded)
		p.is(<-written, os.ErrDeadlineExceeded)

		read, written = p.blocked(reading(must(p.a.Dial(p.Context(), addrB)))), p.blocked(flooding(p.far))
		p.far.Close()
		p.is(<-written, net.ErrClosed)
		p.listener.Close()
		p.is(<-read, syscall.ECONNRESET) // it was never accepted
		p.is(p.dial(), syscall.ECONNREFUSED)
	})
}

func TestCrash(t *testing.T) {
	withPair(t, func(p pair) {
		accepted := p.blocked(func() error { return failure(p.listener.Accept()) })
		written := p.blocked(flooding(p.near))
		p.is(write(p.far, "sent"), nil)
		p.b.Pause()
		p.is(write(p.far, "unsent"), nil)
		p.b.Crash()

		p.is(<-accepted, net.ErrClosed)
		p.is(write(p.far, "dead"), net.ErrClosed)
		p.is(reading(p.far)(), net.ErrClosed)
		p.is(failure(p.b.Dial(p.Context(), addrB)), net.ErrClosed)
		p.is(failure(p.b.Listen(addrB)), net.ErrClosed)

		p.is(<-written, syscall.EPIPE)
		p.reads(p.near, "sent", syscall.ECONNRESET)
		p.is(p.dial(), syscall.ECONNREFUSED)

		must(p.net.Host(ipB).Listen(addrB))
		p.listener.Close() // the dead process cannot close its successor's port
		p.is(p.dial(), nil)
	})
}

func TestVanish(t *testing.T) {
	withPair(t, func(p pair) {
		p.b.Vanish()
		p.far.Close()
		p.reads(p.near, "", os.ErrDeadlineExceeded)
		p.is(p.dial(), context.DeadlineExceeded)
		written := p.blocked(flooding(p.near))

		p.net.Host(ipB)
		p.is(<-written, syscall.EPIPE)
		p.reads(p.near, "", syscall.ECONNRESET)
	})
}

func TestPause(t *testing.T) {
	withPair(t, func(p pair) {
		p.b.Pause()
		p.is(p.dial(), nil)
		p.is(write(p.near, "x"), nil)
		p.is(write(p.far, "y"), nil)
		waits := []<-chan error{
			p.blocked(reading(p.near)),
			p.blocked(reading(p.far)),
			p.blocked(func() error { return failure(p.listener.Accept()) }),
			p.blocked(func() error { return failure(p.b.Dial(p.Context(), addrB)) }),
			p.blocked(func() error { p.b.WaitAwake(); return nil }),
		}
		p.b.Resume()
		for _, done := range waits {
			p.is(<-done, nil)
		}
	})
}

func TestListen(t *testing.T) {
	withPair(t, func(p pair) {
		p.is(failure(p.b.Listen(":80")), syscall.EADDRINUSE)
		p.is(failure(p.b.Listen(ipA+":81")), syscall.EADDRNOTAVAIL)
		picked := must(p.b.Listen("0.0.0.0:0")).Addr().String()
		if got := must(p.a.Dial(p.Context(), picked)).RemoteAddr().String(); got != picked {
			p.Errorf("dialled %s and reached %s", picked, got)
		}
	})
}

func TestPackets(t *testing.T) {
	withPair(t, func(p pair) {
		from, to := must(p.a.Transport(":7")), must(p.b.Transport(":7"))
		arrive := func(sent int) (n int) {
			for range sent {
				must(from.WriteTo([]byte("x"), ipB+":7"))
			}
			for {
				select {
				case <-to.PacketCh():
					n++
				case <-time.After(time.Minute):
					return n
				}
			}
		}
		for _, step := range []struct {
			name              string
			do                func()
			sent, least, most int
		}{
			{"healthy", func() {}, 10, 10, 10},
			{"cut", func() { p.net.Cut(ipA, ipB) }, 10, 0, 0},
			{"healed", p.net.Heal, 0, 0, 0},
			{"sender paused", p.a.Pause, 10, 0, 0},
			{"sender resumed", p.a.Resume, 0, 10, 10},
			{"receiver paused", p.b.Pause, 1000, 0, 0},
			{"receiver resumed", p.b.Resume, 0, maxPackets, maxPackets},
			{"lossy", func() { p.net.SetLoss(0.5) }, 200, 70, 130},
			{"sender crashed", p.a.Crash, 100, 0, 0},
		} {
			step.do()
			if n := arrive(step.sent); n < step.least || n > step.most {
				p.Errorf("%s: %d packets arrived, want %d to %d", step.name, n, step.least, step.most)
			}
		}
	})
}
