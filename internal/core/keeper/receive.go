package keeper

import (
	"errors"
	"sync/atomic"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// quietTicks spaces the complaints about unreadable state.
const quietTicks = 100

// handler is the keeper as its peer server sees it.
type handler struct {
	*Keeper
	quietUntil atomic.Int64
}

func (h *handler) Greet(hello peer.Hello) bool { return h.roster.Greet(hello) }

func (h *handler) Hurry() { h.roster.Hurry() }

func (h *handler) Report() (*peer.Report, <-chan struct{}) {
	current := h.report.Load()
	return current.report, current.newer
}

// Serve answers a forwarded operation. A node that is not the holder says so,
// and leaves the search to the sender, unless that asked for a relay.
func (h *handler) Serve(op *peer.Op, answer *peer.Answer) (later func() peer.Answer) {
	if op.Relay {
		t := &Task{Op: *op}
		if h.Begin(t) {
			*answer = t.Answer
			return nil
		}
		return t.serve
	}
	backed := h.decide(h.partitionOf(op.Policy, op.Key), op, answer)
	if backed == nil {
		return nil
	}
	return (&Task{Answer: *answer, keeper: h.Keeper, backed: backed, deadline: h.deadline()}).serve
}

func (t *Task) serve() peer.Answer {
	var err error
	if life := t.keeper.life; t.Op.Relay {
		t.keeper.relays.Add(1)
		err = t.Wait(life)
		t.keeper.relays.Add(-1)
	} else {
		err = t.awaitBackup(life)
	}
	if err != nil {
		return peer.Answer{Status: peer.Unknown}
	}
	return t.Answer
}

func (h *handler) Receive(from custody.ID, f *peer.Frame, receipts []custody.Receipt) (err error) {
	defer func() {
		if tick := h.ticks.Load(); err != nil && h.quietUntil.Load() <= tick {
			h.quietUntil.Store(tick + quietTicks)
			h.log.Error("a member sent state that cannot be read; is it of a much newer release?", "error", err)
		}
	}()
	definitions, err := h.definitions.All(f.Definitions)
	if err != nil {
		return err
	}
	// Ages count from the frame's arrival, so a slow network never mints tokens.
	records := store.Records{Definitions: definitions, Written: h.clock.now()}
	for i := 0; i < len(f.Transfers) && err == nil; i++ {
		records.Data = f.Transfers[i].Records
		receipts[i], err = h.receive(from, &f.Transfers[i], records)
	}
	return err
}

// receive brings one transfer to its partition. Whole records are read before
// the lock is taken, and change nothing unless all of them can be.
func (k *Keeper) receive(from custody.ID, t *peer.Transfer, records store.Records) (receipt custody.Receipt, err error) {
	now := k.clock.now()
	defer k.store.Trim(now)
	var staged *store.Table
	if t.Kind == custody.Whole || t.Kind == custody.Merge {
		staged, err = k.store.Stage(records, now)
		defer staged.Clear()
		if err != nil {
			return receipt, err
		}
	}
	p, w := &k.partitions[t.Partition], k.world.Load()
	p.table.Lock()
	defer p.table.Unlock()
	room := k.roomFor(w, p, t.Kind, staged)
	receipt, fx := p.custody.Receive(from, t.Header, room)
	if k.carryOut(p, &fx, staged); receipt.Verdict == custody.Refused {
		k.refusedFor(room)
	}
	if fx.Apply == custody.Update {
		err = p.table.Load(records, now)
	}
	if fx.Apply == custody.Update || fx.Apply == custody.Replace {
		receipt, fx = p.custody.Applied(t.Header, err == nil, w.View)
		if k.carryOut(p, &fx, nil); receipt.Verdict == custody.Taken {
			k.memory.taken.Add(p.table.Protected())
		}
	}
	if errors.Is(err, algo.ErrGap) {
		err = nil // the receipt asks for the whole replica
	}
	return receipt, err
}

func (k *Keeper) roomFor(w *world, p *partition, kind custody.Kind, staged *store.Table) custody.Room {
	have := p.table.Protected()
	if staged == nil {
		return k.room(w, have, 0)
	}
	size := staged.Protected()
	switch {
	case kind == custody.Whole:
		return k.room(w, size, size-have)
	case size <= have:
		// Two replicas of a partition have mostly the same keys.
		return custody.RoomToHold
	}
	return k.room(w, size-have, size-have)
}
