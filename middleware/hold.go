package middleware

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/gate"
)

// Settle says what a request really cost. Call it from the handler, with the
// request's context, as often as suits: the last figure for each unit is settled
// when the handler returns or panics. The cost that has no unit is called "cost".
//
// It reports whether the request has a ticket. For that a check must have Costs,
// say Reserve or take a slot, or the middleware must have Reserve set.
func Settle(ctx context.Context, costs map[string]int64) bool {
	h, ok := ctx.Value(holdKey{}).(*hold)
	if ok {
		h.mu.Lock()
		defer h.mu.Unlock()
		maps.Copy(h.costs, costs)
	}
	return ok
}

type holdKey struct{}

// hold is the ticket of a request whose handler is running.
type hold struct {
	m       *Middleware
	settler api.Settler
	ticket  string
	checks  []api.Request
	// ctx outlasts the request, since a caller who has gone still owes.
	ctx  context.Context
	stop context.CancelFunc // ends the renewals

	mu    sync.Mutex
	costs map[string]int64
}

// hold keeps a ticket until release.
func (m *Middleware) hold(ctx context.Context, ticket string, checks []api.Request, results []api.Result) *hold {
	settler, ok := m.limiter.(api.Settler)
	if !ok {
		m.unsettled.Log(m.logger(), "cannot settle: the limiter has no Settle and Renew methods")
		return nil
	}
	h := &hold{m: m, settler: settler, ticket: ticket, checks: checks, ctx: context.WithoutCancel(ctx), stop: func() {}, costs: make(map[string]int64)}
	if every := gate.RenewEvery(results); every > 0 {
		var running context.Context
		running, h.stop = context.WithCancel(h.ctx)
		go h.renew(running, every)
	}
	return h
}

// in returns the context for a handler, in which Settle finds the hold.
func (h *hold) in(ctx context.Context) context.Context { return context.WithValue(ctx, holdKey{}, h) }

func (h *hold) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	seen := &statusWriter{ResponseWriter: w}
	if h.m.Counts != nil {
		w = seen
	}
	defer func() { h.release(cmp.Or(seen.status, http.StatusInternalServerError)) }() // which a panic is
	next.ServeHTTP(w, r.WithContext(h.in(r.Context())))
	seen.note(http.StatusOK)
}

// call is serve for a gRPC handler.
func (h *hold) call(next func() error) error {
	status := http.StatusInternalServerError
	defer func() { h.release(status) }()
	err := next()
	status = httpStatus(err)
	return err
}

func (h *hold) renew(running context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-running.Done():
			return
		}
		_, err := h.settler.Renew(running, h.ticket)
		if err != nil && running.Err() == nil {
			h.m.unsettled.Log(h.m.logger(), "cannot renew a request's slot, which may go to another", slog.Any("error", err))
		}
		if errors.Is(err, api.ErrConflict) {
			return
		}
	}
}

// release settles the ticket of a request that was answered with an HTTP status.
func (h *hold) release(status int) {
	h.stop()
	h.mu.Lock()
	costs := maps.Clone(h.costs)
	h.mu.Unlock()
	if h.m.Counts != nil && !h.m.Counts(status) {
		costs = map[string]int64{algo.CostUnit: 0}
		for i := range h.checks {
			for unit := range h.checks[i].Costs {
				costs[unit] = 0
			}
		}
	}
	_, err := h.settler.Settle(h.ctx, h.ticket, costs)
	if err != nil {
		h.m.unsettled.Log(h.m.logger(), "cannot settle a request, so its estimate stands", slog.Any("error", err))
	}
	if errors.Is(err, api.ErrInvalid) { // the handler's mistake must not keep the slot
		_, _ = h.settler.Settle(h.ctx, h.ticket, nil)
	}
}
