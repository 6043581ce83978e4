package api

import "errors"

// The kinds of error that a request can end in. Test for them with errors.Is;
// the error's text names the field and the remedy.
var (
	// ErrInvalid means that the request is malformed. Nothing was charged.
	ErrInvalid = errors.New("invalid request")
	// ErrUnknownPolicy means that no policy has that name. Nothing was charged.
	ErrUnknownPolicy = errors.New("unknown policy")
	// ErrConflict means that the request contradicts an earlier one, as when its
	// id was used with other arguments, or its ticket has run out. Nothing was changed.
	ErrConflict = errors.New("conflict")
	// ErrUnavailable means that a refund, reset or override could not reach
	// the key's usage. It was not applied, and may be sent again.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnknownOutcome means that a refund or reset may or may not have been
	// applied. Sending it again could apply it twice.
	ErrUnknownOutcome = errors.New("outcome unknown")
	// ErrIncomplete ends an export that may lack rows, or a part of their usage.
	ErrIncomplete = errors.New("the export is incomplete")
	// ErrClosed means that the node or client has shut down.
	ErrClosed = errors.New("shut down")
)
