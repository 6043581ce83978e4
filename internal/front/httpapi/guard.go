package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/front/access"
)

// Class says who may reach a path.
type Class uint8

// The classes, from the most guarded to the least.
const (
	// Admin needs the admin token: reset, override, and all that shows keys.
	Admin Class = iota
	// API needs the API token, if one is set.
	API
	// Open needs no token, but is closed to other sites' pages in a browser.
	Open
	// Unguarded is for health probes, and for handlers that do their own
	// checking because Host, Origin and Authorization are a visitor's.
	Unguarded
)

func (s *Server) guard(class Class, next http.Handler) http.Handler {
	if class == Unguarded {
		return next
	}
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		if err := s.admit(class, r); err != nil {
			return err
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

func (s *Server) admit(class Class, r *http.Request) error {
	guard, token := s.config.Guard, access.Bearer(r.Header.Get("Authorization"))
	// A stranger's page has no token, so one that has is let through: that is
	// how a reverse proxy or a browser extension reaches a loopback node.
	if err := s.checkBrowser(r); err != nil && !guard.Knows(token) {
		return err
	}
	switch class {
	case Admin:
		return guard.Admin(token)
	case API:
		return guard.API(token)
	}
	return nil
}

// checkBrowser refuses what a page on another site could make a browser send.
func (s *Server) checkBrowser(r *http.Request) error {
	if s.origins.Check(r) != nil {
		return problemf(http.StatusForbidden, "Origin: a page on another site may not call this node; call it from your server")
	}
	// Over TLS the certificate already stops a rebound name.
	if s.config.Loopback && r.TLS == nil && !isLocalHost(r.Host) {
		return problemf(http.StatusForbidden,
			"Host: %.100q is refused on loopback, as a guard against DNS rebinding; use localhost or an IP address, or send a token", r.Host)
	}
	return nil
}

// isLocalHost reports whether host is one that no DNS server can give away.
func isLocalHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	// No browser leaves Host out, though an HTTP/1.0 probe does.
	return name == "" || strings.EqualFold(name, "localhost")
}
