package keeper

import (
	"fmt"
	"slices"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
)

const (
	// joinTicks is how long a node looks for its cluster before it serves alone.
	joinTicks = 50
	// callTicks is how long a node with no one to join waits to be called by the
	// members that knew an earlier boot of it.
	callTicks = 5
)

// phase moves the node on through its life.
func (k *Keeper) phase(w *world) custody.Phase {
	pl := &k.planner
	pl.met = pl.met || len(w.Reports) > 0
	k.checkName(w)
	switch {
	case k.leaving.Load():
		pl.phase = custody.Leaving
	case pl.phase == custody.Joining && k.joined(w):
		pl.phase, pl.served = custody.Serving, true
	}
	isolated := pl.served && !pl.met && k.gossip != nil && k.gossip.Seeded()
	if !pl.isolated.Swap(isolated) && isolated {
		k.log.Warn("no other node has answered, so this one serves alone and its answers are degraded; it goes on trying", "join", k.cfg.Join)
	}
	return pl.phase
}

// joined reports whether the node has found all the cluster that it will. After
// a restart of the whole cluster that is every member that it remembers, since
// any of them may have the only copy of a partition.
func (k *Keeper) joined(w *world) bool {
	switch tick := k.ticks.Load(); {
	case k.gossip == nil || tick >= joinTicks:
		return true
	case w.untried:
		return false
	case w.running():
		return true
	default:
		found := k.planner.met || !k.gossip.Seeded() && tick >= k.planner.callTicks
		return found && !k.missesMembers(w)
	}
}

// running reports whether some member holds a partition.
func (w *world) running() bool {
	for _, report := range w.Reports {
		if slices.ContainsFunc(report.Parts, func(p custody.Part) bool { return p.Role == custody.Holding }) {
			return true
		}
	}
	return false
}

// missesMembers reports whether some member from before the restart is not back.
func (k *Keeper) missesMembers(w *world) bool {
	return slices.ContainsFunc(k.planner.remembered, func(old cluster.Member) bool {
		for id := range w.Reports {
			if w.members[id].Member().Name == old.Name {
				return false
			}
		}
		return true
	})
}

// checkName makes this node leave if a live namesake has the better right: by
// serving already, or else by being older.
func (k *Keeper) checkName(w *world) {
	own := k.planner.phase
	for id, report := range w.Reports {
		other := w.members[id].Member()
		if other.Name != k.self.Name || report.Phase == custody.Leaving {
			continue
		}
		if (report.Phase > own || report.Phase == own && id < w.Self) && !k.leaving.Swap(true) {
			err := fmt.Errorf("the name %q is taken by the live node at %s; give this node another with --name", other.Name, other.Gossip)
			k.log.Error("refused by the cluster", "error", err)
			k.refused <- err
		}
	}
}
