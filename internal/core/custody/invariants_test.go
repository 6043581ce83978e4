package custody

import "github.com/weir/weir/internal/core/version"

// The invariants. A fault is any event but a write to the holder, a start or a
// graceful leave. A node decides if its Access is not Moved.
//
// HasAnswered and lossSaysSo have one exception. Only nodes that have heard a
// member can miss it, so once they have all gone and a newer node goes on, nothing
// says that the usage on that member's disk is lacking.
const (
	// In every run:
	holderIsNamed  = "a node holds the partition exactly when the highest epoch that it has seen names it"
	epochsRise     = "the highest epoch that a node has seen never falls"
	oneWriter      = "only one node writes on a line at a time"
	vectorsAreTrue = "a vector covers just the writes that its replica has"
	headsAreTrue   = "a replica that covers another's head has all its writes"
	standsIfBacked = "an answer that waits stands only once the backup has its write, or has been given up"
	replacedByMore = "a replica is replaced only by one that has all its writes"
	droppedIfSafe  = "a replica is dropped only when all its writes are elsewhere too"
	coveredIfSafe  = "the holder lets a replica go only when it has all of it on disk, and on its backup if it can have one"
	staysDurable   = "a write that has been on a disk stays on some disk"
	restartSaysSo  = "a node that claims with nothing, when writes have been answered, is degraded"
	settles        = "once faults stop and all nodes are back, a fair run ends settled and exact, with one holder, one backup and no leftover"
	keepsSurvivors = "that holder and its backup then have every write that any node or disk had"

	// With no fault. An outage is a node stopping with no one left to serve, which
	// may leave usage on its disk alone.
	oneDecides  = "with no fault, at most one node decides"
	hasAnswered = "with no fault, the node that decides has every write that was answered, or is degraded after an outage"
	neverVoid   = "with no fault, no answer is withdrawn"
	neverDoubts = "with no fault and no outage, no answer is degraded"

	// With one crash and no other fault:
	survivesCrash = "after one crash, the node that decides has every write whose answer waited"

	// With no link cut:
	lossSaysSo = "with no split, a node that decides as exact has every strict write that was answered as exact, and that some node or disk has"
)

func (m *model) require(invariant string, holds bool) {
	if !holds && m.violation == "" {
		m.violation = invariant
	}
}

// check is for every world that is reached.
func (m *model) check(w *world) {
	m.checkVersions(w)
	var stored writes
	var lines []uint32
	faults, survivors := w.spent.faults(), w.survivors()
	for i := range w.hosts {
		h := &w.hosts[i]
		if stored |= h.stored[Main] | h.stored[Fallback]; !m.decides(h) {
			continue
		}
		p, has := m.custody(h), h.data[Main]
		for _, line := range lines {
			m.require(oneWriter, line != p.Stamp(Main).Line)
		}
		lines = append(lines, p.Stamp(Main).Line)
		exact := p.Access(false) == Exact
		if faults == 0 {
			m.require(oneDecides, len(lines) == 1)
			m.require(hasAnswered, has.has(w.answered&^w.forgotten) || w.outage && !exact)
			m.require(neverDoubts, exact || w.outage)
		}
		if faults == 1 && w.spent[crashes] == 1 {
			m.require(survivesCrash, has.has(w.waited))
		}
		if w.spent[isCutOff] == 0 && exact {
			m.require(lossSaysSo, has.has(w.strict&w.answered&survivors&^w.forgotten))
		}
	}
	m.require(staysDurable, stored.has(w.durable))
}

func (w *world) survivors() (all writes) {
	for i := range w.hosts {
		for slot := range Slots {
			all |= w.hosts[i].data[slot] | w.hosts[i].stored[slot]
		}
	}
	return all
}

// checkVersions looks at every replica, in memory and on disk. Merging relies on
// these two invariants to count nothing twice, and to lose nothing.
func (m *model) checkVersions(w *world) {
	type copied struct {
		version *version.Vector
		data    writes
	}
	all := make([]copied, 0, 2*nodes*int(Slots))
	for i := range w.hosts {
		h := &w.hosts[i]
		for slot := range m.slots() {
			all = append(all, copied{&m.custody(h).replicas[slot].version, h.data[slot]}, copied{&m.partitions.get(h.disk).replicas[slot].version, h.stored[slot]})
		}
	}
	for _, a := range all {
		for n, stamp := range w.stamps[:w.made] {
			m.require(vectorsAreTrue, a.version.Covers(stamp) == a.data.has(1<<n))
		}
		for _, b := range all {
			m.require(headsAreTrue, a.data.has(b.data) || !a.version.Covers(b.version.Head))
		}
	}
}

func (m *model) checkEpoch(before, after *Partition) {
	m.require(epochsRise, after.seen.compare(before.seen) >= 0)
	m.require(holderIsNamed, after.self == 0 || after.holds() == (after.seen.Holder == after.self))
}

func (m *model) checkFate(w *world, h *host, waiting writes, fate Fate) {
	if fate == Void {
		m.require(neverVoid, w.spent.faults() > 0)
		return
	}
	p := m.custody(h)
	m.require(standsIfBacked, h.out.answered && h.out.data.has(waiting) || p.holds() && p.backup == 0)
}

func (m *model) checkReplace(h *host, received writes) {
	m.require(replacedByMore, received.has(h.data[Main]))
}

// checkDrop allows for a holder with no disk that has crashed since it gave its word.
func (m *model) checkDrop(w *world, h *host, slot Slot) {
	rest := *w
	dropping := &rest.hosts[h.id.host()]
	dropping.data[slot], dropping.stored[slot] = 0, 0
	m.require(droppedIfSafe, rest.survivors().has(h.data[slot]) || m.disks == noDisks && w.spent[crashes] > 0)
}

func (m *model) checkCovered(w *world, h *host, receipt Receipt, offered writes) {
	if receipt.Verdict != Covered {
		return
	}
	p, v := m.custody(h), m.view(h)
	m.require(coveredIfSafe, m.disks == noDisks || h.stored[Main].has(offered))
	if id := boot(p.backup); id == 0 {
		second := v.backups[0] != 0 && v.owners[0] == p.self || v.owners[0] != 0 && v.owners[0] != p.self
		m.require(coveredIfSafe, !second || w.spent[fillsUp] > 0)
	} else if backup := &w.hosts[id.host()]; w.running(id) && m.custody(backup).seen.compare(p.seen) <= 0 {
		m.require(coveredIfSafe, backup.data[Main].has(offered))
	}
}

func (m *model) checkClaim(w *world, h *host, before *Partition) {
	if before.role == Empty && w.answered != 0 {
		m.require(restartSaysSo, m.custody(h).Access(false) != Exact)
	}
}

// maxTurns is far more than any fair run takes.
const maxTurns = 40

// checkProgress follows a fair run from a world, and shows each turn to watch.
func (m *model) checkProgress(w world, watch func(*world)) {
	survivors := w.survivors()
	m.require(keepsSurvivors, m.ending(&w, maxTurns, watch).has(survivors))
}

// ending returns the writes that the holder and its backup have in the end.
func (m *model) ending(w *world, turns int, watch func(*world)) writes {
	before := *w
	m.repair(w)
	m.turn(w)
	watch(w)
	key := w.hash()
	if end, known := m.endings[key]; known {
		return end
	}
	if m.check(w); *w == before && m.settled(w) {
		return w.hosts[0].data[Main] & w.hosts[1].data[Main]
	}
	if *w == before { // only time can help
		w.spent[waits]++
		for i := range w.hosts {
			w.hosts[i].waits++
		}
	}
	if m.require(settles, turns > 0); m.violation != "" {
		return 0
	}
	end := m.ending(w, turns-1, watch)
	m.endings[key] = end
	return end
}

// settled reports whether a holds the partition, b backs it up, and that is all.
func (m *model) settled(w *world) bool {
	for i, role := range [nodes]Role{Holding, Replica, Empty} {
		h, p := &w.hosts[i], m.custody(&w.hosts[i])
		if !h.up() || !m.view(h).Settled || p.role != role || p.leftover() || h.queued|h.sent|h.data[Fallback] != 0 {
			return false
		}
		if m.disks != noDisks && h.stored != h.data {
			return false
		}
	}
	holder := m.custody(&w.hosts[0])
	return holder.Access(false) == Exact && holder.backup == ID(w.hosts[1].id)
}
