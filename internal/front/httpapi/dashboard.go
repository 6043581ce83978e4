package httpapi

import (
	"errors"
	"net/http"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/dashboard"
)

// routeDashboard mounts the page, and the questions that exist for its sake.
func (s *Server) routeDashboard() {
	s.Handle("GET /{$}", Open, dashboard.Handler())
	s.Handle("GET /assets/{file}", Open, dashboard.Handler())
	s.Handle("GET /v1/access", Open, handler(s.access))
	s.Handle("GET /v1/policies", API, handler(s.policies))
	s.Handle("GET /v1/history", API, handler(s.history))
	s.Handle("GET /v1/events", API, handler(s.events))
	s.Handle("GET /v1/actions", Admin, handler(s.actions))
}

// rights says what a request's token opens, so that the page asks for the right one.
type rights struct {
	Known    bool `json:"known"`
	API      bool `json:"api"`
	Admin    bool `json:"admin"`
	AdminOff bool `json:"admin_off"`
}

func (s *Server) access(w http.ResponseWriter, r *http.Request) error {
	guard, token := s.config.Guard, access.Bearer(r.Header.Get("Authorization"))
	return report(w, rights{
		Known: guard.Knows(token), API: guard.API(token) == nil, Admin: guard.Admin(token) == nil,
		AdminOff: errors.Is(guard.Admin(""), access.ErrForbidden),
	})
}

func (s *Server) policies(w http.ResponseWriter, _ *http.Request) error {
	return report(w, admin.Describe(s.node.Policies()))
}

func (s *Server) history(w http.ResponseWriter, r *http.Request) error {
	span, err := spanOf(r)
	if err != nil {
		return err
	}
	return report(w, s.node.History(r.Context(), span))
}

func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	return report(w, s.node.Events(r.Context()))
}

func (s *Server) actions(w http.ResponseWriter, r *http.Request) error {
	return report(w, s.node.Actions(r.Context()))
}

func spanOf(r *http.Request) (observe.Span, error) {
	name := r.URL.Query().Get("span")
	span, ok := observe.SpanNamed(name)
	if !ok && name != "" {
		return span, invalidf("span: %.32q will not do; give 5m, 1h or 24h", name)
	}
	return span, nil
}
