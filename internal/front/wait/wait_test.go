package wait

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// bucket is a limiter of one token bucket for every key: 1 a second, burst 3.
// It is unavailable until upAt.
type bucket struct {
	api.Limiter
	limits *algo.Limits
	upAt   time.Time

	mu            sync.Mutex
	usage         map[string]*algo.Usage
	checks, peeks int
}

func newBucket(t *testing.T) *bucket {
	limits, err := algo.NewLimits([]algo.Limit{{Limit: 1, Per: time.Second, Burst: 3}}, false)
	if err != nil {
		t.Fatal(err)
	}
	return &bucket{limits: limits, usage: map[string]*algo.Usage{"a": {}, "b": {}}}
}

func (b *bucket) Check(_ context.Context, req api.Request) (api.Result, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	call := algo.Call{Limits: b.limits, Cost: max(req.Cost, 1)}
	if req.Peek {
		call.Op = algo.Peek
		b.peeks++
	} else {
		b.checks++
	}
	if b.usage[req.Key] == nil {
		return api.Result{}, api.ErrInvalid
	}
	now := time.Now()
	if now.Before(b.upAt) {
		return api.Result{Reason: api.Unavailable, Degraded: true}, nil
	}
	d := b.usage[req.Key].Apply(&call, algo.Time{Mono: now.UnixNano(), Wall: now.UnixNano()}, nil)
	res := api.Result{Allowed: d.Allowed, RetryAfter: d.RetryAfter}
	if d.Never {
		res.Reason = api.CostExceedsLimit
	}
	return res, nil
}

// A scene is a queue in front of a bucket whose key "a" has just been drained.
type scene struct {
	Queue
	*bucket
	start time.Time
}

type outcome struct {
	after time.Duration
	err   error
}

func play(t *testing.T, script func(t *testing.T, s *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{bucket: newBucket(t), start: time.Now()}
		expect(t, s.call(t.Context(), "a", 3), 0, nil)
		s.checks = 0
		script(t, s)
		synctest.Wait()
		if len(s.lines) != 0 || s.waiting != 0 {
			t.Errorf("%d lines and %d waiters are left behind", len(s.lines), s.waiting)
		}
	})
}

// call starts a Wait, and returns once it has ended or is queued.
func (s *scene) call(ctx context.Context, key string, cost int64) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		err := s.Wait(ctx, s.bucket, api.Request{Policy: "p", Key: key, Cost: cost})
		done <- outcome{time.Since(s.start), err}
	}()
	synctest.Wait()
	return done
}

func expect(t *testing.T, done <-chan outcome, after time.Duration, err error) {
	t.Helper()
	if got := <-done; got.after != after || !errors.Is(got.err, err) {
		t.Errorf("ended after %v with %v, want %v and %v", got.after, got.err, after, err)
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestCallersPassInOrderAndOnlyTheFirstPolls(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		large, small := s.call(t.Context(), "a", 3), s.call(t.Context(), "a", 1)
		time.Sleep(2 * time.Second) // there are tokens for a newcomer, who must not take them
		newcomer := s.call(t.Context(), "a", 1)
		expect(t, s.call(t.Context(), "b", 1), 2*time.Second, nil)
		expect(t, large, 3*time.Second, nil)
		expect(t, small, 4*time.Second, nil)
		expect(t, newcomer, 5*time.Second, nil)
		if s.checks != 7 || s.peeks != 2 {
			t.Errorf("%d checks and %d peeks, want two checks for each who waited, one for b, and a peek for each who joined", s.checks, s.peeks)
		}
	})
}

func TestHopelessWaitsFailAtOnce(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		expect(t, s.call(t.Context(), "a", 4), 0, errNever)
		expect(t, s.call(t.Context(), "", 1), 0, api.ErrInvalid)
		expect(t, s.call(within(t, 999*time.Millisecond), "a", 1), 0, context.DeadlineExceeded)

		first := s.call(t.Context(), "a", 2)
		expect(t, s.call(t.Context(), "a", 4), 0, errNever)
		expect(t, s.call(within(t, 1500*time.Millisecond), "a", 1), 0, context.DeadlineExceeded)
		second := s.call(t.Context(), "a", 3)
		third := s.call(within(t, 4*time.Second), "a", 1)
		expect(t, first, 2*time.Second, nil)
		expect(t, third, 2*time.Second, context.DeadlineExceeded) // as soon as second's wait is known
		expect(t, second, 5*time.Second, nil)
	})
}

func TestTheTurnPassesOnWhenTheFirstGivesUp(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := s.call(ctx, "a", 1)
		late, patient := s.call(within(t, 3500*time.Millisecond), "a", 3), s.call(t.Context(), "a", 1)
		time.Sleep(500 * time.Millisecond)
		s.usage["a"].Apply(&algo.Call{Op: algo.Charge, Limits: s.limits, Cost: 1}, algo.Time{Mono: time.Now().UnixNano()}, nil)
		cancel()
		expect(t, cancelled, 500*time.Millisecond, context.Canceled)
		expect(t, late, 500*time.Millisecond, context.DeadlineExceeded)
		expect(t, patient, 2*time.Second, nil)
	})
}

func TestBacksOffWhileUnavailable(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.upAt = s.start.Add(10 * time.Second)
		got := <-s.call(t.Context(), "b", 1)
		if got.err != nil || got.after > 10*time.Second+maxBackoff || s.checks > 20 {
			t.Errorf("passed after %v and %d checks, with error %v", got.after, s.checks, got.err)
		}
	})
}

func TestALineIsBoundedAndCloseEmptiesIt(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		errs := make([]error, maxInLine)
		var callers sync.WaitGroup
		for i := range errs {
			callers.Go(func() { errs[i] = s.Wait(t.Context(), s.bucket, api.Request{Policy: "p", Key: "a"}) })
		}
		synctest.Wait()
		expect(t, s.call(t.Context(), "a", 1), 0, api.ErrUnavailable)
		s.Close()
		callers.Wait()
		if i := slices.IndexFunc(errs, func(err error) bool { return !errors.Is(err, api.ErrClosed) }); i >= 0 {
			t.Errorf("caller %d got %v, want ErrClosed", i, errs[i])
		}
		expect(t, s.call(t.Context(), "a", 1), 0, api.ErrClosed)
	})
}
