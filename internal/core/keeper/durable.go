package keeper

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/version"
)

// durablePause is how often custody is asked about the answers that wait for the disks.
const durablePause = 10 * time.Millisecond

// durableWrite is a write whose answers wait for the holder's disk and the backup's.
type durableWrite struct {
	stamp    version.Stamp
	deadline int64
	*arrival
}

// wroteDurably is wrote, for an answer that waits for the disks.
func (k *Keeper) wroteDurably(p *partition, stamp version.Stamp) *arrival {
	k.wrote(p, false)
	if n := len(p.durable); n > 0 && p.durable[n-1].stamp == stamp {
		p.durable[n-1].deadline = k.deadline()
		return p.durable[n-1].arrival
	}
	w := durableWrite{stamp, k.deadline(), &arrival{done: make(chan struct{})}}
	if !k.settleDurable(p, w) {
		p.durable = append(p.durable, w)
		k.durable.add(p.index)
		k.durableDue.raise()
	}
	return w.arrival
}

// settleDurable needs the partition's lock. It reports whether the write's answers
// have their fate.
func (k *Keeper) settleDurable(p *partition, w durableWrite) bool {
	fate, fx := p.custody.Durable(w.stamp)
	if k.carryOut(p, &fx, nil); fate == 0 && k.ticks.Load() >= w.deadline {
		fate = custody.Void // they have given up
	}
	if fate != 0 {
		w.finish(fate)
	}
	return fate != 0
}

func (k *Keeper) runDurable() {
	for {
		select {
		case <-k.durableDue:
		case <-k.life.Done():
			return
		}
		k.await(time.After(durablePause))
		for _, index := range slices.Collect(k.durable.take()) {
			p := &k.partitions[index]
			p.table.Lock()
			if p.durable = slices.DeleteFunc(p.durable, func(w durableWrite) bool { return k.settleDurable(p, w) }); len(p.durable) > 0 {
				k.durable.add(index)
				k.durableDue.raise()
			}
			p.table.Unlock()
		}
	}
}
