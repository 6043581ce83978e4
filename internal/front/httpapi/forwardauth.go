package httpapi

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/answer"
	"github.com/weir/weir/internal/front/gate"
	"github.com/weir/weir/internal/front/route"
)

// Forward-auth tells a proxy whether to let a visitor's request through. The
// proxy copies the visitor's headers into its question, so nothing here takes a
// setting or a permission from Authorization, Origin or Host.
//
// Each way of describing a request has a path of its own. If one path took
// whichever headers were there, a visitor could add those that the proxy does not
// overwrite, and describe some other request.

const (
	// tokenHeader carries the API token of a caller that is not a trusted proxy.
	tokenHeader = "X-Weir-Token"
	// envoyPrefix is followed by the visitor's path and query.
	envoyPrefix = "/v1/auth/envoy"
)

// describer fills in the method, host and URI of the visitor's request.
//
// Each one requires a header that a browser sends to another site only after a
// preflight. That lacks the header and is refused, so a page cannot spend quotas.
type describer func(r *http.Request, req *route.Request) error

// denier writes a denial in the form that a proxy understands.
type denier func(w http.ResponseWriter, r *http.Request, res *api.Result)

func (s *Server) routeForwardAuth() {
	s.envoyAuth = s.forwardAuth(describeEnvoy, denyForEnvoy)
	s.Handle("/v1/auth", Unguarded, s.forwardAuth(describeForwarded, gate.Deny))
	s.Handle("/v1/auth/nginx", Unguarded, s.forwardAuth(describeForwarded, denyForNginx))
	s.Handle("/v1/auth/ingress-nginx", Unguarded, s.forwardAuth(describeIngressNginx, denyForNginx))
	s.Handle(envoyPrefix+"/", Unguarded, s.envoyAuth)
}

func (s *Server) forwardAuth(describe describer, deny denier) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		routes, req := s.node.Policies().Routes(), route.Request{Header: r.Header, Peer: gate.Peer(r)}
		s.warnings.Note(s.config.Logger, routes, &req)
		if err := s.admitProxy(r, routes, &req); err != nil {
			return err
		}
		if err := describe(r, &req); err != nil {
			return err
		}
		var match route.Match
		routes.Match(&req, &match)
		res, _, err := gate.Decide(r.Context(), s.node, match.Checks)
		if err != nil {
			return err
		}
		if answer.Headers(w.Header(), &res, s.config.IETFHeaders); !res.Allowed {
			deny(w, r, &res)
		}
		return nil
	}
}

func (s *Server) admitProxy(r *http.Request, routes *route.Table, req *route.Request) error {
	// A page whose name was rebound to loopback would pass for a trusted proxy. Its
	// Host gives it away by having this very port; a visitor's has the proxy's, or none.
	rebound := s.config.Loopback && r.TLS == nil && hasOwnPort(r) && !isLocalHost(r.Host)
	switch {
	case routes.Trusts(req.Peer) && !rebound, s.config.Guard.Knows(last(r.Header, tokenHeader)):
		return nil
	case rebound:
		return problemf(http.StatusForbidden,
			"Host: %.100q is refused on loopback, as a guard against DNS rebinding; use localhost or an IP address, or send %s", r.Host, tokenHeader)
	}
	return fmt.Errorf("%w: forward-auth answers only trusted proxies; add %s to trusted_proxies, or send the API token in %s",
		access.ErrUnauthenticated, req.Peer, tokenHeader)
}

func hasOwnPort(r *http.Request) bool {
	_, port, err := net.SplitHostPort(r.Host)
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && ok && port == strconv.Itoa(local.Port)
}

func describeForwarded(r *http.Request, req *route.Request) error {
	req.Method, req.Host, req.URI = last(r.Header, "X-Forwarded-Method"), cmp.Or(last(r.Header, "X-Forwarded-Host"), r.Host), last(r.Header, "X-Forwarded-Uri")
	switch {
	case (req.Method == "" || req.URI == "") && last(r.Header, "X-Original-Url") != "":
		return invalidf("X-Forwarded-Method or X-Forwarded-Uri is missing; ingress-nginx must ask /v1/auth/ingress-nginx")
	case req.Method == "":
		return invalidf("X-Forwarded-Method is missing; have the proxy send the visitor's method in it")
	case req.URI == "":
		return invalidf("X-Forwarded-Uri is missing; have the proxy send the visitor's path and query in it")
	}
	return nil
}

// describeIngressNginx reads a URL that is $scheme://$http_host$request_uri. That
// Host header may hold anything but a slash, and need not be the host by which
// nginx routed, which is why auth-url can pass $host too.
func describeIngressNginx(r *http.Request, req *route.Request) error {
	_, rest, _ := strings.Cut(last(r.Header, "X-Original-Url"), "://")
	slash := strings.IndexByte(rest, '/')
	if req.Method = last(r.Header, "X-Original-Method"); req.Method == "" || slash < 0 {
		return invalidf("X-Original-Method or X-Original-URL is missing; have the proxy send the visitor's method and whole URL in them")
	}
	req.Host, req.URI = rest[:slash], rest[slash:]
	if host, ok := strings.CutPrefix(r.URL.RawQuery, "host="); ok {
		req.Host = host
	}
	return nil
}

// describeEnvoy reads the question of Envoy's ext_authz, which is the visitor's
// own request with a prefix on its path.
func describeEnvoy(r *http.Request, req *route.Request) error {
	if last(r.Header, route.ForwardedFor) == "" {
		return invalidf("X-Forwarded-For is missing; set use_remote_address in Envoy, and list the header in the filter's allowed_headers")
	}
	req.Method, req.Host, req.URI = r.Method, r.Host, strings.TrimPrefix(r.RequestURI, envoyPrefix)
	return nil
}

// denyForNginx answers 403. auth_request takes any other denial for a fault and
// drops the body, so the status and the message travel as headers.
func denyForNginx(w http.ResponseWriter, r *http.Request, res *api.Result) {
	gate.AllowOrigin(w.Header(), r)
	w.Header().Set("X-Weir-Status", strconv.Itoa(answer.Status(res)))
	w.Header().Set("X-Weir-Message", answer.Message(res))
	// With no body to discard, nginx keeps the connection.
	w.WriteHeader(http.StatusForbidden)
}

// denyForEnvoy always answers 429. Envoy takes a 503 for a fault, on which it may fail open.
func denyForEnvoy(w http.ResponseWriter, r *http.Request, res *api.Result) {
	gate.Refuse(w, r, http.StatusTooManyRequests, answer.Message(res))
}

// last returns a header's last value: a proxy that adds to a header in place
// of overwriting it writes after the visitor.
func last(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}
