package store

import (
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/version"
)

// Events returns a key's events: those that wait to be delivered, and those of its
// running windows that have been.
func (t *Table) Events(key *Key) account.Events {
	return account.Events(t.recordsOf(eventKind)[key.name].value)
}

// SetEvent adds an event to a key, or marks it as delivered. It refuses a new one
// if the key has too many, or if events fill their share of the budget.
func (t *Table) SetEvent(key *Key, e account.Event, wall int64, stamp version.Stamp) bool {
	old := t.Events(key)
	events, ok := old.With(e, wall)
	if !e.Delivered && (!ok || !t.store.fits(eventKind, recordBytes+key.textBytes()+len(events)-len(old))) {
		return false
	}
	t.setRecord(recordID{eventKind, key.name}, record{stamp, wall, events.Expires(), string(events)})
	return true
}

// WaitingEvents visits those that have not been delivered.
func (t *Table) WaitingEvents(visit func(policy, key string, e account.Event)) {
	if t.waitingEvents == 0 {
		return
	}
	for n, r := range t.recordsOf(eventKind) {
		for e := range account.Events(r.value).Waiting {
			visit(n.policy, n.key, e)
		}
	}
}

// WaitingEvents counts the events that have not been delivered, backups included.
func (s *Store) WaitingEvents() int64 { return s.waitingEvents.Load() }

func waitingIn(r record) (count int) {
	for range account.Events(r.value).Waiting {
		count++
	}
	return count
}

func allDelivered(r record, _ int64) bool { return waitingIn(r) == 0 }

func tallyEvents(t *Table, _ name, r record, sign int) {
	change := sign * waitingIn(r)
	t.waitingEvents += change
	t.store.waitingEvents.Add(int64(change))
}

func mergeEvents(a, b record) record {
	events := account.Events(a.value).Union(account.Events(b.value))
	return record{a.stamp, max(a.set, b.set), events.Expires(), string(events)}
}
