package stream

import (
	"context"
	"sync"
	"sync/atomic"
)

// Call is a question in flight.
type Call[A any] struct {
	done     chan struct{}
	free     *sync.Pool
	resumed  func(callers int32)
	state    atomic.Int32
	id       uint64
	deadline int64
	answer   A
	err      error
}

// The states of a Call's caller.
const (
	elsewhere = iota
	waiting
	woken
)

// ID returns the number of the call's question.
func (c *Call[A]) ID() uint64 { return c.id }

func (c *Call[A]) finish(err error) {
	c.err = err
	c.done <- struct{}{}
}

// Wait returns the answer, one of this package's errors, or the context's.
// The Call must not be used afterwards.
func (c *Call[A]) Wait(ctx context.Context) (A, error) {
	var none A
	finished := true
	c.state.Store(waiting)
	if cancelled := ctx.Done(); cancelled == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-cancelled:
			finished = false
		}
	}
	if c.state.Swap(elsewhere) == woken {
		c.resumed(1)
	}
	if !finished {
		// The Caller still holds the call, so it cannot be reused.
		return none, ctx.Err()
	}
	answer, err := c.answer, c.err
	c.answer = none
	c.free.Put(c)
	return answer, err
}
