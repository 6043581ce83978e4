package stream

import (
	"context"
	"time"
)

// Waking another goroutine to write a question, and again to pass on its answer,
// takes longer than the round trip to a node nearby. So while calls come one at a
// time, Run steps aside, and each caller writes and reads for itself.
const (
	// loneStreak is how many calls in a row must find the wire quiet for that.
	loneStreak = 4
	// idlePeriod is how often Run looks whether they have stopped coming. It then
	// reads again, or the other side could close the wire unnoticed.
	idlePeriod = 50 * time.Millisecond
)

// Interrupter is a Wire whose reads can be cut short without harm. Only on such
// a wire can a caller read for itself, since it must be able to give up.
type Interrupter interface {
	// Interrupt makes the Recv that is under way return nil, or else the next.
	Interrupt()
}

// reader says who reads the wire.
type reader uint8

const (
	runReads    reader = iota
	nobodyReads        // the wire is quiet, and Run has stepped aside
	callerReads
)

// Ask is Go and then Wait, but faster for a caller that is alone. It may then
// write without regard to ctx, so the question must be so small that writing it
// to a quiet wire cannot block.
func (c *Caller[Q, A]) Ask(ctx context.Context, question Q, deadline int64) (answer A, _ error) {
	call, alone, err := c.start(question, deadline, true, false)
	if err != nil {
		return answer, err
	}
	if alone {
		c.exchange(ctx, question, call)
	}
	return call.Wait(ctx)
}

// exchange writes a question, and reads until its call is finished or ctx ends.
// It starts with c.writing held.
func (c *Caller[Q, A]) exchange(ctx context.Context, question Q, call *Call[A]) {
	c.single[0] = question
	c.unanswered.Store(true)
	err := c.wire.Send(c.single[:])
	clear(c.single[:])
	c.writing.Unlock()
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, c.interrupt)()
	}
	for err == nil && len(call.done) == 0 && ctx.Err() == nil {
		err = c.recv()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failLocked(err)
	}
	if c.reader = nobodyReads; c.awaited > 0 || c.closed {
		c.recallRun()
	}
}

// recallRun has Run read again. The caller holds mu.
func (c *Caller[Q, A]) recallRun() {
	c.reader = runReads
	raise(c.recalled)
}

// stepAside is called by Run between frames. If calls are coming one at a time, it
// returns only when that has ceased, and no caller is reading.
func (c *Caller[Q, A]) stepAside() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupt == nil || c.streak < loneStreak || c.awaited > 0 {
		return
	}
	idle := time.NewTicker(idlePeriod)
	defer idle.Stop()
	done := c.done
	for c.reader = nobodyReads; c.reader != runReads; {
		before := c.next
		c.mu.Unlock()
		select {
		case <-c.recalled:
		case <-idle.C:
		case <-done:
			done = nil // a caller that is still reading recalls Run
		}
		c.mu.Lock()
		if c.reader == nobodyReads && (c.next == before || c.closed) {
			c.reader = runReads
		}
	}
}
