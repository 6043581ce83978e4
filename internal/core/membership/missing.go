package membership

import (
	"cmp"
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

// follow needs r.mu. It moves each member to the state that its link shows.
func (r *Roster) follow(states map[custody.ID]peer.State, reports map[custody.ID]*peer.Report) {
	var arrived, lost []*member
	for _, id := range slices.Sorted(maps.Keys(r.members)) {
		m, link := r.members[id], states[id]
		heard := link.Report != nil
		if !heard && m.state == present {
			// It may be a seed that is restarting. A stateless member is called by no
			// one, and has no other way to meet it again.
			r.cfg.Gossip.Lost(m.Member().ID)
		}
		switch {
		case heard && m.state != present:
			r.cfg.Logger.Info("member is up", "member", m.Member().Name, "gossip", m.Member().Gossip)
			if m.state == unknown && link.Report.Custody.Phase != custody.Leaving {
				arrived = append(arrived, m)
			}
			m.state = present
		case !heard && m.state == present && link.Last.Custody.Goodbye():
			r.cfg.Logger.Info("member has left", "member", m.Member().Name)
			r.depart(m, goodbyeTicks)
		case !heard && m.state == present:
			r.cfg.Logger.Warn("member is missing", "member", m.Member().Name)
			m.state, m.since = missing, r.tick
		}
		if m.state == missing || m.state == absent {
			lost = append(lost, m)
		}
	}
	slices.SortStableFunc(lost, func(a, b *member) int { return cmp.Compare(a.since, b.since) })
	lost = slices.DeleteFunc(lost, func(m *member) bool {
		// The same node or name, started again.
		for id := range reports {
			if next := r.members[id]; sameNode(next.Member(), m.Member()) && reports[id].Custody.Phase != custody.Leaving {
				arrived = slices.DeleteFunc(arrived, func(a *member) bool { return a == next })
				m.state, m.dialUntil = unknown, r.tick+goodbyeTicks
				return true
			}
		}
		return r.adoptDeparture(m, reports)
	})
	// The cluster is back at its size. As a whole cluster starts, though, a new
	// member must not end the wait for one that has usage on its disk.
	replaced := max(len(arrived), len(lost)-maxMissing)
	for _, m := range lost {
		if replaced > 0 && (m.state == missing || r.served.Load()) {
			replaced--
			r.depart(m, replacedTicks)
		}
	}
}

func sameNode(a, b cluster.Member) bool { return a.Node == b.Node || a.Name == b.Name }

// adoptDeparture takes another member's word that this one has gone for good.
func (r *Roster) adoptDeparture(m *member, reports map[custody.ID]*peer.Report) bool {
	for _, report := range reports {
		if slices.ContainsFunc(report.Departed, func(d peer.Departure) bool { return d.Node == m.Member().Node && d.Boot >= m.Member().ID }) {
			r.depart(m, replacedTicks)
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
		if (m.state == missing || m.state == absent) && m.Member().Name == name {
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
}

// Past returns what the node should know if it were to restart now.
func (r *Roster) Past() Past {
	r.mu.Lock()
	defer r.mu.Unlock()
	past := Past{Departed: r.departed}
	for _, id := range slices.Sorted(maps.Keys(r.members)) {
		if m := r.members[id]; m.state != unknown {
			// When a whole cluster stops, those lately missing have only gone first.
			past.Members = append(past.Members, Known{m.Member(), m.state == missing && (m.since == 0 || r.tick-m.since > goodbyeTicks)})
		}
	}
	return past
}
