package grpcapi

import (
	"context"
	"sync"
)

// waits has a stream's checks that wait, by the number of their call, so that a
// caller who goes away is not charged.
type waits struct {
	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
}

// add returns a call's context. Call cancel when it is answered.
func (w *waits) add(call uint64) context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancels == nil {
		w.cancels = make(map[uint64]context.CancelFunc)
	}
	ctx, cancel := context.WithCancel(context.Background())
	w.cancels[call] = cancel
	return ctx
}

func (w *waits) cancel(call uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if cancel := w.cancels[call]; cancel != nil {
		cancel()
		delete(w.cancels, call)
	}
}

func (w *waits) cancelAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, cancel := range w.cancels {
		cancel()
	}
}
