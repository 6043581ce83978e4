package envoy

import (
	"errors"
	"io"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/weir/weir/api"
)

// maxBodyBytes bounds a request to /json, as headers are bounded: it describes
// one visitor's request.
const maxBodyBytes = 64 << 10

// ServeHTTP is POST /json: the gRPC call, in protojson.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in rlsv3.RateLimitRequest
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err == nil {
		err = protojson.Unmarshal(body, &in)
	}
	if err != nil {
		http.Error(w, "the body must be a RateLimitRequest in JSON, of at most 64 KiB: "+err.Error(), http.StatusBadRequest)
		return
	}
	out, err := s.answer(r.Context(), &in)
	if err == nil {
		body, err = protojson.Marshal(out)
	}
	switch {
	case errors.Is(err, api.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		if out.OverallCode == rlsv3.RateLimitResponse_OVER_LIMIT {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = w.Write(body) // a client that has gone cannot be told
	}
}
