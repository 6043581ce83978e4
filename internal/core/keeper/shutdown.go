package keeper

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/internal/core/custody"
)

const (
	handOverTime = 5 * time.Second
	// lingerTime lets what was sent here before the others knew better arrive,
	// and be answered, and lets the last changes and the last report reach them.
	lingerTime = 100 * time.Millisecond
	leaveTime  = 500 * time.Millisecond
)

// Shutdown hands all partitions over, for at most 5 s or until ctx ends, and
// then stops and saves whatever is left.
func (k *Keeper) Shutdown(ctx context.Context) error {
	k.leaving.Store(true)
	k.endWaits()
	k.planner.due.raise()
	if k.gossip != nil {
		k.handOver(ctx)
	}
	k.eachPartition(func(p *partition) {
		fx := p.custody.Stop()
		k.carryOut(p, &fx, nil)
	})
	if len(k.world.Load().members.Reports) > 0 && ctx.Err() == nil {
		k.workers.Go(func() { k.gossip.Leave(leaveTime) })
		time.Sleep(lingerTime)
	}
	k.stop()
	if k.saver.folder == nil {
		return nil
	}
	defer k.saver.close()
	k.clock.sync()
	if err := k.save(); err != nil {
		return fmt.Errorf("cannot save the last changes: %w", err)
	}
	return nil
}

func (k *Keeper) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	for {
		news := *k.news.Load()
		if k.world.Load().Relieved && k.relays.Load() == 0 {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
			k.log.Warn("stopping before all partitions were handed over; what has no backup comes back when this node does", "partitions", k.world.Load().Held)
			return
		}
	}
}

// stop ends all goroutines and closes all sockets.
func (k *Keeper) stop() {
	k.end()
	if k.server != nil {
		k.server.Stop()
	}
	k.roster.Close()
	k.workers.Wait()
	if k.gossip != nil {
		_ = k.gossip.Close() // only says that a socket was closed already
	}
	k.eachPartition(func(p *partition) { p.release(custody.Void, custody.Void) })
}

// eachPartition visits the partitions in turn, each under its lock.
func (k *Keeper) eachPartition(visit func(*partition)) {
	for i := range k.partitions {
		p := &k.partitions[i]
		p.table.Lock()
		visit(p)
		p.table.Unlock()
	}
}
