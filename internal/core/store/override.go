package store

const overrideBytes = 160

// Override denies or allows a key outright. Its times are wall times.
type Override struct {
	Allow bool
	// Until is when it ends. One that was lifted has zero.
	Until int64

	set  int64 // of two overrides, the one set later wins a merge
	keep int64 // a lifted override is remembered until it would have ended
}

// Override returns the override in force for a key.
func (t *Table) Override(key *Key, wall int64) (Override, bool) {
	if t.overrides == nil {
		return Override{}, false
	}
	o := t.overrides[key.name]
	return o, o.Until > wall
}

// SetOverride sets or lifts a key's override. Overrides are never evicted, so
// it refuses a new one once they fill their share of the budget.
func (t *Table) SetOverride(key *Key, o Override, wall int64) bool {
	old, known := t.overrides[key.name]
	if !known && o.Until <= wall {
		return true
	}
	if !known && !t.store.fitsOverride(key.textBytes()) {
		return false
	}
	o.set, o.keep = max(wall, old.set+1), max(o.Until, old.keep)
	t.putOverride(key.name, o)
	return true
}

func (s *Store) fitsOverride(textBytes int) bool {
	return s.overrides.Load()+int64(overrideBytes+textBytes) <= s.budget/reserveShare
}

// Overrides visits the overrides in force.
func (t *Table) Overrides(wall int64, visit func(policy, key string, o Override)) {
	for n, o := range t.overrides {
		if o.Until > wall {
			visit(n.policy, n.key, o)
		}
	}
}

func (t *Table) putOverride(n name, o Override) {
	if t.overrides == nil {
		t.overrides = make(map[name]Override)
	}
	if _, known := t.overrides[n]; !known {
		t.accountOverride(overrideBytes + n.textBytes())
	}
	n = view(n.appendText(make([]byte, 0, n.textBytes()))) // a copy
	t.overrides[n] = o
	if t.tracked {
		t.changedOverrides = append(t.changedOverrides, n)
	}
}

func (t *Table) dropOverride(n name) {
	t.accountOverride(-overrideBytes - n.textBytes())
	if delete(t.overrides, n); len(t.overrides) == 0 {
		t.overrides = nil
	}
}

func (t *Table) accountOverride(bytes int) {
	t.store.overrides.Add(int64(bytes))
	t.store.used.Add(int64(bytes))
}
