package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

// History is what the cluster has decided in a span of time. It holds no key.
type History struct {
	// Start is when the first step began. The last one is still running at Now.
	Start       time.Time `json:"start"`
	Now         time.Time `json:"now"`
	StepSeconds int       `json:"step_seconds"`
	// Since is when the oldest node started. Nothing is known of the time before.
	Since time.Time `json:"since"`
	// Policies has those with any checks, the one that denied most first.
	Policies []observe.Series `json:"policies"`
	admin.Coverage
}

// History adds up every member's.
func (n *Node) History(ctx context.Context, span observe.Span) History {
	now := time.Now()
	h := History{Start: span.Start(now), Now: now, StepSeconds: int(span.Step.Seconds()), Since: n.startedAt}
	h.Silent = askAll(ctx, n, question{Kind: askHistory, Span: span.Name, Start: h.Start}, askTimeout, func(_ string, r *History) {
		h.Policies, h.Truncated = append(h.Policies, r.Policies...), h.Truncated || r.Truncated
		if r.Since.Before(h.Since) {
			h.Since = r.Since
		}
	})
	h.Policies = clip(observe.SumSeries(h.Policies), maxReportedPolicies, &h.Truncated)
	return h
}

func (n *Node) ownHistory(span observe.Span, start time.Time) History {
	n.observer.Record(time.Now())
	h := History{Since: n.startedAt}
	h.Policies = clip(observe.SumSeries(n.observer.Series(span, start)), maxReportedPolicies, &h.Truncated)
	return h
}

// remember keeps the history and the events up to date until ctx ends.
func (n *Node) remember(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-n.Ready():
		n.noticeChanges()
	}
	for {
		// Each wait ends where a step does, so that counts fall in the right one.
		now := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-time.After(now.Truncate(observe.Tick).Add(observe.Tick).Sub(now)):
			n.observer.Record(time.Now())
			n.noticeChanges()
		}
	}
}
