package keeper

import (
	"time"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
)

const (
	// Each second a share of the partitions is swept, so all are in this many.
	sweepSeconds        = 20
	evictionWarnSeconds = 10
)

func (k *Keeper) runSweeps() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var warned, noted uint64
	for second, quietUntil := 0, 0; k.await(ticker.C); second++ {
		for i := second % sweepSeconds; i < len(k.partitions); i += sweepSeconds {
			k.sweep(&k.partitions[i])
		}
		live, protected := k.store.Evictions()
		if protected > noted {
			noted = protected
			k.counts.evictedAt.Store(new(time.Now()))
		}
		if live > warned && second >= quietUntil {
			k.log.Warn("memory is full, so keys with usage left were evicted; raise the budget with --memory", "keys", live-warned)
			warned, quietUntil = live, second+evictionWarnSeconds
		}
	}
}

func (k *Keeper) sweep(p *partition) {
	// No replica that the cluster knows of is still to be merged.
	w := k.world.Load()
	whole := w.Settled && !w.members.Missing && !w.Isolated
	p.table.Lock()
	defer p.table.Unlock()
	now := k.clock.now()
	p.table.Sweep(now, whole)
	p.with(custody.Fallback, func(t *store.Table) { t.Sweep(now, false) })
}
