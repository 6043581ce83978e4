package custody

import "github.com/weir/weir/internal/core/version"

// backupDisk is what the holder knows of its backup's disk.
type backupDisk struct {
	// asked is the version that transfers ask the backup to have there, and has the
	// last that it confirmed. The question stays the same until then, or under a
	// stream of writes it would never be answered.
	asked, has version.Vector
}

// Durable is the event that an answer waits for a write to be on this node's disk
// and on its backup's, as far as they can have those. It is repeated until the
// answer has a fate.
func (p *Partition) Durable(write version.Stamp) (_ Fate, fx Effects) {
	if !p.holds() || !p.replicas[Main].version.Covers(write) {
		return Void, fx
	}
	here, there := p.onDisk(write), p.backup == 0 && p.alone || p.backup != 0 && p.backupDisk.has.Covers(write)
	if here && there {
		return Stand, fx
	}
	if fx.Flush = !here; !there && p.backup != 0 {
		// The two disks take about as long, so there is no use in asking again sooner.
		p.queued = p.queued || here
		if p.backupDisk.asked.Head == (version.Stamp{}) {
			p.backupDisk.asked, p.queued = p.copied(Main), true
		}
	}
	return 0, p.done(fx)
}

// confirm takes the backup's word that a write is on its disk.
func (d *backupDisk) confirm(write version.Stamp) {
	if write == d.asked.Head && write != (version.Stamp{}) {
		*d = backupDisk{has: d.asked}
	}
}
