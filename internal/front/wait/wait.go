// Package wait turns a check that waits at its key's holder into Go's Wait, which
// lasts as long as its context.
package wait

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/api"
)

// The pauses between checks while the limiter is out of reach.
const (
	minBackoff = 25 * time.Millisecond
	maxBackoff = time.Second
)

var (
	errNever = fmt.Errorf("%w: the cost exceeds the limit, so no wait can help; lower the cost or raise the limit", api.ErrInvalid)
	errLate  = fmt.Errorf("the limit would not allow the request in time: %w", context.DeadlineExceeded)
)

// Wait returns nil once l has allowed and charged req. That takes one check, unless
// the wait is longer than api.MaxWait, the queue is full or l is out of reach.
//
// It fails at once with api.ErrInvalid if the cost can never pass, with
// context.DeadlineExceeded if ctx would end first, and with api.ErrClosed once
// closed is.
func Wait(ctx context.Context, l api.Limiter, closed <-chan struct{}, req api.Request) error {
	deadline, timed := ctx.Deadline()
	for backoff := minBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		if req.Wait = api.MaxWait; timed {
			req.Wait = min(max(time.Until(deadline), 0), api.MaxWait)
		}
		res, err := l.Check(ctx, req)
		switch {
		case errors.Is(err, api.ErrUnavailable):
		case err != nil || res.Allowed:
			return err
		case res.Reason == api.CostExceedsLimit:
			return errNever
		case timed && res.RetryAfter > time.Until(deadline):
			return errLate
		}
		select {
		case <-time.After(max(res.RetryAfter-api.MaxWait/2, backoff)):
		case <-ctx.Done():
		case <-closed:
			return api.ErrClosed
		}
	}
	return ctx.Err()
}
