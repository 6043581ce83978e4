package store

import (
	"maps"
	"math"
	"sync"

	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/version"
)

// Account returns a key's assignment and its grants, some of which may have ended.
func (t *Table) Account(key *Key) (account.Assignment, account.Grants) {
	return account.Assignment(t.recordsOf(assignmentKind)[key.name].value), account.Grants(t.recordsOf(grantKind)[key.name].value)
}

// HasRecords reports whether the table may have any record. Most have none.
func (t *Table) HasRecords() bool { return t.records != nil }

// Assign replaces a key's assignment. It refuses a new one once assignments fill
// their share of the budget.
func (t *Table) Assign(key *Key, a account.Assignment, wall int64, stamp version.Stamp) bool {
	id := recordID{assignmentKind, key.name}
	old, _ := t.record(id)
	r := record{stamp, max(wall, old.set+1), math.MaxInt64, string(a)}
	if a == "" {
		// A removal is kept for a while, to win against an assignment that is out of sight.
		r.expires = wall + int64(blindLiftTime)
	}
	return t.admitRecord(id, r)
}

func isRemoval(r record, _ int64) bool { return r.value == "" }

// Grant adds one to a key's grants. It refuses if the key has too many, or if
// grants fill their share of the budget.
func (t *Table) Grant(key *Key, g account.Grant, stamp version.Stamp) bool {
	id := recordID{grantKind, key.name}
	old, _ := t.record(id)
	grants, ok := account.Grants(old.value).With(g)
	return ok && t.store.fits(grantKind, len(grants)-len(old.value)) && t.admitRecord(id, record{stamp, g.At, grants.Expires(), string(grants)})
}

func mergeGrants(a, b record) record {
	return record{a.stamp, max(a.set, b.set), max(a.expires, b.expires), string(account.Grants(a.value).Union(account.Grants(b.value)))}
}

// Assignments visits them all.
func (t *Table) Assignments(visit func(policy, key string, a account.Assignment)) {
	for n, r := range t.recordsOf(assignmentKind) {
		if r.value != "" {
			visit(n.policy, n.key, account.Assignment(r.value))
		}
	}
}

// Tier names one of a policy's tiers.
type Tier struct{ Policy, Name string }

// tierTally counts the keys that are assigned to each tier.
type tierTally struct {
	sync.Mutex
	keys map[Tier]int
}

func tallyTier(t *Table, n name, r record, sign int) {
	tally, tier := &t.store.tiers, Tier{n.policy, account.Assignment(r.value).Tier()}
	if tier.Name == "" {
		return
	}
	tally.Lock()
	defer tally.Unlock()
	if tally.keys == nil {
		tally.keys = make(map[Tier]int)
	}
	if tally.keys[tier] += sign; tally.keys[tier] == 0 {
		delete(tally.keys, tier)
	}
}

// AssignedTiers returns how many keys are assigned to each, backups included.
func (s *Store) AssignedTiers() map[Tier]int {
	s.tiers.Lock()
	defer s.tiers.Unlock()
	return maps.Clone(s.tiers.keys)
}
