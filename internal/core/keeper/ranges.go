package keeper

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/core/address"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// An override whose key is a range of addresses is a record like any other, in
// one partition. But it covers keys in all of them, so its holder also puts it
// in its report, and every node keeps a table of them.

// spreadTime bounds the wait for an override to reach this node's table.
const spreadTime = time.Second

// Spreads reports whether an override on this key may cover other keys. A single
// IPv6 address does, since a client's key is its whole network.
func Spreads(key string) bool {
	prefix, ok := address.Parse(key)
	return ok && (!prefix.IsSingleIP() || prefix.Addr().Is6())
}

// rangeTable has the overrides on ranges, by policy. It is immutable.
type rangeTable struct {
	byPolicy map[string]*address.Table[store.Override]
	// expires is the wall time at which the first of them ends.
	expires int64
}

// cover returns the override on the narrowest range that has a key. It accepts a nil table.
func (t *rangeTable) cover(policy, key string, wall int64) (o store.Override, ok bool) {
	if t == nil || t.byPolicy[policy] == nil {
		return o, false
	}
	if prefix, isAddress := address.Parse(key); isAddress {
		_, o, ok = t.byPolicy[policy].Lookup(prefix)
	}
	return o, ok && o.Until > wall
}

// heldRanges needs the partition's lock. It returns the ranges of one that this
// node holds.
func (k *Keeper) heldRanges(p *partition) []peer.Range {
	if p.custody.Seen().Holder != k.id() {
		return nil
	}
	if !p.rangesKnown {
		p.ranges, p.rangesKnown = nil, true
		p.table.Overrides(k.Now(), func(policy, key string, o store.Override) {
			if Spreads(key) {
				p.ranges = append(p.ranges, peer.Range{Policy: policy, Key: key, Override: o})
			}
		})
		slices.SortFunc(p.ranges, func(a, b peer.Range) int { return cmp.Or(cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Key, b.Key)) })
	}
	return p.ranges
}

// gatherRanges takes each partition's ranges from its holder. While a partition
// has none that says so, as during a takeover, its last ones stay in force.
func (k *Keeper) gatherRanges(w *world, own peer.Ranges) {
	known, changed := k.planner.ranges, false
	take := func(holder custody.ID, report *custody.Report, ranges peer.Ranges) {
		for i := 0; len(known)+len(ranges) > 0 && i < len(report.Parts); i++ {
			index := report.Parts[i].Index
			if report.Parts[i].Role == custody.Holding && index < len(k.partitions) && w.Holder(index) == holder && !slices.Equal(known[index], ranges[index]) {
				known[index], changed = ranges[index], true
			}
		}
	}
	take(k.id(), k.report.Load().report.Custody, own)
	for id, report := range w.members.Reports {
		take(id, report.Custody, report.Ranges)
	}
	if now := k.Now(); changed || k.rangesExpired(now) {
		maps.DeleteFunc(known, func(_ int, ranges []peer.Range) bool { return len(ranges) == 0 })
		k.ranges.Store(newRangeTable(known, now))
	}
}

func (k *Keeper) rangesExpired(wall int64) bool {
	t := k.ranges.Load()
	return t != nil && t.expires <= wall
}

// newRangeTable returns nil if none is in force, so that checks pay nothing.
func newRangeTable(all peer.Ranges, wall int64) *rangeTable {
	t := &rangeTable{make(map[string]*address.Table[store.Override]), math.MaxInt64}
	for _, ranges := range all {
		for _, r := range ranges {
			if prefix, ok := address.Parse(r.Key); ok && r.Until > wall {
				t.byPolicy[r.Policy] = cmp.Or(t.byPolicy[r.Policy], new(address.Table[store.Override]))
				t.byPolicy[r.Policy].Insert(prefix, r.Override)
				t.expires = min(t.expires, r.Until)
			}
		}
	}
	if len(t.byPolicy) == 0 {
		return nil
	}
	return t
}

// AwaitRange waits a moment for this node's table to have an override, or to
// lack one that has ended. It reports whether it does.
func (k *Keeper) AwaitRange(r peer.Range) bool {
	prefix, _ := address.Parse(r.Key)
	for timeUp := time.After(spreadTime); ; {
		var have store.Override
		news := *k.news.Load()
		if t := k.ranges.Load(); t != nil && t.byPolicy[r.Policy] != nil {
			have, _ = t.byPolicy[r.Policy].Get(prefix)
		}
		if now := k.Now(); have == r.Override || have.Until <= now && r.Until <= now {
			return true
		}
		select {
		case <-news:
		case <-timeUp:
			return false
		case <-k.life.Done():
			return false
		}
	}
}
