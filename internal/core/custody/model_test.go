package custody

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/core/version"
)

// This file is the keeper's stand-in: it passes events to the real Node and
// Partition, and carries out their effects on sets of writes. It decides nothing.

const (
	nodes     = 3
	maxWrites = 4
	// recoveryTicks is below joinTicks, so that one wait outlasts both.
	recoveryTicks = joinTicks - 10
)

// writes is a set, with a bit for each write in the order in which they were made.
type writes uint8

func (w writes) has(all writes) bool { return all&^w == 0 }

// boot is an ID: ten times the number of the start, plus the host's number from 1.
type boot uint8

func (b boot) host() int { return int(b%10) - 1 }

func name(host int) string { return "abc"[host : host+1] }

// world is one state of the cluster.
type world struct {
	hosts [nodes]host
	// The rest is history, for the budgets and the invariants.
	stamps         [maxWrites]version.Stamp
	spent          budget
	made, refusals uint8
	// Of the writes to main replicas, strict were exact and asked to wait for the
	// backup, answered have an answer that stands, and waited had to wait for it.
	strict, answered, waited writes
	// durable is all that has ever been on a disk.
	durable writes
	// forgotten is what only a host had that no running node knew to be missing.
	forgotten writes
	// outage says that a node has stopped with no one left to serve.
	outage bool
}

// host is a machine, on which a node may be running.
type host struct {
	process
	// disk is a Partition that has been given each durable block, by Restore.
	disk      ref[Partition]
	late      transfer // on a connection that its sender has given up
	stored    [Slots]writes
	remembers [nodes]boot // the members, as the disk has them
	cut       [nodes]bool // its links that carry nothing
	lagging   [nodes]bool // its links whose news is held up
	id        boot        // of the latest start
	room      Room
}

// process is what a crash loses. It is zero while the node is down.
type process struct {
	node      ref[Node]
	partition ref[Partition]
	says      ref[Member] // what a link to it is told
	links     [nodes]link
	out       transfer
	saving    [Slots]block

	data, unsaved [Slots]writes
	// unsent is what a transfer of Changes would carry.
	unsent   writes
	tracking bool
	// queued and sent are the answers that wait for the backup.
	queued, sent writes
	waits        uint8 // how often time has passed
	leaving      bool
	stopped      bool
	_            uint8
}

type transfer struct {
	header   ref[Header]
	receipt  ref[Receipt]
	from, to boot
	data     writes // once it is answered, what the receiver then had
	answered bool
}

type block struct {
	header ref[Header]
	what   Saving
	data   writes
	_      uint16
}

// link is what one node knows of another.
type link struct {
	// told is what a round would see now, and goodbye says that the last report
	// that the link had was one.
	told    ref[Member]
	goodbye bool
	// known and presence are as of the last round.
	known    boot
	presence presence
	_        uint8
}

// presence follows the membership package's states.
type presence uint8

const (
	stranger presence = iota
	present
	missing
	absent
)

// call is an event with its arguments, and the state that it comes to.
type call struct {
	partition ref[Partition]
	node      ref[Node]
	kind      uint32
	args      [3]uint32
}

// outcome is all that custody gave back for a call.
type outcome struct {
	partition ref[Partition]
	effects   []Effects
	node      ref[Node]
	says      ref[Member]
	header    ref[Header]
	receipt   ref[Receipt]
	what      Saving
	ok        bool
}

// model is one configuration, and the tables that its worlds refer to.
type model struct {
	configuration
	partitions *table[Partition]
	nodes      *table[Node]
	members    *table[Member]
	headers    *table[Header]
	receipts   *table[Receipt]
	// outcomes saves running custody, which is deterministic, twice on one input.
	outcomes map[call]*outcome
	// endings has the writes with which a fair run ends, by the hash of a world on its way.
	endings map[uint64]writes
	// violation is the first invariant that was broken.
	violation string
}

func newModel(c configuration) *model {
	return &model{
		configuration: c, outcomes: make(map[call]*outcome), endings: make(map[uint64]writes),
		partitions: newTable[Partition](), nodes: newTable[Node](), members: newTable[Member](),
		headers: newTable[Header](), receipts: newTable[Receipt](),
	}
}

func (h *host) up() bool { return h.node != 0 }

func (m *model) custody(h *host) *Partition { return m.partitions.get(h.partition) }

// call brings an event to a partition. C must have all that run depends on.
func (m *model) call(partition *ref[Partition], c call, run func(*Partition, *outcome)) *outcome {
	c.partition = *partition
	o := m.outcomes[c]
	if o == nil {
		p := *m.partitions.get(*partition)
		o = new(outcome)
		run(&p, o)
		p.woken = Wake{} // any link may call Next at any time
		o.partition, m.outcomes[c] = m.partitions.put(p), o
	}
	m.checkEpoch(m.partitions.get(*partition), m.partitions.get(o.partition))
	*partition = o.partition
	return o
}

func args(kind kind, a, b, c uint32) call { return call{kind: uint32(kind), args: [3]uint32{a, b, c}} }

// carryOut is keeper's. Received is the records that came with the event.
func (m *model) carryOut(w *world, h *host, o *outcome, received writes) {
	for i := range o.effects {
		fx := &o.effects[i]
		for slot, drop := range fx.Clear {
			if drop {
				m.checkDrop(w, h, Slot(slot))
				h.data[slot], h.unsaved[slot] = 0, 0
			}
		}
		switch fx.Apply {
		case Replace:
			m.checkReplace(h, received)
			h.data[Main], h.unsaved[Main] = received, 0
		case Update, MergeReceived:
			h.add(Main, received)
		case MergeFallback:
			h.add(Main, h.data[Fallback])
		}
		if fx.Unbacked || fx.Backed {
			h.tracking, h.unsent = fx.Backed, 0
		}
		if fx.Sent == Requeue {
			h.queued, h.sent = h.queued|h.sent, 0
		}
		m.release(w, h, &h.sent, fx.Sent)
		m.release(w, h, &h.queued, fx.Queued)
	}
}

func (h *host) add(slot Slot, added writes) {
	added &^= h.data[slot]
	h.data[slot] |= added
	h.unsaved[slot] |= added
	if slot == Main && h.tracking {
		h.unsent |= added
	}
}

func (m *model) release(w *world, h *host, waiting *writes, fate Fate) {
	if fate == 0 || *waiting == 0 {
		return
	}
	m.checkFate(w, h, *waiting, fate)
	if fate == Stand {
		w.answered |= *waiting
		w.waited |= *waiting
	}
	*waiting = 0
}

// ring prefers a to b, and b to c.
func ring(ids []ID) (owners, backups []ID) {
	ids = slices.SortedFunc(slices.Values(ids), func(a, b ID) int { return boot(a).host() - boot(b).host() })
	ids = append(ids, 0, 0)
	return ids[:1], ids[1:2]
}

// start boots a node from its disk.
func (m *model) start(w *world, i int) {
	h := &w.hosts[i]
	h.id = h.id/10*10 + 10 + boot(i+1)
	restarted := h.remembers != [nodes]boot{}
	c := args(starts, uint32(h.id), uint32(h.disk), uint32(count(restarted)))
	h.node = m.call(&h.partition, c, func(p *Partition, o *outcome) {
		*p = NewPartition(ID(h.id), 0, m.disks == noDisks)
		for slot := range Slots {
			if disk := *m.partitions.get(h.disk); disk.has(slot) {
				p.Restore(disk.header(slot), SaveWhole)
			}
		}
		o.node = m.nodes.put(*NewNode(Config{Self: ID(h.id), Name: name(i), Partitions: 1, Restarted: restarted, RecoveryTicks: recoveryTicks, Place: ring}))
	}).node
	h.data = h.stored
	for j := range w.hosts {
		other, l := &w.hosts[j], &h.links[j]
		known := h.remembers[j]
		if known != 0 {
			l.presence = absent
		} else if other.up() && j != i && !h.cut[j] {
			known = other.id // by gossip
		}
		if known != 0 {
			l.told = m.untried(known)
		}
	}
	m.round(w, i)
	m.connect(w)
}

// connect tells each link that is not lagging what its member now says, or that
// it is silent.
func (m *model) connect(w *world) {
	for i := range w.hosts {
		for j := range w.hosts {
			h, other := &w.hosts[i], &w.hosts[j]
			if i == j || !h.up() || h.lagging[j] {
				continue
			}
			l := &h.links[j]
			if last := m.members.get(l.told); w.reaches(i, other.id) {
				l.told, l.goodbye = other.says, false
			} else if last.Report != nil || last.Untried {
				l.told, l.goodbye = m.members.put(Member{ID: last.ID, Name: last.Name}), last.Report != nil && last.Report.Goodbye()
			}
		}
	}
}

func (w *world) running(id boot) bool {
	return id != 0 && w.hosts[id.host()].id == id && w.hosts[id.host()].up()
}

func (w *world) reaches(from int, to boot) bool {
	return w.running(to) && !w.hosts[from].cut[to.host()]
}

// follow brings a link's presence up to date, as a round begins.
func (m *model) follow(w *world, i, j int) {
	h, l := &w.hosts[i], &w.hosts[i].links[j]
	member := m.members.get(l.told)
	switch l.known = boot(member.ID); {
	case member.Report != nil:
		l.presence = present
	case l.presence == present && l.goodbye:
		l.presence = stranger
	case l.presence == present:
		l.presence = missing
	}
	// A link says hello before it is told anything, so the member knows of this node.
	if back := &w.hosts[j].links[i]; member.Report != nil && w.reaches(i, l.known) && w.hosts[j].lagging[i] {
		if told := m.members.get(back.told); told.ID != ID(h.id) && told.Report == nil {
			back.told = m.untried(h.id)
		}
	}
}

func (m *model) untried(id boot) ref[Member] {
	return m.members.put(Member{ID: ID(id), Name: name(id.host()), Untried: true, Awaited: true})
}

func (m *model) round(w *world, i int) {
	h := &w.hosts[i]
	members := Members{Seeded: m.seeded(h.id)}
	for j := range h.links {
		m.follow(w, i, j)
		members.Missing = members.Missing || h.links[j].presence >= missing
		members.Absent = members.Absent || h.links[j].presence == absent
	}
	news := [...]ref[Member]{h.links[(i+1)%nodes].told, h.links[(i+2)%nodes].told}
	c := args(looks, uint32(news[0]), uint32(news[1]), uint32(h.waits)<<8|uint32(h.room)<<4|uint32(count(members.Missing)<<2|count(members.Absent)<<1|count(h.leaving)))
	c.node = h.node
	before := m.custody(h)
	o := m.call(&h.partition, c, func(p *Partition, o *outcome) {
		n, members := *m.nodes.get(h.node), members
		for _, member := range news {
			if member != 0 {
				members.List = append(members.List, *m.members.get(member))
			}
		}
		if h.leaving {
			n.Leave()
		}
		r := n.Begin(int64(h.waits)*joinTicks, members, Memory{Room: h.room, Excess: int64(count(h.room == NoRoom))})
		fx, _ := p.Observe(r, 1)
		v, report := n.End(r)
		// Worlds that differ only in what no later event reads of a view are one.
		n.view = &View{Summary: Summary{Ready: v.Ready, Settled: v.Settled, Relieved: v.Relieved}, phase: v.phase, ring: v.ring, owners: v.owners, backups: v.backups}
		o.effects, o.node, o.says = []Effects{fx}, m.nodes.put(n), m.members.put(Member{ID: ID(h.id), Name: name(i), Report: report})
	})
	m.carryOut(w, h, o, 0)
	m.checkClaim(w, h, before)
	if h.node = o.node; h.says != o.says {
		h.says = o.says
		m.connect(w)
	}
}

func (m *model) view(h *host) *View { return m.nodes.get(h.node).view }

func (m *model) write(w *world, h *host, slot Slot, wait bool) {
	write := writes(1) << w.made
	w.stamps[w.made] = m.custody(h).Stamp(slot)
	w.made++
	h.add(slot, write)
	waits := m.call(&h.partition, args(writesLazily, uint32(slot), uint32(count(wait)), 0), func(p *Partition, o *outcome) {
		o.ok, _ = p.Wrote(slot, wait)
	}).ok
	if wait && m.custody(h).Access(false) == Exact {
		w.strict |= write
	}
	if waits {
		h.queued |= write
	} else if slot == Main {
		w.answered |= write
	}
}

func (m *model) next(h *host, to boot, priority Priority) {
	o := m.call(&h.partition, args(sends, uint32(to), uint32(priority), 0), func(p *Partition, o *outcome) {
		header, ok := p.Next(ID(to), priority)
		o.header, o.ok = m.headers.put(header), ok
	})
	if !o.ok {
		return
	}
	header := m.headers.get(o.header)
	h.out = transfer{header: o.header, from: h.id, to: to}
	switch header.Kind {
	case Changes:
		h.out.data = h.unsent
	case Whole, Merge, Offer: // only checkCovered reads an offer's
		h.out.data = h.data[header.Slot]
	}
	if header.Kind == Changes || header.Kind == Whole {
		h.tracking, h.unsent, h.sent, h.queued = true, 0, h.queued, 0
	}
}

func (m *model) deliver(w *world, t *transfer) {
	h := &w.hosts[t.to.host()]
	sender := h.links[t.from.host()]
	heard := sender.presence == present && sender.known == t.from
	c := args(arrives, uint32(t.from), uint32(t.header), uint32(h.room)<<1|uint32(count(heard)))
	c.node = h.node
	o := m.call(&h.partition, c, func(p *Partition, o *outcome) {
		header := *m.headers.get(t.header)
		receipt, fx := p.Receive(ID(t.from), header, h.room)
		if o.effects = []Effects{fx}; fx.Apply == Replace || fx.Apply == Update {
			v := *m.view(h)
			if heard {
				v.reports = map[ID]*Report{ID(t.from): new(Report)}
			}
			receipt, fx = p.Applied(header, true, &v)
			o.effects = append(o.effects, fx)
		}
		o.receipt = m.receipts.put(receipt)
	})
	m.carryOut(w, h, o, t.data)
	m.checkCovered(w, h, *m.receipts.get(o.receipt), t.data)
	w.refusals += uint8(count(m.receipts.get(o.receipt).Verdict == Refused))
	*t = transfer{receipt: o.receipt, from: t.from, to: t.to, data: h.data[Main], answered: true}
}

// receipt ends the transfer that is out, with its receipt or without.
func (m *model) receipt(w *world, h *host, lost bool) {
	m.carryOut(w, h, m.call(&h.partition, args(isAnswered, uint32(h.out.receipt), uint32(count(lost)), 0), func(p *Partition, o *outcome) {
		receipt := *m.receipts.get(h.out.receipt)
		if lost {
			receipt = Receipt{Verdict: Later}
		}
		o.effects = []Effects{p.Receipt(receipt)}
	}), 0)
	h.out = transfer{}
}

// save begins to write a block. The members are durable first.
func (m *model) save(h *host, slot Slot) {
	for j, l := range h.links {
		if h.remembers[j] = 0; l.presence != stranger {
			h.remembers[j] = l.known
		}
	}
	o := m.call(&h.partition, args(saves, uint32(slot), 0, 0), func(p *Partition, o *outcome) {
		header, what := p.Save(slot, false)
		header.Slot = slot
		o.header, o.what = m.headers.put(header), what
	})
	switch o.what {
	case SaveChanges:
		h.saving[slot] = block{header: o.header, what: o.what, data: h.stored[slot] | h.unsaved[slot]}
	case SaveWhole:
		h.saving[slot] = block{header: o.header, what: o.what, data: h.data[slot]}
	case SaveEmpty:
		h.saving[slot] = block{header: o.header, what: o.what}
	default:
		return
	}
	h.unsaved[slot] = 0
}

// sync makes the block durable. Saved has no effects, so a crash between the two
// is the same as one after both.
func (m *model) sync(w *world, h *host, slot Slot) {
	b := h.saving[slot]
	if b.what == 0 {
		return
	}
	m.call(&h.disk, args(crashes, uint32(b.header), uint32(b.what), 0), func(p *Partition, _ *outcome) { p.Restore(*m.headers.get(b.header), b.what) })
	m.call(&h.partition, args(syncs, uint32(slot), 0, 0), func(p *Partition, _ *outcome) { p.Saved(slot) })
	h.stored[slot], h.saving[slot] = b.data, block{}
	w.durable |= b.data
}

func (m *model) flush(w *world, h *host) {
	if m.disks == noDisks {
		return
	}
	for slot := range m.slots() {
		m.sync(w, h, slot)
		m.save(h, slot)
		m.sync(w, h, slot)
	}
}

func (m *model) stop(w *world, h *host) {
	h.stopped, w.outage = true, w.outage || m.view(h).owners[0] == 0
	m.carryOut(w, h, m.call(&h.partition, args(stops, 0, 0, 0), func(p *Partition, o *outcome) { o.effects = []Effects{p.Stop()} }), 0)
}

// end ends a process. What it has sent may still arrive.
func (m *model) end(w *world, h *host) {
	if !h.out.answered && w.running(h.out.to) && h.late.to == 0 {
		h.late = h.out
	}
	links := h.links
	h.process = process{}
	for i := range w.hosts {
		if links[i].presence != stranger && w.unmissed(i) {
			w.forgotten |= w.hosts[i].stored[Main] &^ h.stored[Main]
		}
		if late := &w.hosts[i].late; late.to == h.id {
			*late = transfer{}
		}
	}
	m.connect(w)
}

// unmissed reports whether a host is down, and nodes run of which none knows it.
func (w *world) unmissed(i int) bool {
	return slices.ContainsFunc(w.hosts[:], func(h host) bool { return h.up() }) && !w.hosts[i].up() &&
		!slices.ContainsFunc(w.hosts[:], func(h host) bool { return h.links[i].presence != stranger })
}

// describe shows a world in a line.
func (m *model) describe(w *world) (line string) {
	for i := range w.hosts {
		h, p := &w.hosts[i], m.custody(&w.hosts[i])
		state := "down"
		if h.up() {
			state = fmt.Sprintf("%s %v seen %v backup %d has %b", [...]string{"empty", "stored", "replica", "giving", "holding"}[p.role], p.epoch, p.seen, p.backup, h.data)
		}
		if p.loss.Incomplete {
			state += " incomplete"
		}
		if h.out.to != 0 && !h.out.answered {
			state += " >" + [...]string{"changes", "whole", "offer", "merge"}[m.headers.get(h.out.header).Kind]
		}
		line += fmt.Sprintf(" | %d %s disk %b", h.id, state, h.stored)
	}
	return line
}
