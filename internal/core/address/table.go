package address

import (
	"iter"
	"net/netip"

	"github.com/gaissmai/bart"
)

// Table maps ranges, as Parse returns them, to values. The time of a lookup does
// not grow with its size. The zero value is ready for use and must not be
// copied. Any number of goroutines may read it while none writes.
type Table[V any] struct{ ranges bart.Table[V] }

// Insert sets the value of a range.
func (t *Table[V]) Insert(prefix netip.Prefix, value V) { t.ranges.Insert(prefix, value) }

// Delete removes exactly that range.
func (t *Table[V]) Delete(prefix netip.Prefix) { t.ranges.Delete(prefix) }

// Get returns the value of exactly that range.
func (t *Table[V]) Get(prefix netip.Prefix) (V, bool) { return t.ranges.Get(prefix) }

// Len returns the number of ranges.
func (t *Table[V]) Len() int { return t.ranges.Size() }

// All yields every range, in an order that depends only on the ranges.
func (t *Table[V]) All() iter.Seq2[netip.Prefix, V] { return t.ranges.AllSorted() }

// Contains reports whether some range holds a Plain address.
func (t *Table[V]) Contains(addr netip.Addr) bool { return t.ranges.Contains(addr) }

// Lookup returns the narrowest range that covers a key, and its value.
//
// An IPv6 client's key is its whole network, such as a /64, so an entry for an
// address inside that network stands for the client and covers the key too. An
// entry for the network itself comes before it.
func (t *Table[V]) Lookup(key netip.Prefix) (netip.Prefix, V, bool) {
	if key.Addr().Is6() && !key.IsSingleIP() {
		if value, ok := t.Get(key); ok { // which Subnets would find too, with allocations
			return key, value, true
		}
		for prefix, value := range t.ranges.Subnets(key) {
			return prefix, value, true
		}
	}
	return t.ranges.LookupPrefixLPM(key)
}
