// Package membership knows who else is in the cluster: who answers, who has
// said goodbye, and who is missing. Gossip only finds members. Whether one is
// there is for its link to say, so a mistake of gossip's alone moves nothing.
package membership

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

const (
	maxMembers = 4096
	// meetTicks spaces the requests to gossip to catch up with one member.
	meetTicks = 5
)

// Config describes a roster.
type Config struct {
	// Gossip is nil for a node that runs alone.
	Gossip *cluster.Cluster
	Dialer *peer.Dialer
	// Past is what the node knew when it last ran.
	Past Past
	// Diskless says that the node cannot know whether it has run before.
	Diskless bool
	Logger   *slog.Logger
	// Changed may be nil. It is called under the roster's lock.
	Changed func(name string, change Change)
}

// Roster is one node's list of the others. It is safe for concurrent use.
type Roster struct {
	cfg  Config
	pace pacer

	mu       sync.Mutex
	tick     int64
	members  map[custody.ID]*member
	departed []peer.Departure // the latest last; replaced, never modified
	closed   bool
	// served says that the node is past joining.
	served atomic.Bool
}

// member is one boot of another node.
type member struct {
	*peer.Link
	state state
	// dialUntil is the tick up to which it is dialled if it is neither present nor missing.
	dialUntil int64
	since     int64 // the tick at which it went missing
	// size is that of the cluster when it was last in it, with any that were missing.
	// Once the cluster is back at that size, it has been replaced.
	size      int
	meetAfter int64
}

// New returns a roster that is dialling the members of the node's past.
func New(cfg Config) *Roster {
	r := &Roster{cfg: cfg, members: make(map[custody.ID]*member), departed: cfg.Past.Departed}
	r.pace.stateless = cfg.Dialer.Hello.Stateless
	r.Busy()
	if cfg.Gossip == nil {
		return r
	}
	for _, known := range cfg.Past.Members {
		if m := r.add(known.Member); m != nil {
			if m.state, m.size = absent, known.Size; known.Missing {
				m.state = missing
			}
		}
	}
	return r
}

// add needs r.mu. It returns nil if the member is not new, or cannot be added.
func (r *Roster) add(to cluster.Member) *member {
	id := custody.ID(to.ID)
	if r.members[id] != nil || to.ID == 0 || to.ID == r.cfg.Dialer.Hello.From.ID || len(r.members) >= maxMembers || r.closed {
		return nil
	}
	r.members[id] = &member{Link: r.cfg.Dialer.Link(to), dialUntil: r.tick + goodbyeTicks}
	return r.members[id]
}

// Greet reports whether a caller means this node, and if so calls it back. That
// is how a restarted node finds its cluster, and how a split heals. A stranger
// who has taken over a member's address, and even its name, has another node id.
func (r *Roster) Greet(h peer.Hello) bool {
	self := r.cfg.Dialer.Hello
	// With no disk, a node has only its name to go by, and only as it starts.
	byName := r.cfg.Diskless && !r.served.Load() && h.To.Name == self.From.Name
	// The first release had no node ids, and its snapshots remember names.
	byName = byName || h.To.Node == 0 && h.To.Name == self.From.Name && len(r.cfg.Past.Members) > 0
	if h.Cluster != self.Cluster || h.To.Node != self.From.Node && !byName {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !h.Stateless && r.add(h.From) != nil {
		r.cfg.Dialer.Changed()
	}
	return true
}

// Snapshot is the roster at one moment.
type Snapshot struct {
	custody.Members
	// Links has one for each of List.
	Links map[custody.ID]*peer.Link
	// Reports has those of the members that answer.
	Reports map[custody.ID]*peer.Report
	// MissingNames names the members that are missing or absent, in order.
	MissingNames []string
	Departed     []peer.Departure
}

// Update brings the roster up to date with gossip and with its links. Served
// says that the node is past joining.
func (r *Roster) Update(served bool) *Snapshot {
	s := &Snapshot{Links: make(map[custody.ID]*peer.Link), Reports: make(map[custody.ID]*peer.Report)}
	if r.cfg.Gossip == nil {
		return s
	}
	r.served.Store(served)
	gossiped := make(map[custody.ID]bool)
	found := r.cfg.Gossip.Members()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range found {
		gossiped[custody.ID(m.ID)] = true
		r.add(m)
	}
	states := make(map[custody.ID]peer.State, len(r.members))
	for id, m := range r.members {
		if states[id] = m.State(); states[id].Report != nil {
			s.Reports[id] = states[id].Report
		}
	}
	r.follow(states, s.Reports)
	for _, id := range slices.Sorted(maps.Keys(r.members)) {
		m, state := r.members[id], states[id]
		if m.state == unknown && r.tick > m.dialUntil && !gossiped[id] {
			m.Close()
			delete(r.members, id)
			continue
		}
		if state.Report != nil {
			r.mend(m, state.Report.Custody, gossiped[id])
		} else if state.Restarted && r.cfg.Dialer.Hello.Stateless && !r.restarted(m, s.Reports) {
			r.meet(m) // it would call a holder back
		}
		s.add(id, m, state)
	}
	slices.Sort(s.MissingNames)
	s.Seeded, s.Departed = r.cfg.Gossip.Seeded(), r.departed
	return s
}

func (s *Snapshot) add(id custody.ID, m *member, state peer.State) {
	// Nobody waits for a member that was missing already when this node stopped.
	entry := custody.Member{ID: id, Name: m.Member().Name, Untried: !state.Tried && m.state != missing}
	if entry.Awaited = entry.Untried && state.Missed < peer.SilentTicks; state.Report != nil {
		entry.Report = state.Report.Custody
	}
	s.List, s.Links[id] = append(s.List, entry), m.Link
	if m.lost() {
		s.MissingNames = append(s.MissingNames, entry.Name)
		s.Missing, s.Absent = true, s.Absent || m.state == absent
	}
}

// mend has gossip exchange members with one that it has lost, as after a split,
// or that hears a node of which this one has not been told.
func (r *Roster) mend(m *member, report *custody.Report, gossiped bool) {
	self := custody.ID(r.cfg.Dialer.Hello.From.ID)
	behind := !gossiped || slices.ContainsFunc(report.Hears, func(id custody.ID) bool { return id != self && r.members[id] == nil })
	if behind && report.Phase != custody.Leaving {
		r.meet(m)
	}
}

func (r *Roster) meet(m *member) {
	if r.tick >= m.meetAfter {
		m.meetAfter = r.tick + meetTicks
		r.cfg.Gossip.Meet(m.Member().Gossip)
	}
}

// Heard returns the links of the members that answer, by name.
func (s *Snapshot) Heard() []*peer.Link {
	var heard []*peer.Link
	for id := range s.Reports {
		heard = append(heard, s.Links[id])
	}
	slices.SortFunc(heard, func(a, b *peer.Link) int { return cmp.Compare(a.Member().Name, b.Member().Name) })
	return heard
}

// Close ends all links, and fails what is in flight on them.
func (r *Roster) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, m := range r.members {
		m.Close()
	}
}
