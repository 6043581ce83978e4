package node

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/core/membership"
)

// evictionEventGap keeps a long flood of keys to a few events.
const evictionEventGap = 10 * time.Minute

// changes is what the node last knew of itself. Problems and evictions become events
// by comparing that with its status, so the code that causes them does no extra work.
type changes struct {
	joined atomic.Bool

	mu   sync.Mutex
	last Status
	// evicted is the count at the last event for evictions.
	evicted   MemoryStatus
	evictedAt time.Time
}

// noticeChanges records the events since the last call.
func (n *Node) noticeChanges() {
	c := &n.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	now := n.Status()
	if !now.Ready {
		return
	}
	if !c.joined.Swap(true) {
		n.note(eventJoin, now.Name, "joined")
	}
	n.noticeProblems(&c.last, &now)
	if m := now.Memory; m.Evicted > c.evicted.Evicted && time.Since(c.evictedAt) >= evictionEventGap {
		n.note(eventEviction, now.Name, "evicted %s keys with usage left, %s of them protected",
			humanize.Comma(int64(m.Evicted-c.evicted.Evicted)), humanize.Comma(int64(m.EvictedProtected-c.evicted.EvictedProtected)))
		c.evicted, c.evictedAt = m, time.Now()
	}
	c.last = now
}

// memberChanged may be called before the node has started.
func (n *Node) memberChanged(name string, change membership.Change) {
	switch change {
	case membership.Left:
		n.note(eventLeave, name, "left")
	case membership.WentMissing:
		n.note(eventDeath, name, "went without leaving")
	case membership.CameUp:
		if n.changes.joined.Load() { // the members that it finds at its start are not news
			n.note(eventJoin, name, "joined")
		}
	}
}

func (n *Node) noticeProblems(last, now *Status) {
	for _, p := range now.problemsBeyond(last) {
		n.note(eventProblem, now.Name, "%s", p.Text)
	}
	for _, p := range last.problemsBeyond(now) {
		n.note(eventRecovery, now.Name, "no longer has the problem %s", p.Kind)
	}
}

// problemsBeyond returns the problems whose kind the other status lacks. It
// leaves out those that the events for members tell of.
func (s *Status) problemsBeyond(other *Status) []Problem {
	return slices.DeleteFunc(slices.Clone(s.Problems), func(p Problem) bool {
		return p.Kind == MemberMissing || p.Kind == NotSettled || slices.ContainsFunc(other.Problems, func(o Problem) bool { return o.Kind == p.Kind })
	})
}
