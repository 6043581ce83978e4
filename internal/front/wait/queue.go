package wait

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/api"
)

// The bounds on waiting callers: for one key, and for all.
const (
	maxInLine  = 4096
	maxWaiting = 65536
)

// Queue holds the callers of Wait. The zero value is ready for use.
type Queue struct {
	mu      sync.Mutex // guards the queue and its lines
	lines   map[lineID]*line
	waiting int
	closed  bool
}

type lineID struct{ policy, key string }

// A line is the callers that wait for one key, in order. It is never empty.
type line struct {
	waiters []*waiter
	ready   time.Time // when the first of them next asks
}

type waiter struct {
	line     *line
	deadline time.Time // zero: none
	// signal carries nil when it is the waiter's turn, or why it must give up.
	signal chan error
}

// Close ends every wait, present and future, with api.ErrClosed.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, ln := range q.lines {
		for _, w := range ln.waiters {
			w.tell(api.ErrClosed)
		}
	}
}

func (q *Queue) hasLine(id lineID) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lines[id] != nil
}

// join puts w, which cannot pass before ready, at the end of its key's line.
func (q *Queue) join(id lineID, w *waiter, ready time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	ln := q.lines[id]
	if ln == nil {
		ln = &line{}
	}
	switch {
	case q.closed:
		return api.ErrClosed
	case w.misses(ready) || w.misses(ln.ready):
		return errLate
	case len(ln.waiters) == maxInLine || q.waiting == maxWaiting:
		return errFull
	}
	if q.lines == nil {
		q.lines = map[lineID]*line{}
	}
	q.lines[id], w.line = ln, ln
	ln.waiters = append(ln.waiters, w)
	q.waiting++
	if len(ln.waiters) == 1 {
		w.tell(nil)
	}
	return nil
}

// leave takes w out of its line, and passes the turn on if w had it.
func (q *Queue) leave(id lineID, w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ln := w.line
	i := slices.Index(ln.waiters, w)
	ln.waiters = slices.Delete(ln.waiters, i, i+1)
	q.waiting--
	switch {
	case len(ln.waiters) == 0:
		delete(q.lines, id)
	case i == 0:
		ln.ready = time.Time{}
		ln.waiters[0].tell(nil)
	}
}

// postpone records that the line stands still until ready, and dismisses those
// who cannot wait so long. If the first is one of them, the line moves on.
func (q *Queue) postpone(ln *line, ready time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if first := ln.waiters[0]; first.misses(ready) {
		first.tell(errLate)
		return
	}
	ln.ready = ready
	for _, w := range ln.waiters[1:] {
		if w.misses(ready) {
			w.tell(errLate)
		}
	}
}

func (w *waiter) misses(t time.Time) bool {
	return !w.deadline.IsZero() && w.deadline.Before(t)
}

// tell signals w, under the queue's lock. An error that w has not yet read
// stands; an unread turn gives way to an error.
func (w *waiter) tell(err error) {
	select {
	case earlier := <-w.signal:
		if earlier != nil {
			err = earlier
		}
	default:
	}
	w.signal <- err
}

// await returns at w's next signal, or when timer fires.
func (w *waiter) await(ctx context.Context, timer <-chan time.Time) error {
	select {
	case err := <-w.signal:
		return err
	case <-timer:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
