package store

import (
	"cmp"
	"math"
)

// kind is the first byte of an encoded record. The disk holds these numbers, so
// their meanings never change.
type kind uint8

const (
	usageKindV1    kind = 1
	overrideKindV1 kind = 2
	usageKind      kind = 3
	overrideKind   kind = 4
	evictionKind   kind = 5
	idKind         kind = 6
	assignmentKind kind = 7
	grantKind      kind = 8
	totalKind      kind = 9
	eventKind      kind = 10
	ticketKind     kind = 16
	settledKind    kind = 17
	penaltyKind    kind = 18
)

// rules is all that the store knows of a kind of record other than usage.
type rules struct {
	// merge joins two records that were written apart. Their order must not matter.
	merge func(a, b record) record
	// share is the fraction of the budget that the kind may take. Past it, a new
	// record is refused. Ids are the exception: see ids.go.
	share int64
	// sheds, if set, has old records make room instead.
	sheds *shedding
	// tombstone, if set, reports whether a record is only kept to win merges.
	// Such records are dropped early when their share is nearly full.
	tombstone func(r record, wall int64) bool
	// tally, if set, is told of each record that comes or, with a sign of -1, goes.
	tally func(t *Table, n name, r record, sign int)
}

// kinds has a row for each kind of record. Its accessors are in a file of its own.
var kinds = [math.MaxUint8 + 1]*rules{
	overrideKind:   {merge: laterSet, share: 8, tombstone: overrideHasEnded},
	evictionKind:   {merge: widest, share: 32},
	idKind:         {merge: mergeIDs, share: 16},
	assignmentKind: {merge: laterSet, share: 2, tombstone: isRemoval, tally: tallyTier},
	grantKind:      {merge: mergeGrants, share: 16},
	totalKind:      {merge: laterSet, share: 3}, // but see mergeTotals
	eventKind:      {merge: mergeEvents, share: 8, tombstone: allDelivered, tally: tallyEvents},
	ticketKind:     {merge: laterSet, share: 16, sheds: &shedding{spare: true, inUse: ticketUse, live: true}},
	// A settled ticket only tells a repeat from a stranger.
	settledKind: {merge: mergeIDs, share: 64, sheds: &shedding{spare: true}},
	// Nobody else will say that a block is gone.
	penaltyKind: {merge: mergePenalties, share: 16, sheds: &shedding{live: true, protected: true}},
}

// unknown carries the records of a newer release. Nothing here makes one, so its
// share refuses none.
var unknown = &rules{merge: laterSet, share: 1}

func (k kind) rules() *rules { return cmp.Or(kinds[k], unknown) }

func laterSet(a, b record) record {
	if cmp.Or(cmp.Compare(a.set, b.set), cmp.Compare(a.expires, b.expires), cmp.Compare(a.value, b.value)) < 0 {
		return b
	}
	return a
}

// widest returns a record that spans the time of both.
func widest(a, b record) record {
	return record{set: min(a.set, b.set), expires: max(a.expires, b.expires)}
}
