// Package forwardauth tells a proxy whether to let a visitor's request through.
//
// The proxy copies the visitor's query, Authorization, Origin and Host into its
// question, so nothing here takes a setting or a permission from them.
package forwardauth

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/gate"
	"github.com/weir/weir/internal/front/route"
	"github.com/weir/weir/policy"
)

// TokenHeader carries the API token of a caller that is not a trusted proxy.
const TokenHeader = "X-Weir-Token"

var (
	errStranger = fmt.Errorf("%w: forward-auth answers only trusted proxies; add this one to trusted_proxies, or send the API token in %s", access.ErrUnauthenticated, TokenHeader)
	errNoMethod = fmt.Errorf("%w: X-Forwarded-Method is missing; have the proxy send the visitor's method in it", api.ErrInvalid)
	errNoURI    = fmt.Errorf("%w: X-Forwarded-Uri is missing; have the proxy send the visitor's path and query in it", api.ErrInvalid)
)

// Service answers forward-auth requests. Its handlers write a decision, or else
// write nothing and return an error, which the server answers like any other.
type Service struct {
	Limiter  api.Limiter
	Policies func() *policy.Set
	Guard    *access.Guard
	// IETFHeaders adds the RateLimit and RateLimit-Policy fields.
	IETFHeaders bool
	Logger      *slog.Logger

	unlisted gate.Unlisted
}

// Ignored returns how many requests had an X-Forwarded-For from an untrusted peer.
func (s *Service) Ignored() uint64 { return s.unlisted.Count() }

// Auth answers 200, or the denial as the visitor is to see it.
func (s *Service) Auth(w http.ResponseWriter, r *http.Request) error {
	res, err := s.decide(w.Header(), r)
	if err == nil && !res.Allowed {
		gate.Refuse(w, answer.Status(&res), answer.Message(&res))
	}
	return err
}

// Nginx answers 200 or 403. Its auth_request takes any other denial for a fault
// and drops the body, so the status and the message travel as headers.
func (s *Service) Nginx(w http.ResponseWriter, r *http.Request) error {
	res, err := s.decide(w.Header(), r)
	if err == nil && !res.Allowed {
		w.Header().Set("X-Weir-Status", strconv.Itoa(answer.Status(&res)))
		w.Header().Set("X-Weir-Message", answer.Message(&res))
		// With no body to discard, nginx keeps the connection.
		w.WriteHeader(http.StatusForbidden)
	}
	return err
}

func (s *Service) decide(out http.Header, r *http.Request) (api.Result, error) {
	routes := s.Policies().Routes()
	req := route.Request{
		Method: last(r.Header, "X-Forwarded-Method"),
		Host:   cmp.Or(last(r.Header, "X-Forwarded-Host"), r.Host),
		URI:    last(r.Header, "X-Forwarded-Uri"),
		Header: r.Header,
		Peer:   gate.Peer(r),
	}
	s.unlisted.Note(s.Logger, routes, &req)
	// A browser sends neither header to another site without a preflight. That
	// lacks them too, so it is refused, and a page cannot spend anyone's quota.
	switch {
	case !routes.Trusts(req.Peer) && !s.Guard.Knows(last(r.Header, TokenHeader)):
		return api.Result{}, errStranger
	case req.Method == "":
		return api.Result{}, errNoMethod
	case req.URI == "":
		return api.Result{}, errNoURI
	}
	var match route.Match
	routes.Match(&req, &match)
	res, err := gate.Decide(r.Context(), s.Limiter, match.Checks)
	if err == nil {
		answer.Headers(out, &res, s.IETFHeaders)
	}
	return res, err
}

// last returns a header's last value: a proxy that adds to a header in place
// of overwriting it writes after the visitor.
func last(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
