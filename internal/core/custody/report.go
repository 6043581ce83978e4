package custody

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/core/version"
)

// Phase is where a node is in its life. Only serving nodes are on the ring.
type Phase uint8

// The phases.
const (
	Joining Phase = iota
	Serving
	Leaving
)

// Room is what a node has memory for.
type Room uint8

// The amounts of room, in rising order.
const (
	NoRoom Room = iota
	// RoomToHold means room for a partition, if the node gives up backups for it.
	RoomToHold
	RoomForBackups
)

// Report is what a node tells the others about itself. It is immutable.
type Report struct {
	Phase Phase
	Room  Room
	// Restarted says that the node was part of a cluster before it started.
	Restarted bool
	// Missing is as in Members. A node that joined since cannot know it otherwise.
	Missing bool
	// Ring is a fingerprint of the members on its ring.
	Ring uint64
	// Hears lists the nodes that answer its heartbeats, or have not yet had the
	// time to. So leaving a node out says that it is gone, even in a first report.
	Hears []ID
	Parts []Part
}

func (r *Report) same(o *Report) bool {
	return r.Phase == o.Phase && r.Room == o.Room && r.Missing == o.Missing && r.Ring == o.Ring && slices.Equal(r.Hears, o.Hears) && slices.Equal(r.Parts, o.Parts)
}

// Goodbye reports whether the node is leaving, and takes nothing with it.
func (r *Report) Goodbye() bool {
	return r.Phase == Leaving && !slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Role != Empty })
}

// Part is a report's entry for one partition. With role Empty it passes on an
// epoch whose holder is gone, which the node that should claim may have missed.
type Part struct {
	Index int
	Role  Role
	Epoch Epoch
	// Only a leftover has the rest. The head of a replica in use changes with
	// every check.
	Leftover   bool
	Recovering bool
	Head       version.Stamp
}

func (p *Partition) part() Part {
	part := Part{Index: p.index, Role: p.role, Epoch: p.epoch, Leftover: p.leftover()}
	if part.Leftover {
		part.Head, part.Recovering = p.replicas[Main].version.Head, p.loss.Recovery > 0
	} else if p.role == Giving {
		part.Role = Holding
	}
	return part
}

// candidate is a node's replica, as a basis for a claim.
type candidate struct {
	Part
	node ID
}

// compare ranks replicas. Any that was in use beats a stored one, so that a
// disk never overrides a running cluster.
func (c candidate) compare(o candidate) int {
	order := cmp.Or(cmp.Compare(min(c.Role, Replica), min(o.Role, Replica)), c.Epoch.compare(o.Epoch), cmp.Compare(c.Role, o.Role))
	if order == 0 && c.Role == Stored {
		order = cmp.Compare(c.Head.Seq, o.Head.Seq)
	}
	return cmp.Or(order, cmp.Compare(c.node, o.node))
}
