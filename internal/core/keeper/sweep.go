package keeper

import "time"

const (
	// Each second a share of the partitions is swept, so all are in this many.
	sweepSeconds        = 20
	evictionWarnSeconds = 10
)

func (k *Keeper) runSweeps() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var warned uint64
	for second, quietUntil := 0, 0; k.await(ticker.C); second++ {
		for i := second % sweepSeconds; i < len(k.partitions); i += sweepSeconds {
			k.sweep(&k.partitions[i])
		}
		if evicted := k.store.Evicted(); evicted > warned && second >= quietUntil {
			k.log.Warn("memory is full, so keys with usage left were evicted; raise the budget with --memory", "keys", evicted-warned)
			warned, quietUntil = evicted, second+evictionWarnSeconds
		}
	}
}

func (k *Keeper) sweep(p *partition) {
	p.table.Lock()
	defer p.table.Unlock()
	now := k.clock.now()
	p.table.Sweep(now)
	p.spare.sweep(now, k.cfg.Recovery)
}
