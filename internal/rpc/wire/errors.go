package wire

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
)

// kinds pairs errors with codes. In either direction the first match wins.
var kinds = []struct {
	err  error
	code codes.Code
}{
	{api.ErrUnknownOutcome, codes.Unknown},
	{api.ErrUnknownPolicy, codes.NotFound},
	{api.ErrInvalid, codes.InvalidArgument},
	{api.ErrConflict, codes.FailedPrecondition},
	{api.ErrUnavailable, codes.Unavailable},
	{api.ErrClosed, codes.Unavailable},
	{access.ErrUnauthenticated, codes.Unauthenticated},
	{access.ErrForbidden, codes.PermissionDenied},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{context.Canceled, codes.Canceled},
}

// maxErrorBytes bounds an error's text, which may quote a caller's input and
// travels in an HTTP/2 header.
const maxErrorBytes = 2048

// Status returns the code and the text under which err travels.
func Status(err error) (codes.Code, string) {
	text := err.Error()
	text = strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "\uFFFD")
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return kind.code, text
		}
	}
	return codes.Internal, text
}

// StatusError returns err as a gRPC handler returns it.
func StatusError(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(Status(err))
}

// Error is the inverse of Status. A code that does not promise that nothing was
// applied becomes api.ErrUnknownOutcome.
func Error(code codes.Code, text string) error {
	if code != codes.DeadlineExceeded && code != codes.Canceled {
		for _, kind := range kinds {
			if kind.code == code {
				return &remoteError{kind.err, text}
			}
		}
	}
	return &remoteError{api.ErrUnknownOutcome, text}
}

// A remoteError has the text that the node wrote, and its kind for errors.Is.
type remoteError struct {
	kind error
	text string
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.kind }
