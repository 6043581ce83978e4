package custody

import (
	"cmp"
	"slices"
)

// Phase is where a node is in its life. Only serving nodes are on the ring.
type Phase uint8

// The phases.
const (
	Joining Phase = iota
	Serving
	Leaving
)

// Report is what a node tells the others about itself. It is immutable.
type Report struct {
	Version uint64
	Phase   Phase
	// Ring is a fingerprint of the members on its ring.
	Ring uint64
	// Hears lists the nodes that answer its heartbeats.
	Hears []ID
	Parts []Part
}

// Part is a report's entry for one partition. With role Empty it passes on an
// epoch whose holder is gone, which the node that should claim may have missed.
type Part struct {
	Index int
	Role  Role
	Epoch Epoch
	Seq   uint64 // only for Stored; a live copy's changes with every check
}

// Part returns what to report of this node's copy.
func (p *Partition) Part(index int) Part {
	part := Part{Index: index, Role: p.Role, Epoch: p.Stamp.Epoch}
	switch p.Role {
	case Stored:
		part.Seq = p.Stamp.Seq
	case Giving:
		part.Role = Holding
	}
	return part
}

// candidate is a node's copy, as a basis for a claim.
type candidate struct {
	Part
	node ID
}

// compare ranks copies. Any live copy beats a stored one, so that a snapshot
// never overrides a running cluster.
func (c candidate) compare(o candidate) int {
	return cmp.Or(
		cmp.Compare(min(c.Role, Copy), min(o.Role, Copy)),
		c.Epoch.Compare(o.Epoch),
		cmp.Compare(c.Role, o.Role),
		cmp.Compare(c.Seq, o.Seq),
		cmp.Compare(c.node, o.node),
	)
}

// View is what one node knows of the cluster at one moment.
type View struct {
	Self  ID
	Phase Phase
	Ring  uint64
	// Owners gives each partition's owner on the ring, and Heirs the backup
	// that the ring gives to those that Self owns.
	Owners, Heirs []ID
	// Reports has the latest report of each node that Self hears.
	Reports map[ID]*Report
	// Awaited lists new members that have had no chance to answer yet.
	Awaited []ID
	// Agreed says that every member has answered or failed to, and that all who
	// answer see this ring. A claim made before a member changed its view is in
	// the report that shows the change, so two nodes that agree never both start
	// a partition.
	Agreed bool

	highest []Epoch
	best    []candidate
	reached map[ID]bool
}

// Index digests Reports. Call it before the other methods.
func (v *View) Index() {
	v.highest = make([]Epoch, len(v.Owners))
	v.best = make([]candidate, len(v.Owners))
	v.reached = map[ID]bool{v.Self: true}
	for id, report := range v.Reports {
		v.reached[id] = true
		for _, heard := range report.Hears {
			v.reached[heard] = true
		}
		for _, part := range report.Parts {
			if part.Index >= 0 && part.Index < len(v.Owners) {
				v.add(candidate{part, id})
			}
		}
	}
}

func (v *View) add(c candidate) {
	if c.Role != Stored && c.Epoch.Compare(v.highest[c.Index]) > 0 {
		v.highest[c.Index] = c.Epoch
	}
	if c.Role != Empty && c.compare(v.best[c.Index]) > 0 {
		v.best[c.Index] = c
	}
}

// Highest returns the highest epoch that the others report for a partition.
func (v *View) Highest(index int) Epoch { return v.highest[index] }

// Copied reports whether another node has a live copy of a partition.
func (v *View) Copied(index int) bool { return v.best[index].Role >= Copy }

// Hears reports whether a node answers this one's heartbeats.
func (v *View) Hears(id ID) bool { return v.Reports[id] != nil }

// Gone reports whether neither this node nor any that it hears can reach id.
// Their word also shows that their reports date from after it went.
func (v *View) Gone(id ID) bool { return !v.reached[id] && !slices.Contains(v.Awaited, id) }

// Relay returns a serving node that hears the holder, or else one that hears
// someone whom this node does not and who may have become the holder, or zero.
func (v *View) Relay(holder ID) (relay ID) {
	unheard := func(id ID) bool { return id != v.Self && !v.Hears(id) }
	for id, report := range v.Reports {
		switch {
		case report.Phase != Serving:
		case slices.Contains(report.Hears, holder):
			return id
		case slices.ContainsFunc(report.Hears, unheard):
			relay = id
		}
	}
	return relay
}
