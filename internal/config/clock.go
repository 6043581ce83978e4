package config

import (
	"sync/atomic"
	"time"
)

// Clock is one that a test moves. It is safe for concurrent use.
type Clock struct {
	wall  atomic.Int64
	moved atomic.Pointer[chan struct{}]
}

// NewClock returns a clock that stands at a time.
func NewClock(now time.Time) *Clock {
	c := new(Clock)
	c.wall.Store(now.UnixNano())
	c.moved.Store(new(make(chan struct{})))
	return c
}

// Now returns the time.
func (c *Clock) Now() time.Time { return time.Unix(0, c.wall.Load()).UTC() }

// Advance moves the clock.
func (c *Clock) Advance(d time.Duration) {
	c.wall.Add(int64(d))
	close(*c.moved.Swap(new(make(chan struct{}))))
}

// Moved returns a channel that the next Advance closes. A nil clock never moves.
func (c *Clock) Moved() <-chan struct{} {
	if c == nil {
		return nil
	}
	return *c.moved.Load()
}
