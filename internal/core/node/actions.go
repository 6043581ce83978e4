package node

import (
	"context"
	"log/slog"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/request"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// Override denies or allows a key outright until a time, or lifts that.
func (n *Node) Override(ctx context.Context, o api.Override) (err error) {
	if err := n.validate(algo.Override, &api.Request{Policy: o.Policy, Key: o.Key}); err != nil {
		return err
	}
	op := peer.Op{Policy: o.Policy, Key: o.Key, Call: algo.Call{Op: algo.Override}, Override: &store.Override{Allow: o.Allow}}
	if o.Until.IsZero() {
		err = n.override(ctx, &op)
		n.logAction("override lifted", &op, err)
		return err
	}
	if err := request.ValidateTime("until", o.Until); err != nil {
		return err
	}
	op.Override.Until = o.Until.UnixNano()
	err = n.override(ctx, &op)
	n.logAction("override set", &op, err, slog.Bool("allow", o.Allow), slog.Time("until", o.Until))
	return err
}

func (n *Node) override(ctx context.Context, op *peer.Op) error {
	task := keeper.Task{Op: *op}
	if !n.keeper.Begin(&task) {
		if err := task.Wait(ctx); err != nil {
			return err
		}
	}
	if task.Answer.Status == peer.Done && keeper.Spreads(op.Key) {
		// A member that is too slow or out of reach gets it with the holder's report.
		r := peer.Range{Policy: op.Policy, Key: op.Key, Override: *op.Override}
		askAll(ctx, n, question{Kind: askRange, Range: r}, askTimeout, func(string, *bool) {})
	}
	return failure(task.Answer.Status)
}

// logAdmin logs an operation on usage that needs the admin token.
func (n *Node) logAdmin(op *peer.Op, err error) {
	details := []slog.Attr{slog.String("limit", strings.Clone(op.Call.Name))}
	if op.Call.Op == algo.Grant {
		details = append(details, slog.Int64("amount", op.Call.Cost))
	}
	n.logAction(op.Call.Op.Traits().Name, op, err, details...)
}

// logAction logs an admin action, and keeps it as an event. One that failed may
// still have been applied, so it is logged too.
func (n *Node) logAction(action string, op *peer.Op, err error, details ...slog.Attr) {
	level := slog.LevelInfo
	attrs := []slog.Attr{slog.String("policy", strings.Clone(op.Policy))}
	if op.Key != "" {
		attrs = append(attrs, slog.String("key", observe.Digest(op.Key)))
	}
	attrs = append(attrs, details...)
	if err != nil {
		level, attrs = slog.LevelWarn, append(attrs, slog.Any("error", err))
	}
	n.log.LogAttrs(context.Background(), level, action, attrs...)
	n.actions.add(Event{
		Kind: eventAction, Node: n.Self().Name, Text: describeAction(action, details, err),
		Policy: strings.Clone(op.Policy), Key: strings.Clone(op.Key),
	})
}

func describeAction(text string, details []slog.Attr, err error) string {
	for _, d := range details {
		switch {
		case d.Key == "allow" && d.Value.Bool():
			text += " to exempt"
		case d.Key == "allow":
			text += " to block"
		case d.Value.Kind() == slog.KindTime:
			text += " " + d.Key + d.Value.Time().UTC().Format(" 2006-01-02 15:04:05 MST")
		case d.Value.String() != "":
			text += ", " + d.Key + " " + d.Value.String()
		}
	}
	if err != nil {
		text += "; it failed: " + err.Error()
	}
	return text
}
