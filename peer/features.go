package peer

import "github.com/weir/weir/algo"

// Features is a set of the things that a release can do. Neighbouring releases
// run side by side. Any member may come to hold any key, so an operation is
// refused while one of them lacks a feature that it needs.
//
// Each operation has the bit of its number, and each algorithm one from
// firstAlgorithm on. The bits from 48 on are for all else.
type Features uint64

const firstAlgorithm = 32

// The features that are neither an operation nor an algorithm.
const (
	featureIDs Features = 1 << (48 + iota)
	featureThresholds
	featureWork // units, tickets, penalties and waiting
	firstUnknownFeature
)

// Supported is this release's features.
const Supported Features = 1<<algo.Ops - 1 | (1<<(algo.Concurrency+1)-1)<<firstAlgorithm | (firstUnknownFeature - featureIDs)

// Needs returns the features without which a holder would get the operation wrong.
func (op *Op) Needs() Features {
	needs := Features(1) << op.Call.Op
	for i := 0; op.Call.Limits != nil && i < op.Call.Limits.Len(); i++ {
		needs |= 1 << (firstAlgorithm + op.Call.Limits.At(i).Algorithm)
	}
	if op.ID != "" {
		needs |= featureIDs
	}
	if op.Terms != nil && len(op.Terms.Thresholds) > 0 {
		needs |= featureThresholds
	}
	if op.Ticket != "" || op.Wait > 0 || op.Call.Limits != nil && !op.Call.Limits.Plain() {
		needs |= featureWork
	}
	return needs
}
