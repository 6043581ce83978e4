package keeper

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/webhook"
	"github.com/weir/weir/peer"
)

// moves counts the changes of holder, by their kind.
type moves [custody.Restarted + 1]uint64

type counters struct {
	moved           [len(moves{})]atomic.Uint64
	replicatedBytes atomic.Uint64
	replicationTime atomic.Int64
	// evictedAt is when protected keys were last found to have been evicted.
	evictedAt atomic.Pointer[time.Time]
	// eventRefusedAt is when there was last no room for an event.
	eventRefusedAt atomic.Pointer[time.Time]
}

func (c *counters) moves() (m moves) {
	for i := range m {
		m[i] = c.moved[i].Load()
	}
	return m
}

func (c *counters) replicated(bytes int, took time.Duration) {
	c.replicatedBytes.Add(uint64(bytes))
	c.replicationTime.Store(int64(took))
}

// Status is a keeper's state at one moment.
type Status struct {
	custody.Summary
	Self      cluster.Member
	Stateless bool
	// Members are those that answer heartbeats, and this node, by name.
	Members []cluster.Member
	// Policies has the fingerprint of each one's policies.
	Policies []string
	// Missing names the members that went without a goodbye.
	Missing []string
	// UnmergedFor is how long Unmerged has been above zero.
	UnmergedFor time.Duration

	// Keys includes those of backups.
	Keys                     int
	MemoryUsed, MemoryBudget int64
	// NeededAfterLoss is the memory that the cluster's protected keys would take
	// without its largest node, and RoomAfterLoss what there would be for them.
	NeededAfterLoss, RoomAfterLoss int64
	// Evicted counts the keys evicted with usage left, and EvictedProtected those
	// of them that were protected, the last at EvictedAt.
	Evicted, EvictedProtected uint64
	EvictedAt                 time.Time

	// IDBytes is the memory that ids take, and IDsForgotten counts those that went
	// before their time.
	IDBytes      int64
	IDsForgotten uint64
	// AssignedTiers counts the keys in each, and EventsWaiting the events that have
	// not been delivered, backups included.
	AssignedTiers  map[store.Tier]int
	EventsWaiting  int64
	EventRefusedAt time.Time
	Webhook        webhook.State
	HasWebhook     bool

	// HandOvers counts the partitions given away, and Takeovers those taken from
	// a silent holder.
	HandOvers, Takeovers, ReplicatedBytes uint64
	// ReplicationTime is how long the last frame took to be acknowledged.
	ReplicationTime time.Duration

	// DiskProblem is the failure of the last write, and any damage found at the start.
	DiskProblem error
	// Unclaimed names the data folders beside this node's that no node is using.
	Unclaimed []string
}

// Status returns the keeper's state.
func (k *Keeper) Status() Status {
	w, moved := k.world.Load(), k.counts.moves()
	s := Status{
		Summary: w.Summary, Self: k.self, Stateless: k.cfg.Stateless, Members: []cluster.Member{k.self}, Missing: w.members.MissingNames,
		UnmergedFor: time.Duration(k.ticks.Load()-w.unmergedSince) * peer.Beat * time.Duration(min(w.Unmerged, 1)),
		Keys:        k.keyCount(), MemoryUsed: k.store.Used(), MemoryBudget: k.store.Budget(),
		HandOvers: moved[custody.HandedOver], Takeovers: moved[custody.TookOver],
		ReplicatedBytes: k.counts.replicatedBytes.Load(), ReplicationTime: time.Duration(k.counts.replicationTime.Load()),
		EvictedAt: value(&k.counts.evictedAt), DiskProblem: errors.Join(value(&k.saver.failure), k.saver.damage), Unclaimed: value(&k.saver.unclaimed),
	}
	s.Ready = s.Ready && !k.leaving.Load()
	s.Evicted, s.EvictedProtected = k.store.Evictions()
	s.IDBytes, s.IDsForgotten = k.store.IDs()
	s.AssignedTiers, s.EventsWaiting, s.EventRefusedAt = k.store.AssignedTiers(), k.store.WaitingEvents(), value(&k.counts.eventRefusedAt)
	s.Webhook, s.HasWebhook = k.sender.State(), k.cfg.Webhook != ""
	s.NeededAfterLoss, s.RoomAfterLoss = k.capacity(w)
	for _, link := range w.members.Heard() {
		s.Members = append(s.Members, link.Member())
	}
	slices.SortFunc(s.Members, func(a, b cluster.Member) int { return strings.Compare(a.Name, b.Name) })
	for _, m := range s.Members {
		policies := *k.policies.Load()
		if report := w.members.Reports[custody.ID(m.ID)]; report != nil {
			policies = report.Policies
		}
		s.Policies = append(s.Policies, policies)
	}
	return s
}

// value returns what a pointer points to, or the zero value.
func value[T any](p *atomic.Pointer[T]) (v T) {
	if to := p.Load(); to != nil {
		v = *to
	}
	return v
}

// Self returns this node as the others see it.
func (k *Keeper) Self() cluster.Member { return k.self }

func (k *Keeper) keyCount() (keys int) {
	for i := range k.partitions {
		keys += k.partitions[i].table.Len() + k.partitions[i].fallback.Len()
	}
	return keys
}

// Holders returns each partition's holder, as an index into members. The first
// member is the zero value, for a holder that is out of reach.
func (k *Keeper) Holders() (members []cluster.Member, holders []uint32) {
	w := k.world.Load()
	members = []cluster.Member{{}, k.self}
	index := map[custody.ID]uint32{k.id(): 1}
	for _, link := range w.members.Heard() {
		index[custody.ID(link.Member().ID)] = uint32(len(members))
		members = append(members, link.Member())
	}
	holders = make([]uint32, len(k.partitions))
	for i := range holders {
		holders[i] = index[w.Holder(i)]
	}
	return members, holders
}
