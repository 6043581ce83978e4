package httpapi

import (
	"context"
	"net/http"

	"golang.org/x/sync/singleflight"
)

// Monitor returns a second Server, with only the probes and metrics of s, and no
// TLS. It is for callers that cannot show a client certificate, such as a kubelet.
// loopback is as in Config.
func (s *Server) Monitor(loopback bool) *Server {
	m := withoutPaths(Config{Node: s.node, Guard: s.config.Guard, Loopback: loopback, Logger: s.config.Logger})
	m.http.Handler = m.mux
	m.Handle("GET /healthz", Unguarded, http.HandlerFunc(serveOK))
	m.Handle("GET /readyz", Unguarded, s.Readiness())
	m.Handle("GET /settledz", Unguarded, s.settled())
	m.Handle("GET /metrics", Open, s.metrics())
	return m
}

// settled asks every member and needs no token, so callers share one survey.
func (s *Server) settled() handler {
	var surveys singleflight.Group
	return func(w http.ResponseWriter, r *http.Request) error {
		_, err, _ := surveys.Do("", func() (any, error) { return nil, s.node.ClusterSettled(context.WithoutCancel(r.Context())) })
		if err != nil {
			return problemf(http.StatusServiceUnavailable, "%v", err)
		}
		return s.ready(w, r)
	}
}
