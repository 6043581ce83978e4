package custody

import "github.com/weir/weir/internal/core/version"

// Role is what a node's main replica of a partition is for.
type Role uint8

// The roles, in rising order of their right to the partition.
const (
	// Empty is no replica at all.
	Empty Role = iota
	// Stored is a replica read from the disk at the start.
	Stored
	// Replica is the backup's or, once its epoch has passed, a leftover.
	Replica
	// Giving is a holder that has offered the partition to its backup. It decides
	// nothing until it knows whether the backup took it.
	Giving
	// Holding is the holder.
	Holding
)

// Partition is one node's custody of one partition. It is not safe for
// concurrent use.
type Partition struct {
	// What every check reads comes first, to fill few cache lines.
	woken Wake // the last call for Next, until Next comes
	// out is the transfer that has no receipt yet. There is one at a time.
	out flight
	// sent is the version last sent to the backup.
	sent     version.Vector
	role     Role
	stopped  bool   // the node is shutting down
	isolated Access // what the node's isolation does to answers
	queued   bool   // answers wait for the next transfer
	// backed says that the backup has acknowledged acked, so changes can follow on.
	backed bool
	// stepDue says that step's link has asked for it while another transfer was out.
	// It then goes before any more changes, or a busy partition would never move.
	stepDue bool
	// backup is the one node that the holder replicates to. While there is one,
	// the slack rule applies.
	backup   ID
	loss     Loss
	replicas [Slots]replica

	self     ID
	index    int
	diskless bool
	seen     Epoch  // the highest known
	epoch    Epoch  // of the main replica
	lines    uint32 // how many this node has begun

	acked      version.Vector
	backupDisk backupDisk
	// alone says that no member can be the backup, so that what is on this node's
	// disk is as safe as it can be.
	alone bool

	// step is the transfer that the last round planned.
	step step
	// resigning says that this node asks not to go on as the backup: it has no
	// room, or it is leaving.
	resigning bool
	// delivered is the fallback's head when the holder last had all of it safe,
	// and fallbackIdle the ticks since.
	delivered    version.Stamp
	fallbackIdle int64
	// orphaned counts the ticks for which there has been no holder, and no
	// replica in use that could take over.
	orphaned int64
	// takerSilent counts those for which a giver has not heard its taker.
	takerSilent int64
	// claimDelay is for how many more ticks this node must not claim.
	claimDelay int64
}

// NewPartition returns a node's custody of a partition of which it has nothing.
func NewPartition(self ID, index int, diskless bool) Partition {
	p := Partition{self: self, index: index, diskless: diskless}
	p.beginLine(Fallback)
	return p
}

// Access is what a node can do with an operation on a partition.
type Access uint8

const (
	// Exact means that it is the holder, and has all the usage.
	Exact Access = iota
	// Degraded means that it is the holder, and may lack usage.
	Degraded
	// Recovering is Degraded where policies that fail closed must deny.
	Recovering
	// Moved means that it cannot decide now.
	Moved
)

// Access says what this node can do with an operation. A node that may have
// just been paused cannot know whether its backup has taken over.
func (p *Partition) Access(paused bool) Access {
	if p.role != Holding || p.stopped || paused && p.backup != 0 {
		return Moved
	}
	return max(p.loss.access(), p.isolated)
}

// Seen returns the highest epoch known, which names the holder.
func (p *Partition) Seen() Epoch { return p.seen }

// Head returns the stamp of a slot's last write.
func (p *Partition) Head(slot Slot) version.Stamp { return p.replicas[slot].version.Head }

// Stamp returns the stamp for a write to a slot.
func (p *Partition) Stamp(slot Slot) version.Stamp { return p.replicas[slot].stamp() }

// Wrote is the event that a write has been made with that stamp. It returns
// whether its answer, if it asks to, has a backup to wait for.
func (p *Partition) Wrote(slot Slot, wait bool) (waits bool, _ Wake) {
	p.replicas[slot].wrote()
	if slot == Fallback || p.backup == 0 {
		return false, Wake{}
	}
	p.queued = p.queued || wait
	if wake := p.wake(); wake != p.woken {
		p.woken = wake
		return wait, wake
	}
	return wait, Wake{}
}

// Learn is the event that another node has named an epoch.
func (p *Partition) Learn(e Epoch) (fx Effects) {
	p.learn(e, &fx)
	return fx
}

// Stop is the event that the node is shutting down. It decides nothing more, so
// what it saves next is its last word.
func (p *Partition) Stop() Effects {
	p.stopped = true
	return p.done(Effects{})
}

// Export is the event that the holder's records are copied for someone who will
// merge them, and returns their header.
func (p *Partition) Export() Header {
	h := p.header(Main)
	h.Kind = Merge
	return h
}

func (p *Partition) holds() bool { return p.role >= Giving }

// leftover reports whether this node has a main replica that is not known to be
// the backup's, and so must be offered to the holder.
func (p *Partition) leftover() bool {
	return p.role == Stored || p.role == Replica && p.epoch != p.seen
}

// learn has a holder that is outranked step down, and keep its replica.
func (p *Partition) learn(e Epoch, fx *Effects) {
	if e.Holder == p.self || e.compare(p.seen) <= 0 {
		return
	}
	if e.Holder != p.seen.Holder {
		p.replicas[Main].wanted, p.replicas[Fallback].wanted = false, false
	}
	if p.seen, fx.Replan = e, true; p.holds() {
		p.role, p.step, p.stepDue, p.out.deposed = Replica, step{}, false, true
		p.stopReplicating(Void, fx)
	}
}

// stopReplicating forgets the backup, and gives the queued answers their fate.
// Those that wait for a transfer which is out get theirs from its receipt.
func (p *Partition) stopReplicating(queued Fate, fx *Effects) {
	p.backup, p.backed, p.queued, p.sent, p.acked = 0, false, false, version.Vector{}, version.Vector{}
	p.backupDisk = backupDisk{}
	fx.Unbacked, fx.Queued = true, queued
}

// claim takes custody with whatever replica this node has.
func (p *Partition) claim(v *View, fx *Effects) {
	p.loss = p.lossAtClaim(v)
	switch {
	case p.role >= Replica:
		fx.Move = TookOver
	case p.loss.Recovery == v.recovery:
		fx.Move = Restarted
	}
	p.replicas[Main].rewrite = p.replicas[Main].rewrite || p.role == Empty
	p.seen = Epoch{max(p.seen.Count, p.epoch.Count) + claimStep, p.self}
	p.role, p.epoch, p.resigning = Holding, p.seen, false
	p.beginLine(Main)
	p.stopReplicating(Stand, fx)
}

// setBackup begins an epoch, which makes the old backup's replica a leftover.
func (p *Partition) setBackup(to ID) {
	p.seen = p.seen.next(p.self)
	p.epoch, p.backup, p.backed, p.backupDisk = p.seen, to, false, backupDisk{}
}

// dropBackup goes on alone. The backup may take over out of sight, so what is
// counted from here on must be told apart from what it has.
func (p *Partition) dropBackup(fx *Effects) {
	// Skip an epoch, so that the old backup's replica does not pass for recent.
	p.seen = p.seen.next(p.self)
	p.setBackup(0)
	p.role, fx.Replan = Holding, true
	p.beginLine(Main)
	p.stopReplicating(Stand, fx)
}

// done ends an event by waking the link that has something to send.
func (p *Partition) done(fx Effects) Effects {
	p.woken = p.wake()
	fx.Wake = p.woken
	return fx
}

// wake returns the link, other than a step's, that should call Next.
func (p *Partition) wake() Wake {
	switch {
	case p.out.to != 0:
	case p.stepDue:
		return Wake{p.step.to, Bulk}
	case p.backup == 0:
	case p.queued || !p.backed || p.stopped && p.unsent():
		return Wake{p.backup, Urgent}
	case p.unsent():
		return Wake{p.backup, Lazy}
	}
	return Wake{}
}

func (p *Partition) unsent() bool { return p.replicas[Main].version.Head != p.sent.Head }
