// Package keeper keeps usage safe across a cluster. It takes each operation to
// the holder of its partition, and is the shell around package custody: it owns
// the goroutines, locks, sockets and files that bring that package its events
// and carry out its effects.
//
// Lock order: a partition's lock, and then that of its fallback's table. No two
// partitions' locks are held together, and none is held while waiting, or during
// store.Trim. All else is published through atomic pointers by the planner.
package keeper

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/membership"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/webhook"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/peer"
)

// idlePlanTicks is how often a settled node plans with nothing to prompt it.
const idlePlanTicks = 20

// Keeper is one node's share of the cluster's state.
type Keeper struct {
	cfg         Config
	answer      Answerer
	log         *slog.Logger
	self        cluster.Member
	clock       *clock
	store       *store.Store
	definitions *store.Definitions
	variants    account.Variants
	partitions  []partition
	roster      *membership.Roster

	// These are nil on a node that runs alone.
	keys   *secret.Keys
	gossip *cluster.Cluster
	server *grpc.Server

	planner planner
	saver   saver
	memory  memory
	pause   membership.PauseWatch
	counts  counters
	sender  webhook.Sender
	// durable has the partitions with answers that wait for the disks.
	durable    partitionSet
	durableDue signal

	world    atomic.Pointer[world]
	outboxes atomic.Pointer[map[custody.ID]*outbox]
	report   atomic.Pointer[published]
	ranges   atomic.Pointer[rangeTable] // nil if there are none
	policies atomic.Pointer[string]     // their fingerprint
	lacking  atomic.Uint64              // the peer.Features that some member lacks
	ticks    atomic.Int64
	news     atomic.Pointer[chan struct{}] // closed at each tick and each plan
	relays   atomic.Int64                  // the operations being passed on for others
	leaving  atomic.Bool
	// waiting counts the checks that wait through this node, until waits ends, and
	// standing those in its own queues.
	waiting, standing atomic.Int64
	waits             context.Context
	endWaits          context.CancelFunc

	ready   chan struct{}
	refused chan error
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// Start reads the disk and opens the sockets. It does not wait for the cluster:
// see Ready.
func Start(cfg Config, answer Answerer) (_ *Keeper, err error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	receiver, err := webhook.NewReceiver(cfg.Webhook, cfg.WebhookSecret, cfg.Host.Dial)
	if err != nil {
		return nil, err
	}
	k := newKeeper(cfg, answer)
	k.SetPolicies(cfg.Policies.Fingerprint())
	listener, err := k.listen()
	if err != nil {
		return nil, err
	}
	past, err := k.restore()
	if err == nil {
		err = k.join(listener, past)
	}
	if err != nil {
		if listener != nil {
			listener.Close()
		}
		k.end()
		k.saver.close()
		return nil, err
	}
	k.startPlanner(past)
	k.pause.Start(k.clock.now())
	if listener != nil {
		k.workers.Go(func() { _ = k.server.Serve(listener) }) // ends when stopped
	}
	k.workers.Go(k.runTicks)
	k.workers.Go(k.runSweeps)
	k.workers.Go(k.runSaver)
	k.workers.Go(k.runDurable)
	k.workers.Go(func() { k.sender.Run(k.life, events{k}, receiver) })
	return k, nil
}

func newKeeper(cfg Config, answer Answerer) *Keeper {
	k := &Keeper{
		cfg:        cfg,
		answer:     answer,
		log:        cfg.Logger,
		clock:      newClock(cfg.Wall, cfg.Clock),
		store:      store.New(cfg.Memory),
		partitions: make([]partition, cfg.Partitions),
		planner:    planner{due: newSignal(), callTicks: callTicks, ranges: make(peer.Ranges)},
		saver:      saver{due: newSignal()},
		durable:    newPartitionSet(cfg.Partitions),
		durableDue: newSignal(),
		ready:      make(chan struct{}),
		refused:    make(chan error, 1),
	}
	// Boot ids grow with time, so that of two namesakes the older keeps the name.
	id := uint64(cfg.Wall().Unix())<<31 | rand.Uint64N(1<<31)
	k.self = cluster.Member{ID: id, Node: id, Name: cfg.Name, Zone: cfg.Zone, Memory: cfg.Memory, Features: uint64(peer.Supported &^ cfg.Lacks), API: cfg.API}
	k.life, k.end = context.WithCancel(context.Background())
	k.waits, k.endWaits = context.WithCancel(k.life)
	k.definitions = k.store.Definitions()
	for i := range k.partitions {
		p := &k.partitions[i]
		p.index, p.custody = i, custody.NewPartition(k.id(), i, cfg.DataDir == "")
		k.store.Add(&p.table)
		k.store.Add(&p.fallback)
	}
	k.news.Store(new(make(chan struct{})))
	k.outboxes.Store(new(map[custody.ID]*outbox{}))
	k.report.Store(&published{report: new(peer.Report), newer: make(chan struct{})})
	return k
}

func (k *Keeper) id() custody.ID { return custody.ID(k.self.ID) }

// Ready is closed once every partition has a holder, or after about 5 s.
// Operations wait for it.
func (k *Keeper) Ready() <-chan struct{} { return k.ready }

// Refused delivers an error if another live node has this one's name. The node
// then gives up all custody.
func (k *Keeper) Refused() <-chan error { return k.refused }

// Definitions returns the cache through which inline limits are shared.
func (k *Keeper) Definitions() *store.Definitions { return k.definitions }

// SetPolicies gives the fingerprint of the node's policies, for the others to
// compare with their own.
func (k *Keeper) SetPolicies(fingerprint string) {
	k.policies.Store(&fingerprint)
	k.planner.due.raise()
}

// Forget stops waiting for a missing member, and reports whether there was one
// of that name.
func (k *Keeper) Forget(name string) bool {
	defer k.planner.due.raise()
	return k.roster.Forget(name)
}

// runTicks drives every timeout.
func (k *Keeper) runTicks() {
	for beats := stream.NewPacer(peer.Beat); beats.Wait(k.life.Done()); {
		k.cfg.Host.WaitAwake()
		k.clock.sync()
		k.pause.Beat(k.clock.now())
		if beats.Tick() {
			k.tick()
		}
		k.announce()
	}
}

func (k *Keeper) tick() {
	tick, w := k.ticks.Add(1), k.world.Load()
	if !w.Settled && !k.cfg.Stateless || k.waiting.Load() > 0 {
		k.roster.Busy()
	}
	k.roster.Tick(tick)
	if !w.Settled || w.Incomplete > 0 || w.Isolated || tick%idlePlanTicks == 0 ||
		k.measure(w) != w.memory || k.rangesExpired(k.Now()) {
		k.planner.due.raise()
	}
}

// announce wakes all that wait for custody to change or for a deadline.
func (k *Keeper) announce() { close(*k.news.Swap(new(make(chan struct{})))) }

// await reports whether the time came before the keeper stopped.
func (k *Keeper) await(when <-chan time.Time) bool {
	select {
	case <-when:
		return true
	case <-k.life.Done():
		return false
	}
}

// signal is a wake-up call. Several that come before it is heard count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
