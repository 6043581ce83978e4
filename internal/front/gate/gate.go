// Package gate holds what forward-auth and the middleware both do with a
// visitor's request: make its checks, and turn a visitor away.
package gate

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/route"
)

// Decide makes the checks as one atomic batch, and returns the result that
// binds. With no checks that is a bare "allowed", which yields no headers.
//
// A request that cannot be checked never passes: a limiter that has shut down
// or does not answer denies as unavailable. An error means that something is
// misconfigured.
func Decide(ctx context.Context, limiter api.Limiter, checks []api.Request) (api.Result, error) {
	res, err := decide(ctx, limiter, checks)
	if errors.Is(err, api.ErrClosed) || errors.Is(err, api.ErrUnavailable) || err != nil && ctx.Err() != nil {
		return api.Result{Reason: api.Unavailable}, nil
	}
	return res, err
}

func decide(ctx context.Context, limiter api.Limiter, checks []api.Request) (api.Result, error) {
	for i := range checks {
		checks[i].Detail = true // so that a denial can state its limit
	}
	switch len(checks) {
	case 0:
		return api.Result{Allowed: true}, nil
	case 1:
		return limiter.Check(ctx, checks[0])
	}
	results, err := limiter.Batch(ctx, checks, true)
	if err != nil {
		return api.Result{}, err
	}
	return *answer.Binding(results), nil
}

// denial is a problem in the form of RFC 9457. It is shown to visitors, so it
// names neither key nor policy.
type denial struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// Refuse answers a visitor with a status and a message.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A visitor who has gone cannot be told.
	_ = json.NewEncoder(w).Encode(denial{http.StatusText(status), status, message})
}

// Peer returns the address that r came from. Whoever reaches a Unix socket is
// on this host, and counts as loopback.
func Peer(r *http.Request) netip.Addr {
	if r.RemoteAddr == "" || r.RemoteAddr == "@" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return route.ParseAddr(r.RemoteAddr)
}

// Warning counts something that a visitor can cause at will, and logs it at
// most once a minute. The zero value is ready for use.
type Warning struct {
	count  atomic.Uint64
	setUp  sync.Once
	logged rate.Sometimes
}

// Log counts one more, and logs it with the total unless it was logged lately.
func (w *Warning) Log(logger *slog.Logger, message string, detail slog.Attr) {
	total := w.count.Add(1)
	w.setUp.Do(func() { w.logged.Interval = time.Minute })
	w.logged.Do(func() { logger.Warn(message, detail, "total", total) })
}

// Count returns how often it has happened.
func (w *Warning) Count() uint64 { return w.count.Load() }

// Unlisted is the warning of an X-Forwarded-For that does not count.
type Unlisted struct{ Warning }

// Note warns if req has one.
func (u *Unlisted) Note(logger *slog.Logger, routes *route.Table, req *route.Request) {
	if routes.Ignores(req) {
		u.Log(logger, "X-Forwarded-For ignored: if this peer is your proxy, add it to trusted_proxies, or all its visitors share one address",
			slog.Any("peer", req.Peer))
	}
}
