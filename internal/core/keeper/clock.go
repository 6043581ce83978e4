package keeper

import (
	"sync/atomic"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/config"
)

// clock gives both times for the price of reading one: wall time is monotonic
// time plus an offset, which changes only when the wall clock steps.
type clock struct {
	start  time.Time
	wall   func() time.Time
	offset atomic.Int64
	// manual, if set, is a test's, and gives both times.
	manual *config.Clock
}

func newClock(wall func() time.Time, manual *config.Clock) *clock {
	c := &clock{start: time.Now(), wall: wall, manual: manual}
	c.offset.Store(wall().UnixNano())
	return c
}

func (c *clock) now() algo.Time {
	if c.manual != nil {
		wall := c.manual.Now().UnixNano()
		return algo.Time{Mono: wall, Wall: wall}
	}
	mono := int64(time.Since(c.start))
	return algo.Time{Mono: mono, Wall: mono + c.offset.Load()}
}

// sync follows a step of the wall clock. It brackets its reading, so that being
// preempted is not mistaken for one.
func (c *clock) sync() {
	const tolerance = int64(time.Millisecond)
	before, wall, after := c.now(), c.wall().UnixNano(), c.now()
	if wall < before.Wall-tolerance || wall > after.Wall+tolerance {
		c.offset.Store(wall - after.Mono)
	}
}
