package keeper

import (
	"iter"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/webhook"
	"github.com/weir/weir/peer"
)

// notify records an event for each threshold that the key is at for the first time
// in its window. It looks at the usage as it stands, and not at what this operation
// added, since a merge or a smaller plan can also take a key past one.
func (t *turn) notify(thresholds []account.Threshold) {
	if t.call.Op == algo.Peek || t.table != &t.partition.table {
		return // a fallback has only a part of the usage
	}
	var room [algo.MaxLimits]algo.Standing
	limits := t.call.Limits
	standing := peer.Answer{Each: room[:limits.Len()]}
	t.peek(0, &standing)
	for _, threshold := range thresholds {
		l, s := limits.At(threshold.Limit), &room[threshold.Limit]
		e := account.Event{Limit: l.Name, Percent: threshold.Percent, End: t.now.Wall + int64(s.ResetAfter), At: t.now.Wall, Used: s.Used, Capacity: l.Limit}
		if l.Algorithm != algo.FixedWindow || !threshold.Reached(e.Used, e.Capacity) || t.table.Events(&t.key).Has(e) {
			continue
		}
		if e.Start = limits.WindowStart(threshold.Limit, e.End); t.table.SetEvent(&t.key, e, t.now.Wall, t.stamp) {
			t.write(true)
		} else {
			t.keeper.counts.eventRefusedAt.Store(new(time.Now())) // the key's next operation tries again
		}
	}
}

// events is the keeper as a webhook.Source.
type events struct{ *Keeper }

// Waiting starts at any partition, since a pass may be cut short.
func (k events) Waiting() iter.Seq[webhook.Event] {
	return func(yield func(webhook.Event) bool) {
		first := rand.IntN(len(k.partitions))
		for i := 0; i < len(k.partitions) && k.store.WaitingEvents() > 0; i++ {
			for _, e := range k.waitingIn(&k.partitions[(first+i)%len(k.partitions)]) {
				k.cfg.Host.WaitAwake()
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (k events) waitingIn(p *partition) (list []webhook.Event) {
	p.table.Lock()
	defer p.table.Unlock()
	if p.custody.Access(false) != custody.Moved {
		p.table.WaitingEvents(func(policy, key string, e account.Event) {
			list = append(list, webhook.Event{Policy: policy, Key: key, Event: e})
		})
	}
	return list
}

// Delivered does nothing if the partition has moved. Its holder then posts the
// event again.
func (k events) Delivered(e webhook.Event) {
	p := k.partitionOf(e.Policy, e.Key)
	p.table.Lock()
	defer p.table.Unlock()
	if e.Delivered = true; p.custody.Access(false) != custody.Moved {
		p.table.SetEvent(store.NewKey(e.Policy, e.Key), e.Event, k.Now(), p.custody.Stamp(custody.Main))
		k.wrote(p, false)
	}
}
