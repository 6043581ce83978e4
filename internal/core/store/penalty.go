package store

import (
	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/version"
)

// A penalty record is a key's strikes. Its set is the end of the last block, so
// that a full share sheds those that ended longest ago, and the longest blocks last.

func strikesOf(r record) algo.Strikes {
	if r.value == "" {
		return algo.Strikes{}
	}
	return algo.Strikes{Count: int(r.value[0]), Until: r.set}
}

// Strikes returns a key's strikes, which may be old enough to forget.
func (t *Table) Strikes(key *Key) algo.Strikes { return strikesOf(t.recordsOf(penaltyKind)[key.name]) }

// Strike blocks a key, and returns the wall time at which that ends.
func (t *Table) Strike(key *Key, p *algo.Penalty, wall int64, stamp version.Stamp) (until int64) {
	s := p.Strike(t.Strikes(key), wall)
	t.setRecord(recordID{penaltyKind, key.name}, record{stamp, s.Until, p.Forgotten(s), string([]byte{byte(s.Count)})})
	return s.Until
}

// Pardon forgets a key's strikes, and ends its block.
func (t *Table) Pardon(key *Key) {
	if t.Strikes(key).Count > 0 {
		t.setRecord(recordID{penaltyKind, key.name}, record{})
	}
}

// Blocked visits the keys that a penalty blocks.
func (t *Table) Blocked(wall int64, visit func(policy, key string)) {
	for n, r := range t.recordsOf(penaltyKind) {
		if r.set > wall {
			visit(n.policy, n.key)
		}
	}
}

// mergePenalties takes the higher count, since both sides may have punished one offence.
func mergePenalties(a, b record) record {
	return record{a.stamp, max(a.set, b.set), max(a.expires, b.expires), max(a.value, b.value)}
}
