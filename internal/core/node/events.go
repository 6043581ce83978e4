package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/observe"
)

// Event is something that an operator may want to know of later.
type Event struct {
	At   time.Time `json:"at"`
	Kind EventKind `json:"kind"`
	// Node is the one that it happened to, or that was asked for the action.
	Node string `json:"node"`
	// Text is for people. It follows the node's name, except in an action.
	Text string `json:"text"`
	// Policy and Key are those of an action, if it has them.
	Policy string `json:"policy,omitempty"`
	Key    string `json:"key,omitempty"`
}

// EventKind says what sort of event one is.
type EventKind string

const (
	eventJoin     EventKind = "join"
	eventLeave    EventKind = "leave"
	eventDeath    EventKind = "death"
	eventReload   EventKind = "reload"
	eventEviction EventKind = "eviction"
	eventProblem  EventKind = "problem"
	eventRecovery EventKind = "recovery"
	eventAction   EventKind = "action"
)

const (
	// maxEvents bounds the actions, and apart from them the other events, so that
	// a program which resets a key at each login cannot push out a node's death.
	maxEvents = 200
	// sameEvent is how far apart two nodes may notice one change of members.
	sameEvent = 5 * time.Second
)

// Events lists those of the last day, the newest first.
type Events struct {
	Events []Event `json:"events"`
	admin.Coverage
}

// eventLog holds a node's latest events, the oldest first.
type eventLog struct {
	mu        sync.Mutex
	events    []Event
	droppedAt time.Time // the time of the newest event that had to make room
}

func (l *eventLog) add(e Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.events) == maxEvents {
		l.droppedAt, l.events = l.events[0].At, l.events[1:]
	}
	e.At = time.Now()
	l.events = append(l.events, e)
}

func (l *eventLog) lastDay() (list Events) {
	l.mu.Lock()
	defer l.mu.Unlock()
	list.Events = slices.DeleteFunc(slices.Clone(l.events), func(e Event) bool { return time.Since(e.At) > observe.Day })
	list.Truncated = time.Since(l.droppedAt) < observe.Day
	return list
}

// note records an event that is no action.
func (n *Node) note(kind EventKind, node, format string, args ...any) {
	n.events.add(Event{Kind: kind, Node: node, Text: fmt.Sprintf(format, args...)})
}

// Reloaded records that a setting other than the policies was read again.
func (n *Node) Reloaded(setting string) { n.note(eventReload, n.Self().Name, "read %s again", setting) }

// Events returns what has happened to the cluster, apart from admin actions.
// It holds no key.
func (n *Node) Events(ctx context.Context) Events { return n.gatherEvents(ctx, askEvents) }

// Actions returns what has been done with the admin token, through any node.
func (n *Node) Actions(ctx context.Context) Events { return n.gatherEvents(ctx, askActions) }

func (n *Node) gatherEvents(ctx context.Context, kind string) (list Events) {
	list.Silent = askAll(ctx, n, question{Kind: kind}, askTimeout, func(_ string, r *Events) {
		list.Events, list.Truncated = mergeEvents(list.Events, r.Events), list.Truncated || r.Truncated
	})
	slices.SortStableFunc(list.Events, func(a, b Event) int { return b.At.Compare(a.At) })
	list.Events = clip(list.Events, maxEvents, &list.Truncated)
	return list
}

// mergeEvents adds one more node's events. Every node notices a change of
// members, which is listed once, at the time when the first did.
func mergeEvents(all, more []Event) []Event {
	others := len(all)
	for _, e := range more {
		i := -1
		if e.Kind == eventJoin || e.Kind == eventLeave || e.Kind == eventDeath {
			i = slices.IndexFunc(all[:others], func(o Event) bool {
				return o.Kind == e.Kind && o.Node == e.Node && o.At.Sub(e.At).Abs() < sameEvent
			})
		}
		if i < 0 {
			all = append(all, e)
		} else if e.At.Before(all[i].At) {
			all[i] = e
		}
	}
	return all
}
