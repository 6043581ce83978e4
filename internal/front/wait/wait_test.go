package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/wait"
	"github.com/weir/weir/internal/test/nodetest"
)

// A scene is a node whose key "a" has just been drained. It is unavailable until upAt.
type scene struct {
	*node.Node
	start, upAt time.Time
	checks      chan struct{}
}

func (s *scene) Check(ctx context.Context, req api.Request) (api.Result, error) {
	if s.checks <- struct{}{}; time.Now().Before(s.upAt) {
		return api.Result{Reason: api.Unavailable, Degraded: true}, nil
	}
	return s.Node.Check(ctx, req)
}

type outcome struct {
	after time.Duration
	err   error
}

func play(t *testing.T, script func(t *testing.T, s *scene)) {
	synctest.Test(t, func(t *testing.T) {
		policies := nodetest.Policies(t, "policies: {p: {limits: [{limit: 1, per: 1s, burst: 3}]}}")
		s := &scene{Node: nodetest.StartIn(t, node.Environment{Partitions: 2}, node.Config{Policies: policies}), checks: make(chan struct{}, 100)}
		<-s.Ready()
		s.start = time.Now()
		expect(t, s.call(t.Context(), "a", 3), 0, nil)
		<-s.checks
		script(t, s)
	})
}

// call starts a Wait, and returns once it has ended or is queued.
func (s *scene) call(ctx context.Context, key string, cost int64) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		err := wait.Wait(ctx, s, s.WaitsEnded(), api.Request{Policy: "p", Key: key, Cost: cost})
		done <- outcome{time.Since(s.start), err}
	}()
	synctest.Wait()
	return done
}

func (s *scene) do(t *testing.T, op algo.Op, cost int64) api.Result {
	res, err := s.Do(t.Context(), op, &api.Request{Policy: "p", Key: "a", Cost: cost})
	if err != nil {
		t.Fatal(err)
	}
	return res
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

func TestCallersPassInOrderAndNonePolls(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		large, small := s.call(t.Context(), "a", 3), s.call(t.Context(), "a", 1)
		time.Sleep(2 * time.Second) // there are tokens for a newcomer, who must not take them
		if res := s.do(t, algo.Check, 1); res.Allowed || res.RetryAfter != 3*time.Second {
			t.Errorf("a check that does not wait got %+v", res)
		}
		newcomer := s.call(t.Context(), "a", 1)
		expect(t, s.call(t.Context(), "b", 1), 2*time.Second, nil)
		expect(t, large, 3*time.Second, nil)
		expect(t, small, 4*time.Second, nil)
		expect(t, newcomer, 5*time.Second, nil)
		if len(s.checks) != 4 {
			t.Errorf("four callers made %d checks", len(s.checks))
		}
	})
}

func TestHopelessWaitsFailAtOnce(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		expect(t, s.call(t.Context(), "a", 4), 0, api.ErrInvalid)
		expect(t, s.call(t.Context(), "", 1), 0, api.ErrInvalid)
		expect(t, s.call(within(t, 999*time.Millisecond), "a", 1), 0, context.DeadlineExceeded)

		first, second := s.call(t.Context(), "a", 2), s.call(t.Context(), "a", 3)
		expect(t, s.call(t.Context(), "a", 4), 0, api.ErrInvalid)
		expect(t, s.call(within(t, 5999*time.Millisecond), "a", 1), 0, context.DeadlineExceeded)
		expect(t, first, 2*time.Second, nil)
		expect(t, second, 5*time.Second, nil)
	})
}

func TestTheTurnPassesOnWhenTheFirstGivesUp(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := s.call(ctx, "a", 1)
		late, patient := s.call(within(t, 4500*time.Millisecond), "a", 3), s.call(t.Context(), "a", 1)
		time.Sleep(500 * time.Millisecond)
		s.do(t, algo.Charge, 2)
		cancel()
		expect(t, cancelled, 500*time.Millisecond, context.Canceled)
		expect(t, late, 500*time.Millisecond, context.DeadlineExceeded)
		expect(t, patient, 3*time.Second, nil)
	})
}

func TestARefundIsNoticedAtOnce(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		waiter := s.call(t.Context(), "a", 3)
		s.do(t, algo.Refund, 3)
		expect(t, waiter, 0, nil)
	})
}

func TestAWaitMayBeLongerThanAChecks(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.do(t, algo.Charge, 399)
		if expect(t, s.call(t.Context(), "a", 1), 400*time.Second, nil); len(s.checks) != 2 {
			t.Errorf("it took %d checks", len(s.checks))
		}
	})
}

func TestBacksOffWhileUnavailable(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.upAt = s.start.Add(10 * time.Second)
		got := <-s.call(t.Context(), "b", 1)
		if got.err != nil || got.after > 11*time.Second || len(s.checks) > 20 {
			t.Errorf("passed after %v and %d checks, with error %v", got.after, len(s.checks), got.err)
		}
	})
}

func TestAQueueIsBoundedAndAShutdownEmptiesIt(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		const room, extra = 4096, 10
		req := api.Request{Policy: "slots", Key: "a", Wait: time.Minute, Limits: []algo.Limit{{Algorithm: algo.Concurrency, Limit: 1, Lease: time.Hour}}}
		ended := make(chan error, 1+room+extra)
		for range cap(ended) {
			go func() { _, err := s.Node.Check(t.Context(), req); ended <- err }()
		}
		if synctest.Wait(); len(ended) != 1+extra {
			t.Fatalf("%d were answered at once", len(ended))
		}
		s.EndWaits()
		for i := range cap(ended) {
			if err := <-ended; errors.Is(err, api.ErrClosed) != (i > extra) {
				t.Fatalf("caller %d got %v", i, err)
			}
		}
		expect(t, s.call(t.Context(), "a", 1), 0, api.ErrClosed)
	})
}
