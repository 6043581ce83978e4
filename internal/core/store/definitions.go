package store

import (
	"runtime"
	"sync"
	"weak"

	"github.com/weir/weir/algo"
)

// Definitions shares one copy of each set of limits that comes inline or from
// another node, among all the keys that use it. It keeps none of them alive.
type Definitions struct {
	byEncoding sync.Map // of weak.Pointer[algo.Limits]
}

// Definitions returns an empty cache. Limits count against the budget while keys use them.
func (s *Store) Definitions() *Definitions { return new(Definitions) }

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
	encoded, pointer := limits.Encoded(), weak.Make(limits)
	d.byEncoding.Store(encoded, pointer)
	runtime.AddCleanup(limits, func(d *Definitions) { d.byEncoding.CompareAndDelete(encoded, pointer) }, d)
	return limits, nil
}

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
