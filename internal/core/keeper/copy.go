package keeper

import (
	"context"
	"strings"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// Partitions returns their number.
func (k *Keeper) Partitions() int { return len(k.partitions) }

// Copy goes to a partition's holder. With no block it returns an encoded
// peer.Block of what the holder has. Given one, the holder merges it, which
// is safe to repeat. It fails only if the context ends or the keeper stops.
func (k *Keeper) Copy(ctx context.Context, req peer.CopyRequest) (reply []byte, status peer.Status, err error) {
	for deadline := k.deadline(); k.ticks.Load() < deadline; {
		k.roster.Busy()
		news, w := *k.news.Load(), k.world.Load()
		if holder := w.Holder(req.Partition); w.Hears(holder) {
			reply, status = w.members.Links[holder].Copy(ctx, req)
		} else {
			reply, status = (&handler{Keeper: k}).Copy(ctx, req)
		}
		if status != peer.Moved && status != peer.Unknown {
			return reply, status, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return nil, status, ctx.Err()
		case <-k.life.Done():
			return nil, status, api.ErrClosed
		}
	}
	return nil, peer.Unreachable, nil
}

func (h *handler) Copy(ctx context.Context, req peer.CopyRequest) ([]byte, peer.Status) {
	if len(req.Block) > 0 {
		return nil, h.importBlock(ctx, req.Partition, req.Block)
	}
	p := &h.partitions[req.Partition]
	p.table.Lock()
	defer p.table.Unlock()
	now := h.clock.now()
	switch p.custody.Access(h.pause.Doubts(now)) {
	case custody.Moved:
		return nil, peer.Moved
	case custody.Exact:
		var enc store.Encoder
		t := peer.Transfer{Partition: req.Partition}
		if req.Accounts {
			t.Records = p.table.AppendAccounts(nil, req.Policy, &enc, now)
		} else {
			t.Header, t.Records = p.custody.Export(), p.table.Append(nil, &enc, now)
		}
		return (&peer.Block{Written: now.Wall, Definitions: enc.Definitions(), Transfer: t}).Append(nil), peer.Done
	}
	return nil, peer.Unreachable // a copy must not pass for whole when it is not
}

func (k *Keeper) importBlock(ctx context.Context, index int, data []byte) peer.Status {
	b, err := peer.DecodeBlock(data, len(k.partitions))
	if err != nil || b.Partition != index || b.Kind != custody.Merge {
		return peer.Unsupported
	}
	records, err := k.records(b.Definitions, b.Records, b.Written)
	if err != nil {
		return peer.Unsupported
	}
	switch receipt, err := k.receive(0, &b.Transfer, records); {
	case err != nil:
		return peer.Unsupported
	case receipt.Verdict == custody.Refused:
		return peer.Full
	case receipt.Verdict != custody.Accepted:
		return peer.Moved
	}
	// The merge is a write, and this waits for the backup to have it.
	p, t := &k.partitions[index], Task{keeper: k, deadline: k.deadline()}
	p.table.Lock()
	if p.custody.Access(false) != custody.Moved {
		t.backed = k.wrote(p, true)
	}
	p.table.Unlock()
	if t.backed != nil && t.awaitBackup(ctx) != nil {
		return peer.Unknown
	}
	return t.Answer.Status
}

// records prepares to read what was encoded at a wall time. The time since then
// counts, by the wall clock.
func (k *Keeper) records(definitions []string, data []byte, written int64) (store.Records, error) {
	limits, err := k.definitions.All(definitions)
	now := k.clock.now()
	return store.Records{Data: data, Definitions: limits, Written: algo.Time{Mono: now.Mono - max(0, now.Wall-max(0, written)), Wall: written}}, err
}

// Accounts returns a table of its own with what a partition's holder has of a
// policy, as store's AppendAccounts says, and the time at which it had that.
func (k *Keeper) Accounts(ctx context.Context, index int, policy string) (*store.Table, algo.Time, peer.Status, error) {
	data, status, err := k.Copy(ctx, peer.CopyRequest{Partition: index, Accounts: true, Policy: policy})
	if err != nil || status != peer.Done {
		return nil, algo.Time{}, status, err
	}
	b, err := peer.DecodeBlock(data, len(k.partitions))
	if err != nil {
		return nil, algo.Time{}, status, err
	}
	then := algo.Time{Mono: k.clock.now().Mono, Wall: b.Written}
	table, err := k.stage(b.Definitions, b.Records, then)
	return table, then, status, err
}

// Variants returns the cache of the limits that keys' accounts make.
func (k *Keeper) Variants() *account.Variants { return &k.variants }

// Apart says why usage may have been counted that its holder lacks, as far as this
// node can tell. It is empty if none has.
func (k *Keeper) Apart() string {
	switch w := k.world.Load(); {
	case len(w.members.MissingNames) > 0 && !k.cfg.Stateless:
		return strings.Join(w.members.MissingNames, ", ") + ` went without leaving, and may have counted apart; bring it back, or run "weir forget NAME"`
	case w.Isolated || !w.Ready:
		return k.self.Name + " has not met its cluster"
	case w.Unmerged > 0 || w.Owed:
		return k.self.Name + " has yet to merge usage that was counted apart; try again shortly"
	}
	return ""
}
