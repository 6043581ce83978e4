package httpapi

import (
	"net"
	"net/http"
	"strconv"

	"github.com/weir/weir/internal/front/forwardauth"
)

// routeForwardAuth mounts forward-auth outside the other guards, since Host,
// Origin and Authorization are a visitor's there.
func (s *Server) routeForwardAuth() {
	c := &s.config
	s.auth = &forwardauth.Service{Limiter: c.Node, Policies: c.Node.Policies, Guard: c.Guard, IETFHeaders: c.IETFHeaders, Logger: c.Logger}
	s.Handle("/v1/auth", Unguarded, s.unlessRebound(s.auth.Auth))
	s.Handle("/v1/auth/nginx", Unguarded, s.unlessRebound(s.auth.Nginx))
}

// IgnoredForwardedFor returns how many forward-auth requests had an
// X-Forwarded-For from a peer that is not a trusted proxy.
func (s *Server) IgnoredForwardedFor() uint64 { return s.auth.Ignored() }

// unlessRebound refuses a page whose name was rebound to loopback, where it
// would pass for a trusted proxy. Its Host gives it away by having this very
// port; a visitor's has the proxy's port, or none.
func (s *Server) unlessRebound(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.config.Loopback && r.TLS == nil && hasOwnPort(r) && !isLocalHost(r.Host) && !s.config.Guard.Knows(r.Header.Get(forwardauth.TokenHeader)) {
			return problemf(http.StatusForbidden,
				"Host: %.100q is refused on loopback, as a guard against DNS rebinding; use localhost or an IP address, or send %s", r.Host, forwardauth.TokenHeader)
		}
		return next(w, r)
	}
}

func hasOwnPort(r *http.Request) bool {
	_, port, err := net.SplitHostPort(r.Host)
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && ok && port == strconv.Itoa(local.Port)
}
