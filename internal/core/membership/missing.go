package membership

import (
	"maps"
	"slices"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

const (
	// goodbyeTicks is how long a member that has left is still dialled, in case it
	// is only restarting.
	goodbyeTicks = 300
	// replacedTicks is how long a missing member is still dialled after a new one
	// has taken its place. It may be on the other side of a split.
	replacedTicks = 24 * 36_000

	maxMissing  = 256
	maxDeparted = 64
)

type state uint8

const (
	// unknown is a member that has not answered yet, or that nobody waits for.
	unknown state = iota
	present
	// missing went without a goodbye. It is dialled for as long as it is missing.
	missing
	// absent was present when this node last ran, and has not answered since.
	absent
)

// Change is a member's coming or going.
type Change uint8

// The changes.
const (
	CameUp Change = iota
	Left
	WentMissing
)

func (r *Roster) tell(name string, change Change) {
	if r.cfg.Changed != nil {
		r.cfg.Changed(name, change)
	}
}

// follow needs r.mu. It moves each member to the state that its link shows.
func (r *Roster) follow(states map[custody.ID]peer.State, reports map[custody.ID]*peer.Report) {
	size, lost := 1, 0
	for _, report := range reports {
		if report.Custody.Phase != custody.Leaving {
			size++
		}
	}
	ids := slices.Sorted(maps.Keys(r.members))
	// Members that fail in turn all count towards the same size. Otherwise the return
	// of one would pass for the replacement of another.
	full := size
	for _, id := range ids {
		if m := r.members[id]; states[id].Report == nil {
			if r.followSilent(m, states[id]); m.lost() {
				full = max(full, m.size)
			}
		}
	}
	for _, id := range slices.Backward(ids) {
		m := r.members[id]
		if report := states[id].Report; report != nil {
			r.followHeard(m, report, size, full)
		}
		if !m.lost() {
			continue
		}
		switch lost++; {
		case r.restarted(m, reports):
			m.state, m.dialUntil = unknown, r.tick+goodbyeTicks
		case departed(m, reports), lost > maxMissing,
			// As a whole cluster starts, a new member must not end the wait for one
			// that has usage on its disk.
			size >= m.size && (m.state == missing || r.served.Load()):
			r.depart(m, replacedTicks)
		}
	}
}

// followHeard is for a member that answers. The cluster has size members now, and
// should have full.
func (r *Roster) followHeard(m *member, report *peer.Report, size, full int) {
	if m.state != present {
		r.cfg.Logger.Info("member is up", "member", m.Member().Name, "gossip", m.Member().Gossip)
		r.tell(m.Member().Name, CameUp)
		// If it was given up, that no longer holds, or nobody would miss it next time.
		r.departed = slices.DeleteFunc(slices.Clone(r.departed), func(d peer.Departure) bool { return d.Boot == m.Member().ID })
	}
	// A node that it never heard may be its replacement, come before its silence.
	if m.state != present || 1+len(report.Custody.Hears) >= size {
		m.size = full
	}
	if m.state = present; report.Custody.Phase == custody.Leaving {
		m.size = max(full, size+1)
	}
}

func (r *Roster) followSilent(m *member, link peer.State) {
	switch name := m.Member().Name; {
	case m.state != present:
	case link.Last.Custody.Goodbye():
		r.cfg.Logger.Info("member has left", "member", name)
		r.tell(name, Left)
		r.cfg.Gossip.Lost(m.Member().ID)
		r.depart(m, goodbyeTicks)
	default:
		r.cfg.Logger.Warn("member is missing", "member", name)
		r.tell(name, WentMissing)
		r.cfg.Gossip.Lost(m.Member().ID)
		m.state, m.since = missing, r.tick
	}
}

func (m *member) lost() bool { return m.state == missing || m.state == absent }

// restarted reports whether another boot of the same node or name answers.
func (r *Roster) restarted(m *member, reports map[custody.ID]*peer.Report) bool {
	for id, report := range reports {
		other := r.members[id].Member()
		if (other.Node == m.Member().Node || other.Name == m.Member().Name) && report.Custody.Phase != custody.Leaving {
			return true
		}
	}
	return false
}

// departed reports whether another member says that this one has gone for good.
func departed(m *member, reports map[custody.ID]*peer.Report) bool {
	for _, report := range reports {
		if slices.ContainsFunc(report.Departed, func(d peer.Departure) bool { return d.Node == m.Member().Node && d.Boot >= m.Member().ID }) {
			return true
		}
	}
	return false
}

func (r *Roster) depart(m *member, dialTicks int64) {
	if last := m.State().Last; m.state == absent || last != nil && last.Custody.Phase == custody.Leaving {
		dialTicks = goodbyeTicks // it is not beyond a split
	}
	m.state, m.dialUntil = unknown, r.tick+dialTicks
	r.departed = append(slices.Clone(r.departed[max(0, len(r.departed)+1-maxDeparted):]), peer.Departure{Node: m.Member().Node, Boot: m.Member().ID})
}

// Forget stops waiting for a missing member, and reports whether there was one
// of that name. The others follow when they see it in this node's report.
func (r *Roster) Forget(name string) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.members {
		if m.lost() && m.Member().Name == name {
			r.depart(m, goodbyeTicks)
			found = true
		}
	}
	return found
}

// Past is what a node keeps of its cluster across a restart. It is stored as
// JSON, so its fields may be added to but not changed.
type Past struct {
	Members  []Known          `json:"members"`
	Departed []peer.Departure `json:"departed"`
}

// Known is a member that has not said goodbye.
type Known struct {
	Member  cluster.Member `json:"member"`
	Missing bool           `json:"missing,omitempty"`
	// Size is that of the cluster when the member was last in it, with those that were missing.
	Size int `json:"size"`
}

// Past returns what the node should know if it were to restart now.
func (r *Roster) Past() Past {
	r.mu.Lock()
	defer r.mu.Unlock()
	past := Past{Departed: r.departed}
	for _, id := range slices.Sorted(maps.Keys(r.members)) {
		if m := r.members[id]; m.state != unknown {
			// When a whole cluster stops, those lately missing have only gone first.
			past.Members = append(past.Members, Known{m.Member(), m.state == missing && (m.since == 0 || r.tick-m.since > goodbyeTicks), m.size})
		}
	}
	return past
}
