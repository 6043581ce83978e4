package keeper

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/membership"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/ring"
)

const (
	// The pause between plans, and so between reports, grows while there is
	// always something new, as in a long hand-over.
	minPlanPause = 5 * time.Millisecond
	maxPlanPause = 50 * time.Millisecond
	// callTicks is custody.Config's CallTicks, for a node whose port can be known.
	callTicks = 5
)

// world is the cluster as the planner last saw it. It is immutable once published.
type world struct {
	*custody.View
	members *membership.Snapshot
	memory  custody.Memory
	// unmergedSince is the tick since which Unmerged has been above zero.
	unmergedSince int64
}

// planner is the state of the one goroutine that runs custody's rounds. Others
// only raise due.
type planner struct {
	due       signal
	node      *custody.Node
	ring      *ring.Ring
	members   *membership.Snapshot // of the round that is running
	ranges    peer.Ranges          // of the whole cluster
	callTicks int64
}

func (k *Keeper) startPlanner(past membership.Past) {
	pl := &k.planner
	if k.gossip == nil {
		pl.callTicks = 0
	}
	pl.ring = ring.New(len(k.partitions))
	pl.node = custody.NewNode(custody.Config{
		Self: k.id(), Name: k.self.Name, Partitions: len(k.partitions), Stateless: k.cfg.Stateless,
		Restarted: len(past.Members) > 0 || k.saver.damage != nil, Damaged: k.saver.damage != nil, CallTicks: pl.callTicks,
		RecoveryTicks: int64((k.cfg.Recovery + peer.Beat - 1) / peer.Beat), Place: k.place,
	})
	k.world.Store(&world{View: new(custody.View)})
	k.plan()
	k.workers.Go(k.runPlanner)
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

// plan runs one round, and publishes the result.
func (k *Keeper) plan() {
	pl, old, tick := &k.planner, k.world.Load(), k.ticks.Load()
	if k.leaving.Load() {
		pl.node.Leave()
	}
	w := &world{members: k.roster.Update(old.Served), memory: k.measure(old), unmergedSince: old.unmergedSince}
	pl.members = w.members
	outboxes := k.updateOutboxes(w.members.Links)
	before := k.counts.moves()
	k.memory.taken.Store(0) // the round counts those partitions too

	round, ranges := pl.node.Begin(tick, w.members.Members, w.memory), make(peer.Ranges)
	for i := range k.partitions {
		p := &k.partitions[i]
		p.table.Lock()
		fx, to := p.custody.Observe(round, p.table.Protected())
		k.carryOut(p, &fx, nil)
		if held := k.heldRanges(p); len(held) > 0 {
			ranges[i] = held
		}
		p.table.Unlock()
		if to != 0 {
			outboxes[to].due[custody.Bulk].add(i)
		}
	}
	view, report := pl.node.End(round)
	if w.View = view; old.Unmerged == 0 {
		w.unmergedSince = tick
	}
	k.store.Defer(w.Replicas > 0)
	k.store.Trim(k.clock.now())

	k.lacking.Store(uint64(lacking(w.members)))
	k.world.Store(w)
	k.publish(report, w.members.Departed, ranges)
	k.gatherRanges(w, ranges)
	if w.Ready && !old.Ready {
		close(k.ready)
	}
	for _, o := range outboxes {
		o.urgent.raise()
	}
	k.announce()
	k.logRound(old, w, round, before)
}

// place is the ring, in boot ids. A node's place comes from its name, so that a
// restart moves no one else's partitions.
func (k *Keeper) place(ids []custody.ID) (owners, backups []custody.ID) {
	var nodes []ring.Node
	byName := make(map[string]custody.ID)
	for _, id := range ids {
		m := k.self
		if id != k.id() {
			m = k.planner.members.Links[id].Member()
		}
		nodes, byName[m.Name] = append(nodes, ring.Node{Name: m.Name, Zone: m.Zone, Memory: m.Memory}), id
	}
	table := k.planner.ring.Table(nodes)
	owners, backups = make([]custody.ID, len(k.partitions)), make([]custody.ID, len(k.partitions))
	for i := range k.partitions {
		if owners[i] = byName[table.Owner(i)]; owners[i] == k.id() {
			backups[i] = byName[table.Backup(i)]
		}
	}
	return owners, backups
}

func lacking(members *membership.Snapshot) (features peer.Features) {
	for id := range members.Reports {
		features |= peer.Supported &^ peer.Features(members.Links[id].Member().Features)
	}
	return features
}

// published is a report, and a channel that is closed when it is replaced.
type published struct {
	report *peer.Report
	newer  chan struct{}
}

func (k *Keeper) publish(report *custody.Report, departed []peer.Departure, ranges peer.Ranges) {
	old := k.report.Load()
	was := old.report
	next := &peer.Report{Version: was.Version + 1, Custody: report, Departed: departed, Policies: *k.policies.Load(), Ranges: ranges}
	if was.Custody != report || was.Policies != next.Policies || !slices.Equal(was.Departed, departed) || !was.Ranges.Equal(ranges) {
		k.report.Store(&published{next, make(chan struct{})})
		close(old.newer)
	}
}

func (k *Keeper) logRound(old, w *world, round *custody.Round, before moves) {
	if link := w.members.Links[round.Namesake]; link != nil {
		err := fmt.Errorf("the name %q is taken by the live node at %s; give this node another with --name", k.self.Name, link.Member().Gossip)
		k.log.Error("refused by the cluster", "error", err)
		k.leaving.Store(true)
		k.refused <- err
	}
	if w.Isolated && !old.Isolated {
		k.log.Warn("no other node has answered, so this one serves alone and its answers are degraded; it goes on trying", "join", k.cfg.Join)
	}
	after := k.counts.moves()
	if n := after[custody.TookOver] - before[custody.TookOver]; n > 0 {
		k.log.Warn("took over partitions whose holder is out of reach", "partitions", n)
	}
	if n := after[custody.Restarted] - before[custody.Restarted]; n > 0 {
		k.log.Error("restarted partitions without their usage, since no recent replica is in reach; their answers are degraded", "partitions", n)
	}
}
