package stream

func (c *Caller[Q, A]) recv() error {
	err := c.wire.Recv(c.onAnswer)
	c.unanswered.Store(false)
	c.deliver()
	return err
}

type arrival[A any] struct {
	id     uint64
	answer A
	call   *Call[A] // nil if it has been given up
}

func (c *Caller[Q, A]) arrive(id uint64, answer A) {
	if c.arrived = append(c.arrived, arrival[A]{id: id, answer: answer}); len(c.arrived) == MaxFrame {
		c.deliver()
	}
}

// deliver finishes the calls whose answers have arrived. It takes the lock once,
// before it wakes any caller, who would want the lock for its next call.
func (c *Caller[Q, A]) deliver() {
	c.mu.Lock()
	for i := range c.arrived {
		a := &c.arrived[i]
		a.call = c.calls[a.id]
		delete(c.calls, a.id)
	}
	c.awaited = max(c.awaited-len(c.arrived), len(c.queue)) // whatever the other side makes up
	c.closeIfDrained()
	c.mu.Unlock()
	// All count as waking until it is known which were not waiting.
	others := int32(len(c.arrived) + 1)
	c.waking.Add(others)
	for i := range c.arrived {
		if a := &c.arrived[i]; a.call != nil {
			if a.call.state.CompareAndSwap(waiting, woken) {
				others--
			}
			a.call.answer = a.answer
			a.call.finish(nil)
		}
	}
	c.resumed(others)
	clear(c.arrived)
	c.arrived = c.arrived[:0]
}

// resumed takes callers off the count of those that are waking.
func (c *Caller[Q, A]) resumed(callers int32) {
	if c.waking.Add(-callers) == 0 && c.queued() > 0 {
		raise(c.wake)
		raise(c.flush)
	}
}
