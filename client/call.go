package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/internal/rpc/wire"
	"github.com/weir/weir/ring"
)

// maxAttempts bounds the nodes that see one call.
const maxAttempts = 3

var errBadReply = fmt.Errorf("%w: the node's reply has the wrong number of results", ErrUnknownOutcome)

func hash(req *Request) uint64 { return ring.Hash(req.Policy, req.Key) }

// unanswered reports whether err leaves a check to the failure mode.
func unanswered(err error) bool {
	return err != nil && (errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnknownOutcome))
}

// call sends a call to the holder of route, or failing that to another node.
func (c *Client) call(ctx context.Context, route uint64, call *wire.Call, reply *wire.Reply) error {
	part, err := encode(call)
	if err != nil {
		return err
	}
	deadline := c.nodes.now() + c.nodes.timeout
	waits := call.Waits()
	if waits {
		deadline += min(call.Requests[0].Wait, api.MaxWait)
	}
	var unsure error // of an attempt that may have been applied
	for attempts := 0; ; {
		l, err := c.nodes.pick(ctx, route, attempts, deadline)
		if err != nil {
			return cmp.Or(unsure, err)
		}
		if !waits {
			err = l.ask(ctx, deadline, part, reply)
		} else if err = l.askPatiently(ctx, deadline, part, reply); err != nil {
			call.Requests[0].Wait = max(deadline-c.nodes.timeout-c.nodes.now(), 0)
			part, _ = encode(call) // it is no larger
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, stream.ErrUnsent) || errors.Is(err, stream.ErrBroken) {
			l.retire(err) // so that pick does not offer it again
		}
		if errors.Is(err, stream.ErrUnsent) {
			continue
		}
		again, err := judge(call, err)
		if errors.Is(err, ErrUnknownOutcome) {
			unsure = err
		}
		if attempts++; !again || attempts == maxAttempts {
			return cmp.Or(unsure, err)
		}
	}
}

// judge says whether a failed attempt is worth another, and what the caller is
// told if there is none.
func judge(call *wire.Call, err error) (again bool, _ error) {
	op := call.Op
	broken := errors.Is(err, stream.ErrBroken)
	lost := broken || errors.Is(err, stream.ErrExpired)
	abandoned := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	switch {
	case !op.Traits().Resendable && (lost || abandoned):
		return broken && call.Requests[0].ID != "", request.Interrupted(op, err)
	case lost || errors.Is(err, stream.ErrFull):
		return broken, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// A node that says "unavailable" has applied nothing.
	return errors.Is(err, ErrUnavailable), err
}
