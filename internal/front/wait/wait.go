// Package wait queues callers until a limiter allows them.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/api"
)

// The pauses between checks whose answers name no time to retry.
const (
	minBackoff = 25 * time.Millisecond
	maxBackoff = time.Second
)

var (
	errNever = fmt.Errorf("%w: the cost exceeds the limit, so no wait can help; lower the cost or raise the limit", api.ErrInvalid)
	errLate  = fmt.Errorf("the limit would not allow the request in time: %w", context.DeadlineExceeded)
	errFull  = fmt.Errorf("%w: too many callers are waiting already; try again later", api.ErrUnavailable)
)

// Wait returns nil once l has allowed and charged req. Callers that must wait
// for one key are served in order, and only the first of them asks l.
//
// It fails at once with api.ErrInvalid if the cost can never pass, with
// context.DeadlineExceeded if ctx would end first, and with api.ErrUnavailable
// if the queue is full.
func (q *Queue) Wait(ctx context.Context, l api.Limiter, req api.Request) error {
	id := lineID{req.Policy, req.Key}
	// A newcomer must not take what those in line are waiting for. It peeks, to
	// learn whether there is any use in joining them.
	first, behind := req, q.hasLine(id)
	first.Peek = req.Peek || behind
	allowed, pause, err := try(ctx, l, first, minBackoff)
	if err != nil || allowed && !behind {
		return err
	}
	w := &waiter{signal: make(chan error, 1)}
	w.deadline, _ = ctx.Deadline()
	ready := time.Now().Add(pause)
	if err := q.join(id, w, ready); err != nil {
		return err
	}
	defer q.leave(id, w)
	if err := w.await(ctx, nil); err != nil {
		return err
	}
	if behind {
		ready = time.Time{} // those ahead have spent since the peek
	}
	return q.poll(ctx, l, req, w, ready)
}

// poll is the turn of the first in line: it checks at ready, and again each
// time that the answer names, until it is allowed.
func (q *Queue) poll(ctx context.Context, l api.Limiter, req api.Request, w *waiter, ready time.Time) error {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		if pause := time.Until(ready); pause > 0 {
			q.postpone(w.line, ready)
			if err := w.await(ctx, time.After(pause)); err != nil {
				return err
			}
		}
		allowed, pause, err := try(ctx, l, req, backoff)
		if err != nil || allowed {
			return err
		}
		ready = time.Now().Add(pause)
	}
}

// try makes one check, and says how long to pause if it was denied.
func try(ctx context.Context, l api.Limiter, req api.Request, backoff time.Duration) (allowed bool, pause time.Duration, err error) {
	if err := ctx.Err(); err != nil {
		return false, 0, err
	}
	res, err := l.Check(ctx, req)
	switch {
	case errors.Is(err, api.ErrUnavailable):
		return false, backoff, nil
	case err != nil || res.Allowed:
		return err == nil, 0, err
	case res.Reason == api.CostExceedsLimit:
		return false, 0, errNever
	case res.RetryAfter > 0:
		return false, res.RetryAfter, nil
	}
	return false, backoff, nil
}
