// Package store keeps a node's replicas in memory, under one budget in bytes.
//
// A Table has one partition's keys, each with its usage, and its other records,
// such as overrides. It tells the backup and the disk what has changed (feed.go),
// adds up replicas that have counted apart (marks.go, merge.go), and gives up
// keys when memory is full (ledger.go, evict.go).
//
// Lock order: a table, then the ledger. Nothing here holds two tables' locks.
package store

import (
	"math"
	"sync/atomic"

	"github.com/weir/weir/algo"
)

// lightShare is the fraction of the budget that lightly used keys are sure of.
// Without it, a store full of protected keys would evict each new key at once,
// and no new key could ever reach its limit.
const lightShare = 8

// Store is the budget that a node's tables share.
type Store struct {
	budget   int64
	tables   []*Table
	deferred atomic.Bool

	used, protected atomic.Int64
	ledger          ledger
	byKind          [math.MaxUint8 + 1]atomic.Int64

	tiers         tierTally
	waitingEvents atomic.Int64

	evictedLive, evictedProtected, idsForgotten atomic.Uint64
}

// New returns a store with a budget in bytes.
func New(budget int64) *Store { return &Store{budget: budget} }

// Add puts a table under the budget. Add all tables before using any.
func (s *Store) Add(t *Table) {
	t.store, t.id = s, len(s.tables)
	s.tables = append(s.tables, t)
}

// Budget returns the bytes that the store may use.
func (s *Store) Budget() int64 { return s.budget }

// Used returns the bytes in use.
func (s *Store) Used() int64 { return s.used.Load() }

// Protected returns the bytes that protected keys and records take.
func (s *Store) Protected() int64 { return s.protected.Load() }

// ProtectedRoom returns the bytes that Protected may reach before any of those
// keys is evicted.
func (s *Store) ProtectedRoom() int64 { return s.budget - s.budget/lightShare }

// Evictions counts the keys that were evicted with usage left, and those of them
// that were protected.
func (s *Store) Evictions() (live, protected uint64) {
	return s.evictedLive.Load(), s.evictedProtected.Load()
}

// Defer says whether the node has backups to give up. While it does, Trim spares
// protected keys until the store is an eighth over its budget.
func (s *Store) Defer(on bool) { s.deferred.Store(on) }

// tight reports whether memory is scarce enough to drop a key as soon as it
// has no usage left.
func (s *Store) tight() bool { return s.Used() > s.ProtectedRoom() }

func (s *Store) account(bytes int64, protected bool) {
	if s.used.Add(bytes); protected {
		s.protected.Add(bytes)
	}
}

// Trim evicts until the store is within its budget. Call it after a write,
// with no table locked.
func (s *Store) Trim(now algo.Time) {
	if s.byKind[idKind].Load() > 0 {
		s.trimIDs(now.Wall)
	}
	for s.Used() > s.budget {
		if !s.evictSome(now) {
			return
		}
	}
}

func (s *Store) evictSome(now algo.Time) bool {
	used, protected := s.Used(), s.Protected()
	crowded := protected > s.ProtectedRoom() && used-protected <= s.budget/lightShare
	if crowded && s.deferred.Load() && used-s.budget <= s.budget/lightShare {
		return false
	}
	table, c, length := s.ledger.victim(crowded)
	if length == 0 && crowded {
		table, c, length = s.ledger.victim(false) // records alone fill the protected room
	}
	if length == 0 {
		return false
	}
	t := s.tables[table]
	t.Lock()
	defer t.Unlock()
	t.evict(c, length, now)
	return true
}
