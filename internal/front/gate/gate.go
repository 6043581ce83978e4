// Package gate holds what forward-auth and the middleware both do with a
// visitor's request: make its checks, and turn a visitor away.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/route"
)

// Decide makes the checks as one atomic batch, and returns the result that
// binds, with the batch's ticket. With no checks that is a bare "allowed", which
// yields no headers. With several it returns all their results too.
//
// A request that cannot be checked never passes: a limiter that has shut down
// or does not answer denies as unavailable. An error means that something is
// misconfigured.
func Decide(ctx context.Context, limiter api.Limiter, checks []api.Request) (api.Result, []api.Result, error) {
	res, all, err := decide(ctx, limiter, checks)
	if errors.Is(err, api.ErrClosed) || errors.Is(err, api.ErrUnavailable) || err != nil && ctx.Err() != nil {
		return api.Result{Reason: api.Unavailable}, nil, nil
	}
	return res, all, err
}

func decide(ctx context.Context, limiter api.Limiter, checks []api.Request) (res api.Result, all []api.Result, err error) {
	for i := range checks {
		checks[i].Detail = true // so that a denial can state its limit
	}
	switch len(checks) {
	case 0:
		return api.Result{Allowed: true}, nil, nil
	case 1:
		res, err = limiter.Check(ctx, checks[0])
		return res, nil, err
	}
	if all, err = limiter.Batch(ctx, checks, true); err == nil {
		res = *answer.Binding(all)
		res.Ticket = all[0].Ticket
	}
	return res, all, err
}

// renewalsPerLease leaves time for one renewal to fail.
const renewalsPerLease = 3

// RenewEvery returns how often to renew the ticket of a request with these results,
// or zero if it holds no slot.
func RenewEvery(results []api.Result) time.Duration {
	var shortest time.Duration
	for i := range results {
		for _, l := range results[i].Limits {
			if lease := l.Definition.Lease; lease > 0 {
				shortest = min(lease, cmp.Or(shortest, lease))
			}
		}
	}
	return shortest / renewalsPerLease
}

// denial is a problem in the form of RFC 9457. It is shown to visitors, so it
// names neither key nor policy.
type denial struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// Deny answers a visitor whose request was denied.
func Deny(w http.ResponseWriter, r *http.Request, res *api.Result) {
	Refuse(w, r, answer.Status(res), answer.Message(res))
}

// maxOrigin is room for the longest host name. An answer must stay small: nginx
// takes one that overflows its buffer for the failure of a node.
const maxOrigin = 300

// AllowOrigin lets the page that made r read a denial, which holds no secret.
// The application never sees the request, and so cannot. Without this the browser
// would report a network error. It leaves alone what a CORS handler has set.
func AllowOrigin(h http.Header, r *http.Request) {
	origin := r.Header.Get("Origin")
	if origin == "" || len(origin) > maxOrigin {
		return
	}
	if h.Get("Access-Control-Allow-Origin") == "" {
		h.Set("Access-Control-Allow-Origin", origin)
		h.Set("Access-Control-Allow-Credentials", "true")
	}
	h.Add("Access-Control-Expose-Headers", "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset, RateLimit, RateLimit-Policy")
}

// Refuse answers a visitor with a status and a message.
func Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	AllowOrigin(w.Header(), r)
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
