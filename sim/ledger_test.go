package sim

import (
	"cmp"
	"slices"
)

// ledger is a key's effects: adds by their start, refunds by their end.
type ledger struct{ adds, refunds, resets []*effect }

func newLedger(all []*effect) ledger {
	l := ledger{
		adds:    filter(all, (*effect).adds),
		refunds: filter(all, func(f *effect) bool { return f.action == refund }),
		resets:  filter(all, func(f *effect) bool { return f.action == reset }),
	}
	slices.SortFunc(l.adds, func(a, b *effect) int { return cmp.Compare(a.from, b.from) })
	slices.SortFunc(l.refunds, func(a, b *effect) int { return cmp.Compare(a.to, b.to) })
	return l
}

// since returns the ledger with a reading in place of all that it accounts for.
func (l ledger) since(reading *effect) ledger {
	open := func(f *effect) bool { return f.to > reading.to || slices.ContainsFunc(f.hidden, reading.overlaps) }
	return ledger{append([]*effect{reading}, filter(l.adds, open)...), filter(l.refunds, open), filter(l.resets, open)}
}

// floor sums the adds that count, taking each as early and each refund as late as
// it can have been.
func (l ledger) floor(p *point, counts func(*effect) bool) (sum int64) {
	resets, refunds := filter(l.resets, p.maySee), filter(l.refunds, p.maySee)
	for _, add := range l.adds {
		if !counts(add) || slices.ContainsFunc(resets, func(r *effect) bool { return r.maySee(add) }) {
			continue
		}
		for ; len(refunds) > 0 && refunds[0].to < add.from; refunds = refunds[1:] {
			sum = max(0, sum-refunds[0].cost)
		}
		sum += add.cost
	}
	for _, r := range refunds {
		sum = max(0, sum-r.cost)
	}
	return sum
}

// ceiling sums the adds that p may see, other than e's own. A refund or a reset
// takes off only what it must have seen.
func (l ledger) ceiling(p *point, e *event) (sum int64) {
	resets := filter(l.resets, p.surelySees)
	adds := filter(l.adds, func(add *effect) bool {
		return add.event != e && p.maySee(add) && !slices.ContainsFunc(resets, func(r *effect) bool { return r.mustSee(add) })
	})
	left := make([]int64, len(adds))
	for i, add := range adds {
		left[i] = add.cost
		sum += add.cost
	}
	for _, r := range l.refunds {
		if !p.surelySees(r) || !r.stands(p) {
			continue
		}
		for i, owed := len(adds)-1, r.cost; i >= 0 && owed > 0; i-- {
			if left[i] > 0 && adds[i].ends == forever && r.mustSee(adds[i]) {
				taken := min(owed, left[i])
				left[i], owed, sum = left[i]-taken, owed-taken, sum-taken
			}
		}
	}
	return sum
}

// stands reports whether p can count on a refund. Sides may each refund the same
// usage, and the merge then errs on the high side: only one side's refunds are sure.
func (f *effect) stands(p *point) bool {
	switch f.split {
	case nil:
		return !f.event.episode.apart()
	case p.split:
		return true
	}
	return f.side == 0
}

func filter(effects []*effect, keep func(*effect) bool) (kept []*effect) {
	for _, f := range effects {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}
