package stream

import (
	"runtime"
	"slices"
	"time"
)

// A frame costs as much as several questions. So while one is unanswered, the
// next gathers questions, until it has fullFrame of them and its share of all the
// callers. It gathers for at most maxGather, in case answers are slow or the other side
// is far away. See also Caller.waking.
const (
	fullFrame = 32
	// framesAtOnce are enough to keep both sides busy.
	framesAtOnce = 3
	maxGather    = 500 * time.Microsecond
)

// gather waits until the queue is worth a frame.
func (c *Caller[Q, A]) gather(timer *time.Timer) {
	select {
	case <-c.flush: // from before
	default:
	}
	if c.unanswered.Load() && !c.full() {
		timer.Reset(maxGather)
		select {
		case <-c.flush:
		case <-timer.C:
		}
		timer.Stop()
	}
	// A wake-up puts this goroutine ahead of the callers that are ready to run.
	// Yielding lets them join the frame.
	if !c.full() {
		runtime.Gosched()
	}
}

func (c *Caller[Q, A]) full() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fullLocked()
}

func (c *Caller[Q, A]) fullLocked() bool {
	return len(c.queue) >= max(fullFrame, (c.awaited+int(c.waking.Load()))/framesAtOnce)
}

func (c *Caller[Q, A]) queued() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.queue)
}

func (c *Caller[Q, A]) send() {
	var taken []Q
	timer := time.NewTimer(maxGather)
	timer.Stop()
	for {
		select {
		case <-c.wake:
		case <-c.done:
			return
		}
		if c.queued() == 0 {
			continue // the last frame took those that raised this
		}
		c.gather(timer)
		c.writing.Lock()
		c.mu.Lock()
		taken, c.queue = c.queue, taken[:0]
		c.mu.Unlock()
		c.unanswered.Store(true)
		for frame := range slices.Chunk(taken, MaxFrame) {
			if c.wire.Send(frame) != nil {
				c.Close() // Run returns the error of the read, which tells more
				break
			}
		}
		c.writing.Unlock()
		clear(taken)
	}
}
