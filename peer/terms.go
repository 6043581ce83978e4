package peer

import (
	"slices"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/store"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// A policy's terms can be large, so they are sent once on a stream, and are then
// named by their number.

// maxTerms is how many a stream remembers before it starts again. Each reload of
// the policies brings new ones.
const maxTerms = 4096

// sentTerms has the number of each that the other end knows.
type sentTerms map[*account.Terms]uint32

func (sent *sentTerms) begin(frame *pb.Ops) {
	if frame.ForgetTerms = len(*sent) >= maxTerms; frame.ForgetTerms || *sent == nil {
		*sent = make(sentTerms)
	}
}

// number adds terms to the frame if they are new.
func (sent *sentTerms) number(terms *account.Terms, frame *pb.Ops) uint32 {
	if terms == nil {
		return 0
	}
	if n := (*sent)[terms]; n != 0 {
		return n
	}
	m := grow(&frame.Terms)
	m.Tiers = make(map[string][]byte, len(terms.Tiers))
	for name, limits := range terms.Tiers {
		m.Tiers[name] = []byte(limits.Encoded())
	}
	for _, t := range terms.Thresholds {
		m.Thresholds = append(m.Thresholds, &pb.Threshold{Limit: uint32(t.Limit), Percent: uint32(t.Percent)})
	}
	(*sent)[terms] = uint32(len(*sent) + 1)
	return (*sent)[terms]
}

// receivedTerms has nil for those that this release cannot read.
type receivedTerms []*account.Terms

func (known *receivedTerms) add(frame *pb.Ops, definitions *store.Definitions) {
	if frame.ForgetTerms {
		*known = nil
	}
	for _, m := range frame.Terms {
		*known = append(*known, decodeTerms(m, definitions))
	}
}

func decodeTerms(m *pb.Terms, definitions *store.Definitions) *account.Terms {
	base, err := definitions.Get(string(m.Tiers[""]))
	if err != nil {
		return nil
	}
	terms := &account.Terms{Tiers: make(map[string]*algo.Limits, len(m.Tiers))}
	for name, encoded := range m.Tiers {
		if terms.Tiers[name], err = definitions.Get(string(encoded)); err != nil || terms.Tiers[name].Len() != base.Len() {
			return nil
		}
	}
	for _, t := range m.Thresholds {
		terms.Thresholds = append(terms.Thresholds, account.Threshold{Limit: int(t.Limit), Percent: int64(t.Percent)})
	}
	if slices.ContainsFunc(m.Thresholds, func(t *pb.Threshold) bool { return t.Limit >= uint32(base.Len()) || t.Percent > account.MaxPercent }) {
		return nil
	}
	return terms
}

// get returns the terms of an operation with these limits, and reports whether
// the two go together.
func (known receivedTerms) get(number uint32, limits *algo.Limits) (*account.Terms, bool) {
	if number == 0 || uint64(number) > uint64(len(known)) {
		return nil, number == 0
	}
	terms := known[number-1]
	return terms, terms != nil && terms.Tiers[""].Len() == limits.Len()
}
