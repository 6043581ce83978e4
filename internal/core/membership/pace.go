package membership

import (
	"sync/atomic"

	"github.com/weir/weir/peer"
)

const (
	// busyTicks is how long heartbeats stay quick after the last traffic.
	busyTicks = 20
	// idleBeats is their period after that. A stateless member has nothing to take
	// over, so while it is idle it hardly needs to know who is there.
	idleBeats, statelessIdleBeats = 20, 300
)

// pacer makes heartbeats quick only while some node has traffic. A check that
// meets a dead holder in an idle cluster is itself traffic, so it waits just a
// tick or two longer for the takeover.
type pacer struct {
	stateless bool
	// busy and hurried are set by traffic here and elsewhere, and cleared at each tick.
	busy, hurried         atomic.Bool
	busyUntil, quickUntil int64
}

// Busy says that this node has traffic, or partitions on the move. It is cheap
// enough for every check.
func (r *Roster) Busy() {
	if !r.pace.busy.Load() {
		r.pace.busy.Store(true)
	}
}

// Hurry says that another node is busy.
func (r *Roster) Hurry() { r.pace.hurried.Store(true) }

func (p *pacer) at(tick int64) peer.Pace {
	if p.busy.Swap(false) {
		p.busyUntil = tick + busyTicks
	}
	if p.hurried.Swap(false) {
		p.quickUntil = tick + peer.SilentTicks
	}
	switch {
	case tick < p.busyUntil || tick < p.quickUntil:
		return peer.Pace{Beats: 1, Busy: tick < p.busyUntil}
	case p.stateless:
		return peer.Pace{Beats: statelessIdleBeats}
	}
	return peer.Pace{Beats: idleBeats}
}

// Tick counts one of the node's ticks on every link.
func (r *Roster) Tick(tick int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tick = tick
	pace := r.pace.at(tick)
	for _, m := range r.members {
		m.Tick(tick, pace)
	}
}
