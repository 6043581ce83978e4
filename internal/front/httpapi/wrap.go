package httpapi

import "net/http"

// Wrap puts middleware around the whole API. Once the inner handler returns, the
// request has its Pattern. Call it before Serve.
func (s *Server) Wrap(middleware func(http.Handler) http.Handler) {
	s.http.Handler = middleware(s.http.Handler)
}
