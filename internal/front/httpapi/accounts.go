package httpapi

import (
	"net/http"

	"github.com/weir/weir/api"
)

func (s *Server) routeAccounts() {
	s.Handle("POST /v1/assign", Admin, handler(s.assign))
	s.Handle("POST /v1/assignments", Admin, handler(s.assignMany))
	s.Handle("GET /v1/assignments", Admin, handler(s.assignments))
	s.Handle("GET /v1/usage", Admin, handler(s.usage))
}

func (s *Server) assign(w http.ResponseWriter, r *http.Request) error {
	in, err := readJSON[api.Assignment](s, w, r)
	if err != nil {
		return err
	}
	if err := s.node.Assign(r.Context(), []api.Assignment{in}, false); err != nil {
		return err
	}
	return report(w, in)
}

type assignRequest struct {
	Assignments assignmentList `json:"assignments"`
	DryRun      bool           `json:"dry_run"`
}

func (s *Server) assignMany(w http.ResponseWriter, r *http.Request) error {
	in, err := readJSON[assignRequest](s, w, r)
	if err != nil {
		return err
	}
	if err := s.node.Assign(r.Context(), in.Assignments, in.DryRun); err != nil {
		return err
	}
	return report(w, struct{}{})
}
