package custody

import (
	"maps"
	"slices"
)

const (
	// joinTicks is how long a node looks for its cluster before it serves alone,
	// and readyTicks how long it then waits for every partition to have a holder.
	joinTicks  = 50
	readyTicks = joinTicks + 5
)

// Config is what does not change in a node's life.
type Config struct {
	Self ID
	Name string
	// Partitions is their number.
	Partitions int
	// Stateless keeps the node off the ring.
	Stateless bool
	// Restarted is as in a Report.
	Restarted bool
	// Damaged says that a part of the disk could not be read, so that any stored
	// replica may lack its later changes.
	Damaged bool
	// CallTicks is how long a node with no one to join waits to be called by
	// members that are told to join it.
	CallTicks int64
	// RecoveryTicks is how long policies that fail closed deny after a loss.
	RecoveryTicks int64
	// Place is the ring. It returns each partition's owner among the nodes, and the
	// backup of each that Self owns.
	Place func(nodes []ID) (owners, backups []ID)
}

// Member is another node, as its link knows it.
type Member struct {
	ID   ID
	Name string
	// Report is its latest, or nil if it does not answer.
	Report *Report
	// Untried says that it has neither answered nor failed to, and Awaited that it
	// has not had the time.
	Untried, Awaited bool
}

// Members is who else there is.
type Members struct {
	List []Member
	// Seeded says that the node was told of another to join.
	Seeded bool
	// Missing says that some member went without a goodbye, and may come back with
	// usage. Absent says that one which was there when this node last ran has not
	// been heard since.
	Missing, Absent bool
}

// Memory is the state of a node's budget.
type Memory struct {
	Room Room
	// Excess is how many bytes of backups it must give up.
	Excess int64
}

// Node is the part of custody that is about all partitions at once: the node's
// phase, its ring, and whether the members agree. It is not safe for concurrent use.
type Node struct {
	cfg    Config
	phase  Phase
	met    bool // some member has answered with more than a goodbye
	served bool // it got past joining
	tick   int64
	left   []ID // whom it heard as it began to leave
	view   *View
	report *Report
}

// NewNode returns a node that is joining.
func NewNode(cfg Config) *Node {
	return &Node{cfg: cfg, view: new(View), report: &Report{Restarted: cfg.Restarted}}
}

// Leave is the event that the node is to give all that it has away.
func (n *Node) Leave() { n.phase = Leaving }

// Begin is the event that the node looks at the cluster, at one of its ticks.
func (n *Node) Begin(tick int64, members Members, memory Memory) *Round {
	v := &View{
		self: n.cfg.Self, stateless: n.cfg.Stateless, own: memory.Room, reports: make(map[ID]*Report, len(members.List)),
		existed: n.cfg.Restarted, damaged: n.cfg.Damaged, absent: members.Absent, missing: members.Missing || members.Absent,
		elapsed: tick - n.tick, recovery: n.cfg.RecoveryTicks,
		holders: make([]ID, n.cfg.Partitions), stranded: make([]bool, n.cfg.Partitions),
	}
	r := &Round{view: v, excess: memory.Excess, missing: v.missing, parts: make([]Part, 0, len(n.report.Parts))}
	untried := false
	for _, m := range members.List {
		if untried = untried || m.Untried; m.Awaited {
			v.awaited = append(v.awaited, m.ID)
		}
		if m.Report != nil {
			v.reports[m.ID] = m.Report
			v.existed, r.joining = v.existed || m.Report.Restarted, r.joining || m.Report.Phase == Joining
			v.missing = v.missing || m.Report.Missing
			n.met = n.met || !m.Report.Goodbye()
			n.checkName(m, r)
		}
	}
	n.tick = tick
	if n.phase == Joining && (tick >= joinTicks || !untried && n.joined(v, members)) {
		n.phase, n.served = Serving, true
	}
	if v.phase, v.Isolated = n.phase, n.served && !n.met && members.Seeded; v.Isolated {
		v.isolation = Loss{Incomplete: true, Recovery: n.cfg.RecoveryTicks - tick}.access()
	}
	if n.phase == Leaving {
		if n.view.phase != Leaving {
			n.left = n.report.Hears
		}
		v.outlived = !slices.ContainsFunc(n.left, func(id ID) bool { return v.Hears(id) && v.reports[id].Phase == Serving })
	}
	n.place(v, members.List)
	v.agreed = !untried && !r.joining
	for _, report := range v.reports {
		v.agreed = v.agreed && report.Ring == v.ring
	}
	v.index()
	v.Ready, v.Served, v.Settled = n.view.Ready, n.served, v.agreed && v.phase == Serving
	return r
}

// checkName makes this node leave if a live namesake has the better right: by
// serving already, or else by being older.
func (n *Node) checkName(m Member, r *Round) {
	theirs := m.Report.Phase
	if m.Name == n.cfg.Name && !n.cfg.Stateless && theirs != Leaving && n.phase != Leaving && (theirs > n.phase || theirs == n.phase && m.ID < n.cfg.Self) {
		n.phase, r.Namesake = Leaving, m.ID
	}
}

// joined reports whether the node has found all the cluster that it will. After
// a restart of the whole cluster that is every member that it remembers, since
// any of them may have the only replica of a partition.
func (n *Node) joined(v *View, members Members) bool {
	for _, report := range v.reports {
		if slices.ContainsFunc(report.Parts, func(p Part) bool { return p.Role == Holding }) {
			return true
		}
	}
	return !members.Absent && (n.met || !members.Seeded && n.tick >= n.cfg.CallTicks)
}

// place puts the nodes that are heard and serving on the ring; of namesakes,
// the older.
func (n *Node) place(v *View, members []Member) {
	byName := make(map[string]ID)
	if n.phase == Serving && !n.cfg.Stateless {
		byName[n.cfg.Name] = n.cfg.Self
	}
	for _, m := range members {
		if m.Report != nil && m.Report.Phase == Serving && (byName[m.Name] == 0 || m.ID < byName[m.Name]) {
			byName[m.Name] = m.ID
		}
	}
	for _, id := range byName {
		v.ring += hash(uint64(id))
	}
	if v.owners, v.backups = n.view.owners, n.view.backups; v.ring != n.view.ring || v.owners == nil {
		v.owners, v.backups = n.cfg.Place(slices.Sorted(maps.Values(byName)))
	}
}

// End is the event that every partition has observed the round. It returns the
// node's view, and its report, which is the last one if nothing has changed.
func (n *Node) End(r *Round) (*View, *Report) {
	v := r.view
	v.Ready = v.Ready || v.phase == Serving && (r.orphans == 0 || n.tick >= readyTicks && !r.joining)
	noOwner := !slices.ContainsFunc(v.owners, func(id ID) bool { return id != 0 })
	v.Relieved = v.phase == Leaving && (noOwner || v.Held+v.Replicas == 0 && !v.Owed && v.agreed)

	hears := slices.AppendSeq(slices.Clone(v.awaited), maps.Keys(v.reports))
	slices.Sort(hears)
	report := &Report{Phase: v.phase, Room: v.own, Restarted: n.cfg.Restarted, Missing: r.missing, Ring: v.ring, Hears: hears, Parts: r.parts}
	if n.view = v; !report.same(n.report) {
		n.report = report
	}
	return v, n.report
}
