package httpapi

import (
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/policy"
)

const (
	defaultTop = 20
	// maxScrapes bounds the memory that callers without a token can take.
	maxScrapes = 8
)

// routeOperator mounts what operators use: metrics, the dashboard, and the
// questions that go to the whole cluster.
func (s *Server) routeOperator() {
	s.Handle("GET /v1/cluster", API, handler(s.cluster))
	s.Handle("GET /v1/top", Admin, handler(s.top))
	s.Handle("POST /v1/inspect", Admin, handler(s.inspect))
	s.Handle("GET /v1/overrides", Admin, handler(s.overrides))
	s.Handle("POST /v1/override", Admin, handler(s.override))
	s.Handle("POST /v1/forget", Admin, handler(s.forget))
	s.Handle("GET /v1/heap", Admin, http.HandlerFunc(serveHeap))
	s.Handle("GET /metrics", Open, s.metrics())
	s.routeDashboard()
}

func (s *Server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.node.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "weir_untrusted_forwarded_for_total",
			Help: "Forward-auth requests whose client header was ignored, since their peer is not a trusted proxy.",
		}, func() float64 { return float64(s.warnings.Untrusted.Count()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "weir_wrong_client_header_total",
			Help: "Forward-auth requests in which a trusted proxy named the client in another header than client_ip.header.",
		}, func() float64 { return float64(s.warnings.WrongHeader.Count()) }))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// serveHeap answers with this process's heap profile, for go tool pprof.
func serveHeap(w http.ResponseWriter, _ *http.Request) {
	runtime.GC() // a profile is as of the last collection
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store")
	pprof.Lookup("heap").WriteTo(w, 0) //nolint:errcheck // The client has gone.
}

// report answers with what no cache may keep: it is live, and may hold keys.
func report[T any](w http.ResponseWriter, body T) error {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	writeJSON(w, http.StatusOK, jsonType, body)
	return nil
}

func readJSON[T any](s *Server, w http.ResponseWriter, r *http.Request) (in T, err error) {
	body, err := s.bodies.read(w, r)
	if err != nil {
		return in, err
	}
	defer body.release()
	err = decode(body.buf, &in)
	return in, err
}

func (s *Server) cluster(w http.ResponseWriter, r *http.Request) error {
	return report(w, s.node.Cluster(r.Context()))
}

func (s *Server) forget(w http.ResponseWriter, r *http.Request) error {
	member, err := readJSON[admin.Member](s, w, r)
	if err != nil {
		return err
	}
	if err := s.node.Forget(r.Context(), member.Name); err != nil {
		return err
	}
	return report(w, member)
}

func (s *Server) top(w http.ResponseWriter, r *http.Request) (err error) {
	query, count := r.URL.Query(), defaultTop
	if query.Has("count") {
		if count, err = strconv.Atoi(query.Get("count")); err != nil || count < 1 || count > admin.MaxTop {
			return invalidf("count: %.32q will not do; give 1 to %d", query.Get("count"), admin.MaxTop)
		}
	}
	span, err := spanOf(r)
	if err != nil {
		return err
	}
	return report(w, s.node.Top(r.Context(), query.Get("policy"), span, count))
}

// inspect takes the key in a body, since URLs end up in logs.
func (s *Server) inspect(w http.ResponseWriter, r *http.Request) error {
	query, err := readJSON[admin.Query](s, w, r)
	if err != nil {
		return err
	}
	found, err := s.node.Inspect(r.Context(), query)
	if err != nil {
		return err
	}
	return report(w, found)
}

func (s *Server) overrides(w http.ResponseWriter, r *http.Request) error {
	return report(w, s.node.Overrides(r.Context(), r.URL.Query().Get("policy")))
}

func (s *Server) override(w http.ResponseWriter, r *http.Request) error {
	in, err := readJSON[admin.OverrideRequest](s, w, r)
	if err != nil {
		return err
	}
	until, err := overrideEnd(&in)
	if err != nil {
		return err
	}
	if err := s.node.Override(r.Context(), api.Override{Policy: in.Policy, Key: in.Key, Allow: in.Action == admin.Allow, Until: until}); err != nil {
		return err
	}
	return report(w, admin.Override{Policy: in.Policy, Key: in.Key, Action: in.Action, Until: until})
}

// overrideEnd returns when an override is to end, or zero to lift it.
func overrideEnd(in *admin.OverrideRequest) (until time.Time, err error) {
	switch {
	case in.Action == admin.Lift && in.For == "":
		return until, nil
	case in.Action == admin.Lift:
		return until, invalidf("for: does not apply to a lift; remove it")
	case in.Action != admin.Deny && in.Action != admin.Allow:
		return until, invalidf("action: %.32q is unknown; use deny, allow or lift", in.Action)
	case in.For == "":
		return until, invalidf("for: is missing; say how long the override lasts, such as 1h or 30d")
	}
	span, err := policy.ParseDuration(in.For)
	if err != nil {
		return until, invalidf("for: %v", err)
	}
	if span <= 0 {
		return until, invalidf("for: is not above zero; give a time such as 1h, or use the action lift")
	}
	return time.Now().Add(span), nil
}
