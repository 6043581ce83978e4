package custody

import (
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/core/version"
)

// Slot is one of the two replicas that a node can have of a partition.
type Slot uint8

const (
	// Main is the holder's or the backup's replica, or one left over from that.
	Main Slot = iota
	// Fallback has what this node counted while the holder was out of reach.
	Fallback
	// Slots is their number.
	Slots
)

// replica follows the version of one slot's records.
type replica struct {
	version version.Vector
	line    uint32 // of the next write
	// open says that no copy has the head yet, so that more writes can share it.
	// Most checks thus change nothing here.
	open bool
	// wanted says that the holder has asked for these records.
	wanted bool

	// saving is the header of the last block given to the disk, and saved that of
	// the last which is durable.
	saving, saved Header
	rewrite       bool // the disk needs all of it, not changes
}

func (r *replica) stamp() version.Stamp {
	if r.open {
		return r.version.Head
	}
	// Seq rises across lines too, so that it ranks two replicas of one epoch.
	return version.Stamp{Line: r.line, Seq: r.version.Head.Seq%math.MaxUint32 + 1}
}

func (r *replica) wrote() {
	if !r.open {
		r.version, r.open = r.version.With(r.stamp()), true
	}
}

// copied returns the version of a copy that is made now.
func (p *Partition) copied(slot Slot) version.Vector {
	r := &p.replicas[slot]
	if r.open && r.version.Head.Seq == math.MaxUint32 {
		p.beginLine(slot) // Seq is about to start again
	}
	r.open = false
	return r.version
}

// beginLine has later writes go on a line that no other node can continue. Its
// id only has to differ from those of the partition's other lines.
func (p *Partition) beginLine(slot Slot) {
	p.lines++
	r := &p.replicas[slot]
	r.line, r.open = max(1, uint32(hash(hash(uint64(p.self))+uint64(p.lines)))), false
}

func hash(n uint64) uint64 { return xxhash.Sum64(binary.LittleEndian.AppendUint64(nil, n)) }

func (p *Partition) clear(slot Slot, fx *Effects) {
	p.replicas[slot] = replica{rewrite: true}
	if fx.Clear[slot], fx.Replan = true, true; slot == Main {
		p.role, p.epoch, p.loss, p.resigning = Empty, Epoch{}, Loss{}, false
	} else {
		p.beginLine(Fallback)
		p.delivered = version.Stamp{}
	}
}

// Saving is what the disk needs of a slot.
type Saving uint8

const (
	// SaveChanges adds what has changed to what the disk has.
	SaveChanges Saving = iota + 1
	// SaveWhole replaces what it has.
	SaveWhole
	// SaveEmpty removes it.
	SaveEmpty
)

// Save is the event that the disk can take a block of a slot; a whole one, if
// it asks for that. Zero means that it needs none.
func (p *Partition) Save(slot Slot, whole bool) (Header, Saving) {
	r := &p.replicas[slot]
	last, h := r.saving, p.header(slot)
	whole = whole || r.rewrite
	r.saving, r.rewrite = h, false
	switch {
	case whole && !p.has(slot):
		return Header{}, SaveEmpty
	case whole:
		return h, SaveWhole
	case h.Version.Head == last.Version.Head && h.Epoch == last.Epoch && h.Loss.access() == last.Loss.access():
		return Header{}, 0
	}
	h.Version = h.Version.Since(last.Version)
	return h, SaveChanges
}

// Saved is the event that the last block of a slot is durable.
func (p *Partition) Saved(slot Slot) { p.replicas[slot].saved = p.replicas[slot].saving }

// Restore is the event that a block has been read from the disk. What it brings
// is only Stored: a running cluster's replicas come first.
func (p *Partition) Restore(h Header, what Saving) {
	r := &p.replicas[h.Slot]
	if what == SaveChanges {
		h.Version = h.Version.Onto(r.version)
	}
	r.version, r.rewrite = h.Version, what == SaveEmpty
	if h.Slot == Main {
		if p.role, p.epoch, p.loss = Stored, h.Epoch, h.Loss; what == SaveEmpty {
			p.role = Empty
		}
	}
	r.saving = p.header(h.Slot)
	r.saved = r.saving
}

func (p *Partition) has(slot Slot) bool {
	if slot == Main {
		return p.role != Empty
	}
	return p.replicas[Fallback].version.Head != version.Stamp{}
}

// header describes a copy of a slot that is made now.
func (p *Partition) header(slot Slot) Header {
	h := Header{Slot: slot, Version: p.copied(slot)}
	if slot == Main {
		h.Epoch, h.Loss = p.epoch, p.loss
	}
	return h
}
