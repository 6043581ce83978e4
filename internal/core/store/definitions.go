package store

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/weir/weir/algo"
)

// definitionBytes is the heap that it takes to keep track of a set of limits.
const definitionBytes = 288

// Definitions shares one copy of each set of limits that comes inline or from
// another node, among all the keys that use it. It keeps none of them alive.
type Definitions struct {
	byEncoding  sync.Map // of weak.Pointer[algo.Limits]
	used, young *atomic.Int64
}

// Definitions returns an empty cache that counts against the store's budget.
func (s *Store) Definitions() *Definitions { return &Definitions{used: s.used, young: s.young} }

// Get returns the limits that have the given encoding.
func (d *Definitions) Get(encoded string) (*algo.Limits, error) {
	if known, ok := d.byEncoding.Load(encoded); ok {
		if limits := known.(weak.Pointer[algo.Limits]).Value(); limits != nil {
			return limits, nil
		}
	}
	limits, err := algo.DecodeLimits(encoded)
	if err != nil {
		return nil, err
	}
	d.add(limits)
	return limits, nil
}

// add keeps track of limits. A caller may give every key its own, and only the
// collector knows whether any key has them. So they count from when they outlive
// a collection, lest garbage evict live keys, until they are freed.
func (d *Definitions) add(limits *algo.Limits) {
	encoded, pointer, bytes := limits.Encoded(), weak.Make(limits), int64(definitionBytes+limits.Bytes())
	d.byEncoding.Store(encoded, pointer)
	runtime.AddCleanup(limits, func(d *Definitions) { d.byEncoding.CompareAndDelete(encoded, pointer) }, d)
	release := func(d *Definitions) { d.used.Add(-bytes) }
	afterCollection(func() {
		if pointer.Value() == nil {
			return
		}
		d.young.Add(bytes)
		d.used.Add(bytes)
		afterCollection(func() {
			// In one cleanup, so that freed limits never pass for old ones.
			if survivor := pointer.Value(); survivor != nil {
				runtime.AddCleanup(survivor, release, d)
			} else {
				release(d)
			}
			d.young.Add(-bytes)
		})
	})
}

func afterCollection(f func()) { runtime.AddCleanup(new(*byte), func(f func()) { f() }, f) }

// All returns the limits for each of a frame's definitions.
func (d *Definitions) All(encoded []string) ([]*algo.Limits, error) {
	all := make([]*algo.Limits, len(encoded))
	for i, text := range encoded {
		var err error
		if all[i], err = d.Get(text); err != nil {
			return nil, err
		}
	}
	return all, nil
}
