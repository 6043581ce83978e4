package tracing

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
)

// HTTP traces operations, which are all POSTs, and forward-auth. It leaves out
// probes, scrapes and the dashboard's polls.
func (t *Tracer) HTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost && !strings.HasPrefix(r.URL.Path, "/v1/auth") {
			next.ServeHTTP(w, r)
			return
		}
		span := t.start(r.Context(), propagation.HeaderCarrier(r.Header), "HTTP")
		defer span.End()
		if !span.IsRecording() {
			next.ServeHTTP(w, r)
			return
		}
		answer := statusWriter{w, http.StatusOK}
		next.ServeHTTP(&answer, r)

		// The pattern is ours and known only now, where the path may be a visitor's.
		span.SetName(cmp.Or(r.Pattern, "HTTP"))
		span.SetAttributes(attribute.String("http.route", strings.TrimPrefix(r.Pattern, "POST ")), attribute.Int("http.response.status_code", answer.status))
		if remaining, err := strconv.ParseInt(w.Header().Get("X-Ratelimit-Remaining"), 10, 64); err == nil {
			span.SetAttributes(attribute.Int64("weir.remaining", remaining))
		}
		if answer.status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
	})
}

// statusWriter notes the status of an answer.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController set the connection's deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
