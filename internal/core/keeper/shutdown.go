package keeper

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/custody"
)

const (
	handOverTime = 5 * time.Second
	// lingerTime lets what was sent here before the others knew better arrive,
	// and be answered, and lets the last changes reach their backups.
	lingerTime = 100 * time.Millisecond
	leaveTime  = 500 * time.Millisecond
)

// Shutdown hands all partitions over, for at most 5 s or until ctx ends, and
// then stops and saves whatever is left.
func (k *Keeper) Shutdown(ctx context.Context) error {
	k.leaving.Store(true)
	k.planner.due.raise()
	if k.gossip != nil {
		k.handOver(ctx)
	}
	k.freeze()
	if k.gossip != nil && len(k.world.Load().Reports) > 0 && ctx.Err() == nil {
		k.workers.Go(func() { k.gossip.Leave(leaveTime) })
		time.Sleep(lingerTime)
	}
	k.stop()
	if k.saver.file == nil || !k.planner.served {
		return nil
	}
	if err := k.save(); err != nil {
		return fmt.Errorf("cannot write the last snapshot: %w", err)
	}
	return nil
}

func (k *Keeper) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	for {
		news := *k.news.Load()
		if k.world.Load().relieved() && k.relays.Load() == 0 {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
			k.log.Warn("stopping before all partitions were handed over; their backups take over", "partitions", k.world.Load().held)
			return
		}
	}
}

// relieved reports whether the cluster no longer needs this node, or no one is
// left to hand anything to.
func (w *world) relieved() bool {
	if w.Phase != custody.Leaving {
		return false
	}
	if !slices.ContainsFunc(w.Owners, func(id custody.ID) bool { return id != 0 }) {
		return true
	}
	return w.held+w.backups == 0 && w.Agreed
}

// freeze stops decisions, so that the snapshot is the last word.
func (k *Keeper) freeze() {
	for i := range k.partitions {
		p := &k.partitions[i]
		p.table.Lock()
		p.frozen = true
		p.schedule()
		p.table.Unlock()
	}
}

// stop ends all goroutines and closes all sockets.
func (k *Keeper) stop() {
	k.end()
	if k.server != nil {
		k.server.Stop()
	}
	// The planner may be adding a member, whose link the second pass closes.
	k.closeLinks()
	k.workers.Wait()
	k.closeLinks()
	if k.gossip != nil {
		_ = k.gossip.Close() // only says that a socket was closed already
	}
	for i := range k.partitions {
		p := &k.partitions[i]
		p.table.Lock()
		p.unback(false)
		p.table.Unlock()
	}
}

func (k *Keeper) closeLinks() {
	if w := k.world.Load(); w != nil {
		for _, m := range w.members {
			m.close()
		}
	}
}
