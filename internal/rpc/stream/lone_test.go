package stream_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/rpc/stream"
)

// interruptible is a caller's end that is a stream.Interrupter. Its writes never block.
type interruptible struct {
	callerEnd
	interrupts chan struct{}
	own        atomic.Int64 // frames that a caller read for itself
}

func (w *interruptible) Interrupt() {
	select {
	case w.interrupts <- struct{}{}:
	default:
	}
}

func (w *interruptible) Recv(deliver func(uint64, int)) error {
	select {
	case r := <-w.replies:
		if stack := make([]byte, 4096); strings.Contains(string(stack[:runtime.Stack(stack, false)]), ").Ask(") {
			w.own.Add(1)
		}
		for i, id := range r.ids {
			deliver(id, r.answers[i])
		}
	case <-w.interrupts:
	case <-w.life.Done():
		return w.life.Err()
	}
	return nil
}

// withLoneCaller starts a test once callers read for themselves. The other side
// doubles questions, and holds the odd ones until release is closed.
func withLoneCaller(t *testing.T, test func(t *testing.T, c *caller, release chan struct{})) {
	synctest.Test(t, func(t *testing.T) {
		c := &caller{stream.NewCaller[int, int](1000), newPipe(t), t, make(chan error, 1)}
		c.questions = make(chan []int, 1000)
		w, release := &interruptible{callerEnd: callerEnd{c.pipe}, interrupts: make(chan struct{}, 1)}, make(chan struct{})
		go func() { c.ended <- c.Run(w, c.cut) }()
		defer c.Close() // the clock stops with the test, so Run would not notice the end of the wire
		serve(c.pipe, release)
		for q := 0; w.own.Load() < 10; q += 2 {
			if c.doubles(t.Context(), q); q == 40 {
				t.Fatal("a lone caller does not read for itself")
			}
			synctest.Wait()
		}
		test(t, c, release)
	})
}

func (c *caller) doubles(ctx context.Context, q int) {
	if got, err := c.Ask(ctx, q, 100); got != 2*q || err != nil {
		c.t.Errorf("question %d got %d, %v", q, got, err)
	}
}

func TestALoneCallerStopsReading(t *testing.T) {
	for want, end := range map[error]func(*caller, context.CancelFunc){
		context.Canceled:  func(_ *caller, cancel context.CancelFunc) { cancel() },
		stream.ErrExpired: func(c *caller, _ context.CancelFunc) { c.Expire(1) },
		stream.ErrBroken:  func(c *caller, _ context.CancelFunc) { c.Close() },
	} {
		withLoneCaller(t, func(t *testing.T, c *caller, release chan struct{}) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			time.AfterFunc(time.Second, func() { end(c, cancel) })
			if _, err := c.Ask(ctx, 1, 1); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
			if close(release); errors.Is(want, stream.ErrBroken) {
				<-c.ended
			} else {
				c.doubles(t.Context(), 3) // and not the late answer to 1
			}
		})
	}
}

func TestOthersAreAnsweredWhileALoneCallerWaitsAndAfter(t *testing.T) {
	withLoneCaller(t, func(t *testing.T, c *caller, release chan struct{}) {
		ctx, leave := context.WithCancel(t.Context())
		go func() { _, _ = c.Ask(ctx, 1, 100) }()
		synctest.Wait()
		c.doubles(t.Context(), 2)
		later := c.ask(3)
		leave()
		synctest.Wait()
		began := time.Now()
		close(release)
		if c.expect(later, 6, nil); time.Since(began) > time.Millisecond {
			t.Errorf("no one read for %v", time.Since(began))
		}
	})
}

func TestAWireThatBreaksWhileIdleIsNoticed(t *testing.T) {
	withLoneCaller(t, func(t *testing.T, c *caller, _ chan struct{}) {
		began := time.Now()
		c.cut()
		if <-c.ended; time.Since(began) > 100*time.Millisecond {
			t.Errorf("it took %v", time.Since(began))
		}
		c.refuses(stream.ErrUnsent)
	})
}

func TestCallersThatComeAndGoGetTheirOwnAnswers(t *testing.T) {
	withLoneCaller(t, func(t *testing.T, c *caller, release chan struct{}) {
		close(release)
		var callers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				for q := i * 500; q < (i+1)*500; q++ {
					if c.doubles(t.Context(), q); q%7 == 0 {
						time.Sleep(time.Duration(q%5) * 30 * time.Millisecond)
					}
				}
			})
		}
		callers.Wait()
	})
}
