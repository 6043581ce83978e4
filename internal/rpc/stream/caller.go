// Package stream carries many small calls over one long-lived stream.
//
// A lone caller's question is sent at once, and a crowd's share the cost of each
// write. Questions are numbered from 0 in the order sent. Answers carry that
// number, so that a slow one does not hold up the rest.
package stream

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
)

// How a call can fail. After ErrFull and ErrUnsent the other side has not seen
// the question; after ErrBroken and ErrExpired it may have acted on it.
var (
	ErrFull    = errors.New("too many calls in flight")
	ErrUnsent  = errors.New("the stream is closed")
	ErrBroken  = errors.New("the stream broke before the answer came")
	ErrExpired = errors.New("no answer in time")
)

// MaxFrame is the most questions that one Send is given. It keeps a frame of
// the largest single checks below gRPC's message limit.
const MaxFrame = 512

// Wire is the calling end of an open stream. Neither method is called
// concurrently with itself. Both must return once the stream is cancelled.
type Wire[Q, A any] interface {
	// Send writes one frame. It must not keep the slice.
	Send(questions []Q) error
	// Recv reads one frame and delivers its answers.
	Recv(deliver func(id uint64, answer A)) error
}

// Caller multiplexes calls onto one Wire. It is done when the wire fails.
type Caller[Q, A any] struct {
	limit    int
	wake     chan struct{} // the queue has questions for the sender
	flush    chan struct{} // it is to gather no more
	recalled chan struct{} // Run is to read again
	done     chan struct{}
	free     sync.Pool
	// unanswered says that no frame has come since the last was sent.
	unanswered atomic.Bool
	// waking counts the callers that have been woken with an answer, and have yet to
	// run. Busy ones come straight back, so the next frame waits for the last of them.
	// That takes about as long as the sender itself would wait for a core.
	waking atomic.Int32

	// Run sets these before any other goroutine uses them.
	wire      Wire[Q, A]
	interrupt func() // nil unless the wire is an Interrupter
	onAnswer  func(uint64, A)

	// writing is held during a Send. With mu held, it may only be tried.
	writing sync.Mutex
	single  [1]Q // a lone caller's frame

	// arrived has the answers of the frame being read. It belongs to the reader.
	arrived []arrival[A]

	mu       sync.Mutex
	queue    []Q
	calls    map[uint64]*Call[A] // a call is finished by whoever removes it
	next     uint64              // the id of the next question
	awaited  int                 // questions with no answer yet, expired ones included
	streak   int                 // calls in a row that found none awaited
	reader   reader
	draining bool
	closed   bool
	err      error // the wire's first
}

// NewCaller returns a Caller that holds at most limit calls at once. It queues
// them until Run is called.
func NewCaller[Q, A any](limit int) *Caller[Q, A] {
	return &Caller[Q, A]{
		limit:    limit,
		wake:     make(chan struct{}, 1),
		flush:    make(chan struct{}, 1),
		recalled: make(chan struct{}, 1),
		done:     make(chan struct{}),
		calls:    make(map[uint64]*Call[A]),
	}
}

// Run carries calls until the wire fails or the Caller is closed or drained.
// It then fails the calls that remain, calls cancel, which must end the wire,
// and returns the wire's error.
func (c *Caller[Q, A]) Run(wire Wire[Q, A], cancel func()) error {
	c.mu.Lock()
	c.wire, c.onAnswer = wire, c.arrive
	if i, ok := wire.(Interrupter); ok {
		c.interrupt = i.Interrupt
	}
	c.mu.Unlock()
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		<-c.done
		cancel()
	})
	sender.Go(c.send)
	err := c.recv()
	for ; err == nil; err = c.recv() {
		c.stepAside()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failLocked(err)
	return c.err
}

func (c *Caller[Q, A]) failLocked(err error) {
	c.err = cmp.Or(c.err, err)
	c.closeLocked()
}

// Go queues a question, and never blocks. The deadline is on whatever scale
// the owner passes to Expire.
func (c *Caller[Q, A]) Go(question Q, deadline int64) (*Call[A], error) {
	call, _, err := c.start(question, deadline, false, false)
	return call, err
}

// Follow is Go for a question about a call in flight, whose answer does not matter.
// It is sent even during a drain.
func (c *Caller[Q, A]) Follow(question Q, deadline int64) {
	_, _, _ = c.start(question, deadline, false, true)
}

// start makes a call. If the caller is willing and alone, it is given the wire
// and must exchange the question itself. Otherwise the question is queued.
func (c *Caller[Q, A]) start(question Q, deadline int64, willing, follows bool) (_ *Call[A], alone bool, _ error) {
	call, ok := c.free.Get().(*Call[A])
	if !ok {
		call = &Call[A]{done: make(chan struct{}, 1), free: &c.free, resumed: c.resumed}
	}
	call.deadline = deadline

	c.mu.Lock()
	if err := c.refusal(); err != nil && (c.closed || !follows) {
		c.mu.Unlock()
		c.free.Put(call)
		return nil, false, err
	}
	c.calls[c.next], call.id = call, c.next
	c.next++
	if c.streak++; c.awaited > 0 || !willing {
		c.streak = 0
	}
	c.awaited++
	if c.reader == nobodyReads {
		if willing && c.writing.TryLock() {
			c.reader = callerReads
			c.mu.Unlock()
			return call, true, nil
		}
		c.recallRun()
	}
	c.queue = append(c.queue, question)
	first, full := len(c.queue) == 1, c.fullLocked()
	c.mu.Unlock()

	switch {
	case full:
		raise(c.wake)
		raise(c.flush)
	case first && c.waking.Load() == 0:
		raise(c.wake)
	}
	return call, false, nil
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (c *Caller[Q, A]) refusal() error {
	switch {
	case c.closed || c.draining:
		return ErrUnsent
	case len(c.calls) >= c.limit || len(c.queue) >= c.limit:
		return ErrFull
	}
	return nil
}

// InFlight returns the number of calls that have yet to be answered or to expire.
func (c *Caller[Q, A]) InFlight() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.calls)
}

// Expire fails every call whose deadline is at or before now. One sweep for
// all spares each call a timer.
func (c *Caller[Q, A]) Expire(now int64) (expired int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, call := range c.calls {
		if call.deadline <= now {
			delete(c.calls, id)
			call.finish(ErrExpired)
			expired++
		}
	}
	if expired > 0 && c.reader == callerReads {
		c.interrupt()
	}
	c.closeIfDrained()
	return expired
}

// Drain refuses new calls, and closes the Caller once the rest are answered.
func (c *Caller[Q, A]) Drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	c.closeIfDrained()
}

func (c *Caller[Q, A]) closeIfDrained() {
	if c.draining && len(c.calls) == 0 {
		c.closeLocked()
	}
}

// Close fails all calls, and ends Run.
func (c *Caller[Q, A]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
}

func (c *Caller[Q, A]) closeLocked() {
	if c.closed {
		return
	}
	c.closed = true
	firstUnsent := c.next - uint64(len(c.queue))
	for id, call := range c.calls {
		if id >= firstUnsent {
			call.finish(ErrUnsent)
		} else {
			call.finish(ErrBroken)
		}
	}
	c.calls, c.queue = nil, nil
	close(c.done)
}
