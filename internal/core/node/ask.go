package node

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/peer"
)

// How long a member has to answer, and to look at all of its keys.
const (
	askTimeout  = 2 * time.Second
	scanTimeout = 20 * time.Second
)

// question is what one node asks all. Neighbouring releases exchange it, so its
// fields and those of the replies may be added to, but not changed.
type question struct {
	Kind  string      `json:"kind"`
	Query admin.Query `json:"query"`
	Range peer.Range  `json:"range,omitzero"`
	// Span names an observe.Span, and Start is when it began by the asker's clock.
	Span  string    `json:"span,omitempty"`
	Start time.Time `json:"start,omitzero"`
}

const (
	askStatus    = "status"
	askTop       = "top"
	askOverrides = "overrides"
	askKey       = "key"
	askRange     = "range"
	askForget    = "forget"
	askHistory   = "history"
	askEvents    = "events"
	askActions   = "actions"
	askApart     = "apart"
)

var (
	errStarting        = errors.New("the node is starting")
	errUnknownQuestion = errors.New("this release does not know the question")
)

// answer replies to a question from what this node has.
func (n *Node) answer(text []byte) ([]byte, error) {
	if !n.started.Load() {
		return nil, errStarting
	}
	var q question
	if err := json.Unmarshal(text, &q); err != nil {
		return nil, err
	}
	span, _ := observe.SpanNamed(q.Span)
	switch q.Kind {
	case askStatus:
		return json.Marshal(n.report())
	case askTop:
		return json.Marshal(n.ownTop(q.Query.Policy, span))
	case askHistory:
		return json.Marshal(n.ownHistory(span, q.Start))
	case askEvents:
		n.noticeChanges()
		return json.Marshal(n.events.lastDay())
	case askActions:
		return json.Marshal(n.actions.lastDay())
	case askOverrides:
		return json.Marshal(n.ownOverrides(q.Query.Policy))
	case askRange:
		return json.Marshal(n.keeper.AwaitRange(q.Range))
	case askForget:
		return json.Marshal(n.keeper.Forget(q.Query.Key))
	case askApart:
		return json.Marshal(n.keeper.Apart())
	case askKey:
		return json.Marshal(n.find(&q.Query))
	}
	return nil, errUnknownQuestion
}

// askAll visits each member's reply, and returns the names of those that gave none.
func askAll[R any](ctx context.Context, n *Node, q question, timeout time.Duration, visit func(from string, reply *R)) (silent []string) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	text, _ := json.Marshal(q) // strings and numbers always encode
	for _, r := range n.keeper.AskAll(ctx, text) {
		var reply R
		if r.Err != nil || json.Unmarshal(r.Body, &reply) != nil {
			silent = append(silent, r.From.Name)
		} else {
			visit(r.From.Name, &reply)
		}
	}
	return silent
}

// clip returns the start of a list, and notes if that is not all of it.
func clip[T any](list []T, most int, truncated *bool) []T {
	*truncated = *truncated || len(list) > most
	return list[:min(len(list), most)]
}
