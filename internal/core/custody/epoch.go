package custody

import "cmp"

// ID is a node's boot id. A restarted node is another node. Zero means none.
type ID uint64

// Epoch is one term of custody. A new one begins whenever the holder or its
// backup changes, so the replica with the highest epoch is the most recent.
type Epoch struct {
	Count  uint64
	Holder ID
}

// claimStep is what a claim adds to the count, where a hand-over or a change of
// backup adds 1 or 2. A claim thus outranks the steps that the old holder took
// unseen just before it hung.
const claimStep = 1 << 10

func (e Epoch) compare(o Epoch) int {
	return cmp.Or(cmp.Compare(e.Count, o.Count), cmp.Compare(e.Holder, o.Holder))
}

func (e Epoch) next(holder ID) Epoch { return Epoch{e.Count + 1, holder} }
