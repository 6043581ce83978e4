// Package keeper keeps usage safe across a cluster. It takes each operation to
// the holder of its partition, and is the shell around package custody: it owns
// the goroutines, locks and sockets that carry out that package's decisions.
//
// Locks: each partition has one, and one for its spare. No two partitions' are
// held together, and none while waiting. All else is published through atomic pointers by the planner.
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
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/rpc/stream"
	"github.com/weir/weir/peer"
)

// Keeper is one node's share of the cluster's state.
type Keeper struct {
	cfg         Config
	log         *slog.Logger
	self        cluster.Member
	clock       *clock
	store       *store.Store
	definitions *store.Definitions
	partitions  []partition

	// These are nil on a node that runs alone.
	keys   *secret.Keys
	gossip *cluster.Cluster
	server *grpc.Server
	dialer *peer.Dialer

	planner planner
	saver   saver
	pause   pauseWatch
	counts  counters

	world   atomic.Pointer[world]
	report  atomic.Pointer[published]
	ticks   atomic.Int64
	news    atomic.Pointer[chan struct{}] // closed at each tick and each plan
	reunion atomic.Int64                  // the tick until which lost usage may be on its way back
	relays  atomic.Int64                  // the operations being passed on for others
	leaving atomic.Bool

	ready   chan struct{}
	refused chan error
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// Start reads the snapshot and opens the sockets. It does not wait for the
// cluster: see Ready.
func Start(cfg Config) (_ *Keeper, err error) {
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	k := newKeeper(cfg)
	defer func() {
		if err != nil {
			k.stop()
		}
	}()
	listener, err := k.listen()
	if err != nil {
		return nil, err
	}
	if err = k.restore(); err == nil && listener != nil {
		err = k.join(listener)
	}
	if err != nil {
		if listener != nil {
			listener.Close()
		}
		return nil, err
	}
	k.plan()
	k.pause.start(k.clock.now())
	if listener != nil {
		k.workers.Go(func() { _ = k.server.Serve(listener) }) // ends when stopped
	}
	k.workers.Go(k.runTicks)
	k.workers.Go(k.runPlanner)
	k.workers.Go(k.runSweeps)
	k.workers.Go(k.runSaver)
	return k, nil
}

func newKeeper(cfg Config) *Keeper {
	k := &Keeper{
		cfg:        cfg,
		log:        cfg.Logger,
		clock:      newClock(cfg.Wall),
		store:      store.New(cfg.Memory),
		partitions: make([]partition, cfg.Partitions),
		planner:    newPlanner(cfg.Partitions),
		saver:      saver{due: newSignal()},
		ready:      make(chan struct{}),
		refused:    make(chan error, 1),
	}
	// Boot ids grow with time, so that of two namesakes the older keeps the name.
	k.self = cluster.Member{ID: uint64(cfg.Wall().Unix())<<31 | rand.Uint64N(1<<31), Name: cfg.Name, API: cfg.API}
	k.life, k.end = context.WithCancel(context.Background())
	k.definitions = k.store.Definitions()
	for i := range k.partitions {
		p := &k.partitions[i]
		p.index = i
		k.store.Add(&p.table)
		k.store.Add(&p.spare.table)
	}
	k.news.Store(new(make(chan struct{})))
	k.report.Store(&published{report: new(custody.Report), newer: make(chan struct{})})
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

// runTicks drives every timeout.
func (k *Keeper) runTicks() {
	for beats := stream.NewPacer(peer.Beat); beats.Wait(k.life.Done()); {
		k.cfg.Host.WaitAwake()
		k.clock.sync()
		k.pause.beat(k.clock.now())
		if beats.Tick() {
			k.tick()
		}
		k.announce()
	}
}

func (k *Keeper) tick() {
	tick, w := k.ticks.Add(1), k.world.Load()
	for _, m := range w.members {
		m.Tick(tick)
	}
	if !w.settled || tick%idlePlanTicks == 0 {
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
