package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
)

// problem is an error in the form of RFC 9457.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the field at fault and the remedy.
	Detail string `json:"detail"`
}

func (p *problem) Error() string { return p.Detail }

func problemf(status int, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) *problem {
	return problemf(http.StatusBadRequest, format, args...)
}

// handler is an http.Handler that answers its error as a problem.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		writeProblem(w, err)
	}
}

func writeProblem(w http.ResponseWriter, err error) {
	status := statusOf(err)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, problemType, problemf(status, "%v", err))
}

func statusOf(err error) int {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.Status
	}
	switch {
	case errors.Is(err, api.ErrUnknownPolicy):
		return http.StatusNotFound
	case errors.Is(err, api.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, api.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, access.ErrUnauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, access.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, api.ErrUnknownOutcome), errors.Is(err, context.Canceled):
		// Not 503, which promises that it is safe to send the request again.
		return http.StatusGatewayTimeout
	case errors.Is(err, api.ErrUnavailable), errors.Is(err, api.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// Shared by every answer, so never modified.
var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
	newline     = []byte{'\n'}
	// A node's name or a quoted input must not fail an answer half way.
	encoding = jsontext.AllowInvalidUTF8(true)
)

// writeJSON has no error to report: our types always encode, and a client that
// has gone cannot be told.
func writeJSON(w http.ResponseWriter, status int, contentType []string, body any) {
	w.Header()["Content-Type"] = contentType
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, encoding)
	_, _ = w.Write(newline)
}
