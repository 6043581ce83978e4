package keeper

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/ring"
)

const (
	// The pause between plans, and so between reports, grows while there is
	// always something new, as in a long hand-over.
	minPlanPause = 5 * time.Millisecond
	maxPlanPause = 50 * time.Millisecond
	// idlePlanTicks is how often a settled node plans with nothing to prompt it.
	idlePlanTicks = 10
)

// planner is the state of the one goroutine that compares custody with the ring.
// Others use only its channels and atomics.
type planner struct {
	due       signal
	greetings chan cluster.Member
	isolated  atomic.Bool // it was given members to join, and has never met one

	placement  placement
	phase      custody.Phase
	met        bool // some member has answered
	served     bool // the node got past joining
	callTicks  int64
	remembered []cluster.Member // the members before the restart
	damaged    bool             // part of the snapshot could not be read
}

func newPlanner(partitions int) planner {
	return planner{
		due: newSignal(), greetings: make(chan cluster.Member, 256),
		placement: placement{ring: ring.New(partitions)}, callTicks: callTicks,
	}
}

func (k *Keeper) runPlanner() {
	timer := time.NewTimer(0)
	for pause := minPlanPause; k.await(timer.C); timer.Reset(pause) {
		if pause = min(pause+pause/4, maxPlanPause); len(k.planner.due) == 0 {
			pause = minPlanPause
		}
		select {
		case <-k.planner.due:
			k.plan()
		case <-k.life.Done():
		}
	}
}

// plan looks at the cluster, takes each partition's next step, and publishes
// the result.
func (k *Keeper) plan() {
	old := k.world.Load()
	if old == nil {
		old = new(world)
	}
	w := k.look(k.updateMembers(old.members))
	w.Phase = k.phase(w)
	k.place(w)
	w.Index()

	round := round{keeper: k, world: w, now: k.clock.now(), tick: k.ticks.Load(), ready: closed(k.ready)}
	round.parts = make([]custody.Part, 0, len(k.report.Load().report.Parts))
	round.missing = k.planner.damaged || k.missesMembers(w)
	w.settled = w.Agreed && w.Phase == custody.Serving
	for i := range k.partitions {
		round.visit(&k.partitions[i])
	}
	k.store.Trim(round.now)

	k.world.Store(w)
	k.publish(w, round.parts)
	if !round.ready && w.Phase == custody.Serving && (round.orphans == 0 || round.tick >= joinTicks+peer.SilentTicks && !w.joining) {
		close(k.ready)
	}
	for _, m := range w.members {
		m.urgent.raise()
	}
	k.announce()
	k.logChanges(old, &round)
}

// published is a report, and a channel that is closed when it is replaced.
type published struct {
	report *custody.Report
	newer  chan struct{}
}

func (k *Keeper) publish(w *world, parts []custody.Part) {
	old := k.report.Load()
	was, hears := old.report, slices.Sorted(maps.Keys(w.Reports))
	if was.Version != 0 && was.Phase == w.Phase && was.Ring == w.Ring && slices.Equal(was.Hears, hears) && slices.Equal(was.Parts, parts) {
		return
	}
	report := &custody.Report{Version: was.Version + 1, Phase: w.Phase, Ring: w.Ring, Hears: hears, Parts: parts}
	k.report.Store(&published{report, make(chan struct{})})
	close(old.newer)
}

func (k *Keeper) logChanges(old *world, r *round) {
	w := r.world
	for id := range w.Reports {
		if !old.Hears(id) {
			k.log.Info("member is up", "member", w.members[id].Member().Name, "gossip", w.members[id].Member().Gossip)
			k.saver.due.raise()
		}
	}
	for id, last := range old.Reports {
		if name := old.members[id].Member().Name; !w.Hears(id) && last.Phase == custody.Leaving {
			k.log.Info("member has left", "member", name)
		} else if !w.Hears(id) {
			k.log.Warn("member is silent", "member", name)
		}
	}
	if r.takeovers > 0 {
		k.counts.takeovers.Add(uint64(r.takeovers))
		k.log.Warn("took over partitions whose holder is out of reach", "partitions", r.takeovers)
	}
	if r.fromNought > 0 {
		k.log.Error("restarted partitions from nothing, since no copy is in reach; their answers are degraded", "partitions", r.fromNought, "for", k.cfg.Recovery)
	}
}
