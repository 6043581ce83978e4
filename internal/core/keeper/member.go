package keeper

import (
	"context"
	"iter"
	"maps"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

const (
	// forgetTicks is how long a member that gossip has dropped is still called,
	// in case it restarts with no one to join.
	forgetTicks = 300
	maxMembers  = 4096
)

// member is another node: the link to it, and what waits to be sent there.
type member struct {
	*peer.Link
	id   custody.ID
	stop context.CancelFunc

	// Changes can wait, and raise work. Those that an answer waits for are
	// pressing; they and the planner's chores raise urgent.
	changes, pressing, chores partitionSet
	work, urgent              signal
}

// updateMembers returns the members as they now are. Gossip and greetings add
// them; one goes only when gossip has dropped it and it has long been silent,
// so that a mistake of gossip's alone moves nothing.
func (k *Keeper) updateMembers(old map[custody.ID]*member) map[custody.ID]*member {
	members := make(map[custody.ID]*member, len(old))
	if k.gossip == nil {
		return members
	}
	maps.Copy(members, old)
	found := k.gossip.Members()
	for len(k.planner.greetings) > 0 {
		found = append(found, <-k.planner.greetings)
	}
	for _, m := range found {
		if id := custody.ID(m.ID); members[id] == nil && id != k.id() && len(members) < maxMembers {
			members[id] = k.newMember(m)
		}
	}
	for id, m := range members {
		if m.State().Missed > forgetTicks && !slices.Contains(found, m.Member()) {
			m.close()
			delete(members, id)
		}
	}
	return members
}

func (k *Keeper) newMember(to cluster.Member) *member {
	ctx, stop := context.WithCancel(k.life)
	m := &member{
		Link: k.dialer.Link(to), id: custody.ID(to.ID), stop: stop,
		changes: newPartitionSet(len(k.partitions)), pressing: newPartitionSet(len(k.partitions)), chores: newPartitionSet(len(k.partitions)),
		work: newSignal(), urgent: newSignal(),
	}
	k.workers.Go(func() { (&replicator{keeper: k, to: m}).run(ctx) })
	return m
}

func (m *member) close() {
	m.stop()
	m.Close()
}

// partitionSet is a set that many may add to, and one takes from.
type partitionSet struct {
	words  []atomic.Uint64
	cursor int // where the last taking stopped, so that none starves
}

func newPartitionSet(partitions int) partitionSet {
	return partitionSet{words: make([]atomic.Uint64, (partitions+63)/64)}
}

// add reports whether the partition was not in the set.
func (s *partitionSet) add(index int) bool {
	word, bit := &s.words[index/64], uint64(1)<<(index%64)
	return word.Load()&bit == 0 && word.Or(bit)&bit == 0
}

// take removes partitions from the set as it yields them.
func (s *partitionSet) take() iter.Seq[int] {
	return func(yield func(int) bool) {
		for range s.words {
			s.cursor = (s.cursor + 1) % len(s.words)
			word := &s.words[s.cursor]
			if word.Load() == 0 {
				continue
			}
			for set := word.Swap(0); set != 0; {
				index := s.cursor*64 + bits.TrailingZeros64(set)
				if set &= set - 1; !yield(index) {
					word.Or(set)
					return
				}
			}
		}
	}
}
