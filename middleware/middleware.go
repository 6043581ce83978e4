// Package middleware limits the requests to a net/http handler or a gRPC
// server, through an embedded node or a client.
//
// A gRPC call counts as the HTTP request that it is: a POST to
// /package.Service/Method, with its metadata as headers.
package middleware

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/gate"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

// Middleware limits requests. Make one with ByRoutes, ByKey or ByChecks, and
// set its fields before it serves.
type Middleware struct {
	// Policies gives trusted_proxies, client_ip and exempt, and to ByRoutes the
	// routes. ByKey and ByChecks start with the defaults.
	Policies func() *policy.Set
	// IETFHeaders adds the RateLimit and RateLimit-Policy fields.
	IETFHeaders bool
	// NamedHeaders adds X-RateLimit-Limit-NAME, -Remaining-NAME and -Reset-NAME
	// for each limit.
	NamedHeaders bool
	// Counts picks the responses that count, by their HTTP status. Every request is
	// charged before its handler runs, and the others are given back afterwards.
	// Nil means that all count.
	Counts func(status int) bool
	// Reserve gives every request a ticket, so that its handler can call Settle.
	Reserve bool
	// Denied writes the answer to a denied HTTP request, whose limit headers are
	// already set. Nil means application/problem+json, which any origin may read.
	Denied func(http.ResponseWriter, *http.Request, api.Result)
	// Logger is told of misconfigured proxies and of requests that could not be
	// checked or settled, at most once a minute each. Nil means no log.
	Logger *slog.Logger

	limiter             api.Limiter
	checks              func(*http.Request, *route.Table, *route.Request) []api.Request
	proxies             gate.ProxyWarnings
	failures, unsettled gate.Warning
}

// ByRoutes applies the routes and every_request of the policies, which it asks
// for on each request. Pass a node's Policies method, and it follows reloads.
func ByRoutes(limiter api.Limiter, policies func() *policy.Set) *Middleware {
	checks := func(_ *http.Request, routes *route.Table, req *route.Request) []api.Request {
		var match route.Match
		routes.Match(req, &match)
		return match.Checks
	}
	return &Middleware{Policies: policies, limiter: limiter, checks: checks}
}

// ByKey checks each request against one policy. Where key is nil or returns "",
// the client's IP address is the key. Pass a secret through Credential. A CORS
// preflight for which key returns "" gets the allowance of preflights instead.
func ByKey(limiter api.Limiter, policy string, key func(*http.Request) string) *Middleware {
	return ByChecks(limiter, func(r *http.Request) []api.Request {
		check := api.Request{Policy: policy}
		if key != nil {
			check.Key = key(r)
			if check.Key == "" && route.IsPreflight(r.Method, r.Header) {
				check = route.PreflightCheck()
			}
		}
		return []api.Request{check}
	})
}

// ByChecks makes the checks that a function returns, as one atomic batch. With
// none the request passes. An empty Key means the client's IP address.
func ByChecks(limiter api.Limiter, checks func(*http.Request) []api.Request) *Middleware {
	keyed := func(r *http.Request, routes *route.Table, req *route.Request) []api.Request {
		if routes.Exempts(req) {
			return nil
		}
		var batch []api.Request // a copy, since the function may return a slice that requests share
		for _, check := range checks(r) {
			check.Key = routes.Key(req, check.Key)
			batch = append(batch, check)
		}
		return batch
	}
	defaults := policy.Default()
	return &Middleware{Policies: func() *policy.Set { return defaults }, limiter: limiter, checks: keyed}
}

// Credential returns the key under which to limit a secret without storing it:
// "sha256:" and its digest, as for a route's header:NAME. For "" it returns "".
func Credential(secret string) string {
	if secret == "" {
		return ""
	}
	return route.Digest(secret)
}

// IgnoredForwardedFor returns how many requests had the client header from a
// peer that is not trusted. A rising count usually means an unlisted proxy.
func (m *Middleware) IgnoredForwardedFor() uint64 { return m.proxies.Untrusted.Count() }

// WrongClientHeader returns in how many requests a trusted proxy named the client
// in a well-known header, and not in the one that client_ip gives.
func (m *Middleware) WrongClientHeader() uint64 { return m.proxies.WrongHeader.Count() }

// Handler limits next. Every response to a limited request has the
// X-RateLimit headers. A denial is a 429 with Retry-After, or a 503 where the
// failure mode is to deny. A request holds its slots until next returns.
func (m *Middleware) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		res, h, err := m.decide(r, w.Header())
		switch {
		case err != nil:
			gate.Refuse(w, r, http.StatusInternalServerError, misconfigured)
		case h != nil:
			h.serve(next, w, r)
		case res.Allowed:
			next.ServeHTTP(w, r)
		case m.Denied != nil:
			m.Denied(w, r, res)
		default:
			gate.Deny(w, r, &res)
		}
	})
}

// misconfigured is all that a visitor learns of an error.
const misconfigured = "The rate limiter is misconfigured. The middleware's Logger has the error."

var noLog = slog.New(slog.DiscardHandler)

func (m *Middleware) logger() *slog.Logger { return cmp.Or(m.Logger, noLog) }

// decide checks r, and puts the limit headers in out. If r gets a ticket, the
// caller must release the hold.
func (m *Middleware) decide(r *http.Request, out http.Header) (api.Result, *hold, error) {
	logger, routes := m.logger(), m.Policies().Routes()
	req := route.Request{Method: r.Method, Host: r.Host, URI: r.URL.RequestURI(), Header: r.Header, Peer: gate.Peer(r)}
	m.proxies.Note(logger, routes, &req)
	checks, ctx := m.checks(r, routes, &req), r.Context()
	for i := range checks {
		checks[i].Reserve = checks[i].Reserve || checks[i].Costs != nil || m.Reserve || m.Counts != nil
	}
	if ctx.Done() != nil && len(checks) > 0 && checks[0].Wait == 0 {
		// A caller who hangs up, or already has, must not leave a slot that nobody knows of.
		ctx = context.WithoutCancel(ctx)
	}
	res, all, err := gate.Decide(ctx, m.limiter, checks)
	if err != nil {
		m.failures.Log(logger, "request refused: its rate limit could not be checked", slog.Any("error", err))
		return res, nil, err
	}
	answer.Headers(out, &res, m.IETFHeaders)
	if all == nil {
		all = []api.Result{res}
	}
	if m.NamedHeaders {
		answer.NamedHeaders(out, all)
	}
	if res.Ticket == "" {
		return res, nil, nil
	}
	return res, m.hold(r.Context(), res.Ticket, checks, all), nil
}
