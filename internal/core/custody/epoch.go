// Package custody decides which node holds a partition, which node backs it
// up, and when that changes. It is a state machine with no clock, lock or I/O.
//
// The ring only says who should hold a partition. Only its holder decides
// checks, and the holder is the node named by the highest epoch. This is not
// consensus: nodes that cannot reach each other may both hold a partition, and
// their copies are merged when they meet.
package custody

import (
	"cmp"
	"math"
	"slices"
)

// ID is a node's boot id. A restarted node is another node. Zero means none.
type ID uint64

// Epoch is one term of custody. A new one begins whenever the holder or its
// backup changes, or a copy is merged, so the copy with the highest epoch is
// the most recent.
type Epoch struct {
	Count  uint64
	Holder ID
}

// claimStep is what a claim adds to the count, where a hand-over or a change
// of backup adds 1. A claim thus outranks the steps that the old holder took
// unseen just before it hung.
const claimStep = 1 << 10

// Compare orders epochs.
func (e Epoch) Compare(o Epoch) int {
	return cmp.Or(cmp.Compare(e.Count, o.Count), cmp.Compare(e.Holder, o.Holder))
}

func (e Epoch) next(holder ID) Epoch { return Epoch{e.Count + 1, holder} }

// Stamp says which state a copy of a partition has.
//
// A line is a history without forks: hand-overs continue it, and each claim
// begins a new one, because the old holder may be continuing the old one out of
// sight. Seq grows with the changes along a line.
type Stamp struct {
	Line  Epoch // the claim that began the line
	Epoch Epoch
	Seq   uint64
}

func (s Stamp) compare(o Stamp) int {
	return cmp.Or(s.Epoch.Compare(o.Epoch), cmp.Compare(s.Seq, o.Seq))
}

// wholeEpoch stands for all of an epoch. A backup may lack the holder's last
// changes, but only within the slack, and those are given up at a takeover.
func (s Stamp) wholeEpoch() Stamp {
	s.Seq = math.MaxUint64
	return s
}

// has reports whether the state with this stamp has all that matters of another
// on its line. A deposed holder's epoch steps back, so Seq is asked as well.
func (s Stamp) has(o Stamp) bool {
	return o.compare(s) <= 0 || s != s.wholeEpoch() && o.Seq <= s.Seq
}

// maxSources bounds a partition's memory of where its state came from.
const maxSources = 8

// Sources lists, oldest first, the copies from other lines whose usage a
// partition already has.
type Sources []Stamp

// with keeps one stamp for each of the latest lines, which has all the others.
func (s Sources) with(stamps ...Stamp) (all Sources) {
	latestFirst := func(a, b Stamp) int { return cmp.Or(a.Line.Compare(b.Line), b.compare(a)) }
	for _, stamp := range slices.SortedFunc(slices.Values(slices.Concat(s, stamps)), latestFirst) {
		if n := len(all); n == 0 || all[n-1].Line != stamp.Line {
			all = append(all, stamp)
		} else if stamp != stamp.wholeEpoch() {
			all[n-1].Seq = max(all[n-1].Seq, stamp.Seq)
		}
	}
	return all[max(0, len(all)-maxSources):]
}

// covers reports whether a partition on the given line has no use for a copy.
// Merging such a copy would only bring back usage since refunded or reset.
//
// A snapshot from before all that is remembered is taken to be covered. A live
// copy that old is not: it comes from the other side of a split.
func (s Sources) covers(line Epoch, other Stamp, stored bool) bool {
	if other.Line == line || stored && len(s) == maxSources && other.Line.Compare(s[0].Line) < 0 {
		return true
	}
	return slices.ContainsFunc(s, func(source Stamp) bool { return source.Line == other.Line && source.has(other) })
}
