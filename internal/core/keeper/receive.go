package keeper

import (
	"sync/atomic"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// reunionTicks is how long partitions that restarted from nothing hold their
// checks when a member turns up, which may be bringing their usage back.
const reunionTicks = 3

// quietTicks spaces the complaints about unreadable state.
const quietTicks = 100

// handler is the keeper as its peer server sees it.
type handler struct {
	*Keeper
	quietUntil atomic.Int64
}

func (h *handler) Greet(from cluster.Member) {
	if h.world.Load().Hears(custody.ID(from.ID)) {
		return
	}
	h.reunion.Store(h.ticks.Load() + reunionTicks)
	select {
	case h.planner.greetings <- from:
		h.planner.due.raise()
	default: // gossip will bring it
	}
}

func (h *handler) Report() (*custody.Report, <-chan struct{}) {
	current := h.report.Load()
	return current.report, current.newer
}

// Serve answers a forwarded operation. A node that is not the holder says so,
// and leaves the search to the sender, unless that asked for a relay.
func (h *handler) Serve(op *peer.Op) (answer peer.Answer, later func() peer.Answer) {
	if op.Relay {
		t := &Task{Op: *op}
		if h.Begin(t) {
			return t.Answer, nil
		}
		return peer.Answer{}, t.serve
	}
	backed := h.decide(h.partitionOf(op.Policy, op.Key), op, &answer)
	if backed == nil {
		return answer, nil
	}
	t := &Task{Answer: answer, keeper: h.Keeper, backed: backed, deadline: h.deadline()}
	return peer.Answer{}, t.serve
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

func (h *handler) Receive(from custody.ID, f *peer.Frame, receipts []peer.Receipt) (err error) {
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
	for i := range f.Transfers {
		t := &f.Transfers[i]
		records.Data = t.Records
		receipts[i], err = h.receive(from, t, records)
		h.store.Trim(records.Written)
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *handler) receive(from custody.ID, t *peer.Transfer, records store.Records) (_ peer.Receipt, err error) {
	var staged *store.Table
	if t.Kind == custody.Fill {
		staged, err = h.store.Stage(records, records.Written)
		defer staged.Clear()
		if err != nil {
			return peer.Receipt{}, err
		}
	}
	p := &h.partitions[t.Partition]
	p.table.Lock()
	defer p.table.Unlock()
	switch t.Kind {
	case custody.Offer:
		return peer.Receipt{Verdict: p.custody.Judge(t.Header, from, h.world.Load().alone())}, nil
	case custody.Merge:
		if p.custody.Role != custody.Holding {
			return peer.Receipt{Verdict: custody.Later}, nil
		}
		err := p.table.Merge(records, h.clock.now())
		if err == nil {
			p.custody.Merged(t.Header)
		}
		p.schedule()
		h.planner.due.raise()
		return peer.Receipt{}, err
	}
	if t.Kind == custody.Fill || t.Give || t.Stamp.Epoch != p.custody.Seen {
		h.planner.due.raise()
	}
	return h.receiveState(p, t, records, staged)
}

// receiveState applies a holder's transfer, and takes custody if that is given.
func (h *handler) receiveState(p *partition, t *peer.Transfer, records store.Records, staged *store.Table) (_ peer.Receipt, err error) {
	if t.Stamp.Epoch.Holder != h.id() {
		p.observe(t.Stamp.Epoch)
	}
	verdict, diverged := p.custody.Admit(t.Header)
	if verdict != custody.Accepted {
		return peer.Receipt{Verdict: verdict, Seen: p.custody.Seen}, nil
	}
	now := h.clock.now()
	if diverged {
		h.setAside(p, now)
	}
	var missing [][]byte
	if staged != nil {
		p.drop()
		p.table.Replace(staged)
	} else if missing, err = p.table.Load(records, now); err != nil {
		p.drop()
		return peer.Receipt{}, err
	}
	p.custody.Applied(t.Header)
	p.lostUntil = now.Mono + int64(min(t.LostFor, h.cfg.Recovery))

	// A giver that this node has called silent may be being taken over.
	giver := h.world.Load().members[t.Stamp.Epoch.Holder]
	if !t.Give || len(missing) > 0 || giver == nil || giver.State().Report == nil || h.leaving.Load() {
		return peer.Receipt{Missing: missing}, nil
	}
	p.custody.Take(h.id())
	p.backup = giver
	p.table.Track(true)
	h.absorbSpare(p, now)
	return peer.Receipt{Verdict: custody.Taken, Seen: p.custody.Seen}, nil
}

// alone reports whether no member is there to be a backup.
func (w *world) alone() bool {
	for _, report := range w.Reports {
		if report.Phase != custody.Leaving {
			return false
		}
	}
	return true
}
