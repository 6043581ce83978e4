package keeper

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
)

type counters struct {
	handOvers, takeovers, replicatedBytes atomic.Uint64
	replicationTime                       atomic.Int64
}

func (c *counters) replicated(bytes int, took time.Duration) {
	c.replicatedBytes.Add(uint64(bytes))
	c.replicationTime.Store(int64(took))
}

// Status is a keeper's state at one moment.
type Status struct {
	Self cluster.Member
	// Members are those that answer heartbeats, and this node, by name.
	Members        []cluster.Member
	Ready, Settled bool
	Isolated       bool
	// Held counts the partitions that this node holds, Lost those of them that
	// restarted from nothing, and Backups its other copies.
	Held, Lost, Backups int
	// Keys includes those of backups.
	Keys                     int
	MemoryUsed, MemoryBudget int64
	// Evicted counts the keys evicted with usage left. HandOvers counts the
	// partitions given away, and Takeovers those taken from a silent holder.
	Evicted, HandOvers, Takeovers, ReplicatedBytes uint64
	// ReplicationTime is how long the last frame took to be acknowledged.
	ReplicationTime time.Duration
	SnapshotProblem error
}

// Status returns the keeper's state.
func (k *Keeper) Status() Status {
	w := k.world.Load()
	s := Status{
		Self: k.self, Members: []cluster.Member{k.self},
		Ready: closed(k.ready) && !k.leaving.Load(), Settled: w.settled, Isolated: k.planner.isolated.Load(),
		Held: w.held, Lost: w.lost, Backups: w.backups,
		MemoryUsed: k.store.Used(), MemoryBudget: k.store.Budget(), Evicted: k.store.Evicted(),
		HandOvers: k.counts.handOvers.Load(), Takeovers: k.counts.takeovers.Load(),
		ReplicatedBytes: k.counts.replicatedBytes.Load(), ReplicationTime: time.Duration(k.counts.replicationTime.Load()),
	}
	for id := range w.Reports {
		s.Members = append(s.Members, w.members[id].Member())
	}
	slices.SortFunc(s.Members, func(a, b cluster.Member) int { return strings.Compare(a.Name, b.Name) })
	for i := range k.partitions {
		s.Keys += k.partitions[i].table.Len() + k.partitions[i].spare.table.Len()
	}
	if problem := k.saver.problem.Load(); problem != nil {
		s.SnapshotProblem = *problem
	}
	return s
}

// Holders returns each partition's holder, as an index into members. The first
// member is the zero value, for a holder that is out of reach.
func (k *Keeper) Holders() (members []cluster.Member, holders []uint32) {
	w := k.world.Load()
	members = []cluster.Member{{}, k.self}
	index := map[custody.ID]uint32{w.Self: 1}
	for _, m := range w.heard() {
		index[m.id] = uint32(len(members))
		members = append(members, m.Member())
	}
	holders = make([]uint32, len(w.holders))
	for i, id := range w.holders {
		holders[i] = index[id]
	}
	return members, holders
}
