package httpapi

import (
	_ "embed"
	"io"
	"net/http"
	"strings"
)

//go:embed openapi.yaml
var openAPI []byte

// route mounts the API. A test holds this list and openapi.yaml together.
func (s *Server) route() {
	s.routeOperations()
	s.Handle("POST /v1/batch", API, handler(s.batch))
	s.Handle("GET /v1/status", API, handler(s.status))
	s.Handle("GET /openapi.yaml", Open, http.HandlerFunc(serveOpenAPI))
	s.Handle("GET /healthz", Unguarded, http.HandlerFunc(serveOK))
	s.Handle("GET /readyz", Unguarded, s.Readiness())
	s.routeForwardAuth()
	s.routeOperator()
	s.routeAccounts()
	s.routeBackup()
	s.mux.Handle(fallbackPattern, handler(s.fallback))
}

// Handle mounts h at a ServeMux pattern, behind the guards of its class. Call
// it before Serve.
func (s *Server) Handle(pattern string, class Class, h http.Handler) {
	s.patterns = append(s.patterns, pattern)
	s.mux.Handle(pattern, s.guard(class, h))
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, jsonType, s.node.Status())
	return nil
}

// Readiness returns the handler of /readyz.
func (s *Server) Readiness() http.Handler { return handler(s.ready) }

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.draining.Load() {
		return problemf(http.StatusServiceUnavailable, "this node is shutting down; use another")
	}
	select {
	case <-s.node.Ready():
		serveOK(w, r)
		return nil
	default:
		return problemf(http.StatusServiceUnavailable, "this node is still looking for its cluster; retry shortly")
	}
}

func serveOK(w http.ResponseWriter, _ *http.Request) {
	io.WriteString(w, "ok\n") //nolint:errcheck // The client has gone.
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	w.Write(openAPI) //nolint:errcheck // The client has gone.
}

const fallbackPattern = "/"

// fallback answers 404 and 405 as problems, where ServeMux would send text.
func (s *Server) fallback(w http.ResponseWriter, r *http.Request) error {
	var methods []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != fallbackPattern {
			methods = append(methods, method)
		}
	}
	if len(methods) == 0 {
		return problemf(http.StatusNotFound, "there is nothing at %.100q; /openapi.yaml lists the paths", r.URL.Path)
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	return problemf(http.StatusMethodNotAllowed, "%.100q does not take %.20s; use %s", r.URL.Path, r.Method, strings.Join(methods, " or "))
}
