package keeper

import (
	"sync/atomic"

	"github.com/weir/weir/internal/core/custody"
)

// refusalTicks is how long a node that has refused a transfer for lack of room
// says so in its report, which keeps the sender from trying again at once.
const refusalTicks = 10

// memory is what the keeper needs, beside the store's figures, to say what room
// it has. Only protected keys count, since the others can be evicted.
type memory struct {
	// taken is the bytes of the partitions that were handed to this node since
	// the last round began.
	taken atomic.Int64
	// refusedUntil gives, for each amount of room, the tick up to which the node
	// reports no more than that.
	refusedUntil [custody.RoomForBackups]atomic.Int64
}

// backupRoom is what may be in use for a new backup to be accepted, and what a
// node that must give backups up goes down to. It is a little below the point at
// which it must, so that no backup comes and goes.
func (k *Keeper) backupRoom() int64 { return k.store.ProtectedRoom() - k.store.Budget()/32 }

// room says what the node can do with a replica of a size, which would add
// growth to its memory.
func (k *Keeper) room(w *world, size, growth int64) custody.Room {
	switch used := k.store.Protected() + growth; {
	case used <= k.backupRoom():
		return custody.RoomForBackups
	case used <= k.store.Budget() && w.HeldBytes+k.memory.taken.Load()+size <= k.store.ProtectedRoom():
		return custody.RoomToHold
	}
	return custody.NoRoom
}

// measure says what room the node has for one more partition of the usual size.
func (k *Keeper) measure(w *world) custody.Memory {
	used := k.store.Protected()
	usual := used / int64(max(1, w.Held+w.Replicas))
	m := custody.Memory{Room: k.room(w, usual, usual)}
	for room := range k.memory.refusedUntil {
		if k.ticks.Load() < k.memory.refusedUntil[room].Load() {
			m.Room = min(m.Room, custody.Room(room))
		}
	}
	if used > k.store.ProtectedRoom() && w.Replicas > 0 {
		m.Excess = used - k.backupRoom()
	}
	return m
}

// refusedFor notes that a transfer found only so much room.
func (k *Keeper) refusedFor(room custody.Room) {
	if room < custody.RoomForBackups {
		k.memory.refusedUntil[room].Store(k.ticks.Load() + refusalTicks)
		k.planner.due.raise()
	}
}

// capacity returns an estimate of the memory that the cluster's protected keys
// would take after the loss of its largest node, and the room that there would
// be for them. Keys spread evenly, so this node's partitions stand for all.
func (k *Keeper) capacity(w *world) (needed, room int64) {
	total, largest, nodes := k.self.Memory, k.self.Memory, int64(1)
	for id, report := range w.members.Reports {
		if memory := w.members.Links[id].Member().Memory; report.Custody.Phase == custody.Serving {
			total, largest, nodes = total+memory, max(largest, memory), nodes+1
		}
	}
	if nodes == 1 || w.Held == 0 {
		return 0, 0
	}
	share := float64(k.store.ProtectedRoom()) / float64(k.store.Budget())
	return k.store.Protected() * int64(len(k.partitions)) / int64(w.Held+w.Replicas) * min(2, nodes-1), int64(share * float64(total-largest))
}
