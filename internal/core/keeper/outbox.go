package keeper

import (
	"context"
	"iter"
	"math/bits"
	"sync/atomic"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
)

// outbox is the partitions that have something to send to one member.
type outbox struct {
	link *peer.Link
	stop context.CancelFunc
	due  [custody.Priorities]partitionSet
	// Changes that can wait raise lazy, and all else urgent.
	lazy, urgent signal
}

// updateOutboxes gives each link an outbox, and a replicator that empties it.
func (k *Keeper) updateOutboxes(links map[custody.ID]*peer.Link) map[custody.ID]*outbox {
	old, outboxes := *k.outboxes.Load(), make(map[custody.ID]*outbox, len(links))
	for id, o := range old {
		if links[id] == o.link {
			outboxes[id] = o
		} else {
			o.stop()
		}
	}
	for id, link := range links {
		if outboxes[id] != nil {
			continue
		}
		ctx, stop := context.WithCancel(k.life)
		o := &outbox{link: link, stop: stop, lazy: newSignal(), urgent: newSignal()}
		for i := range o.due {
			o.due[i] = newPartitionSet(len(k.partitions))
		}
		outboxes[id] = o
		k.workers.Go(func() { (&replicator{keeper: k, to: id, outbox: o}).run(ctx) })
	}
	k.outboxes.Store(&outboxes)
	return outboxes
}

func (o *outbox) wake(index int, priority custody.Priority) {
	switch {
	case !o.due[priority].add(index):
	case priority == custody.Lazy:
		o.lazy.raise()
	default:
		o.urgent.raise()
	}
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
