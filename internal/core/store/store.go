// Package store keeps keys' usage in memory, in LRU lists that share one
// budget in bytes.
package store

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/weir/weir/algo"
)

// A table has one LRU list for each class of key, evicted in this order.
const (
	light = iota
	kept
	heavy
	classes
)

func classOf(w algo.Weight) uint8 { return uint8(max(w, algo.Light) - algo.Light) }

// reserveShare is the fraction of the budget that the lighter classes keep.
// Without it, a store full of protected keys would evict each new key at once,
// and no new key could ever reach its limit. Overrides may take as much.
const reserveShare = 8

// Store is the budget that a node's tables share.
type Store struct {
	budget int64
	tables []*Table

	// used is apart from the store, so that what counts against it need not
	// keep the tables alive.
	used *atomic.Int64
	// young is the part of used that is definitions counted at the last
	// collection. The keys that had them may have been evicted since.
	young     *atomic.Int64
	byClass   [classes]atomic.Int64
	overrides atomic.Int64
	evicted   atomic.Uint64
}

// New returns a store with a budget in bytes.
func New(budget int64) *Store {
	return &Store{budget: budget, used: new(atomic.Int64), young: new(atomic.Int64)}
}

// Add puts a table under the budget. Add all tables before using any.
func (s *Store) Add(t *Table) {
	t.store = s
	s.tables = append(s.tables, t)
}

// Budget returns the bytes that the store may use.
func (s *Store) Budget() int64 { return s.budget }

// Used returns the bytes in use.
func (s *Store) Used() int64 { return s.used.Load() }

// Evicted counts the keys that were evicted with usage left.
func (s *Store) Evicted() uint64 { return s.evicted.Load() }

// tight reports whether memory is scarce enough to drop a key as soon as it
// has no usage left.
func (s *Store) tight() bool { return s.used.Load() > s.budget-s.budget/reserveShare }

// Trim evicts until the store is within its budget. Call it after a write,
// with no table locked.
func (s *Store) Trim(now algo.Time) {
	for s.used.Load() > s.budget {
		if !s.evictOne(now) {
			return
		}
	}
}

func (s *Store) evictOne(now algo.Time) bool {
	first := heavy
	for class := kept; class >= light; class-- {
		if s.byClass[class].Load() > s.budget/reserveShare {
			first = class
		}
	}
	if first != light && s.mayFitAlready() {
		return false
	}
	for _, class := range [...]int{first, light, kept} {
		if t := s.victim(class); t != nil {
			t.Lock()
			t.evict(class, now)
			t.Unlock()
			return true
		}
	}
	return false
}

// mayFitAlready says to spare protected keys until the next collection has
// shown how many definitions went with the light keys.
func (s *Store) mayFitAlready() bool {
	return s.byClass[kept].Load()+s.byClass[heavy].Load() <= s.budget/2 && s.used.Load()-s.young.Load() <= s.budget
}

// victim returns the longer of two random lists of a class. That keeps the
// lists level, so that their oldest keys are about equally old.
func (s *Store) victim(class int) *Table {
	a, b := s.nonEmpty(class), s.nonEmpty(class)
	if a == nil || b != nil && b.lengths[class].Load() > a.lengths[class].Load() {
		return b
	}
	return a
}

func (s *Store) nonEmpty(class int) *Table {
	// A list right after a run of empty ones would be chosen too often by a
	// scan, so draw afresh first.
	for range 16 {
		if t := s.tables[rand.IntN(len(s.tables))]; t.lengths[class].Load() > 0 {
			return t
		}
	}
	start := rand.IntN(len(s.tables))
	for i := range s.tables {
		if t := s.tables[(start+i)%len(s.tables)]; t.lengths[class].Load() > 0 {
			return t
		}
	}
	return nil
}
