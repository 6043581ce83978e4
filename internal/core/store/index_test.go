package store

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// Few distinct hashes make long runs that wrap around, and whole collisions.
func TestIndexAgreesWithAMap(t *testing.T) {
	for _, hashes := range []uint32{3, 50, 1 << 31} {
		var x index
		r, want := rand.New(rand.NewPCG(1, uint64(hashes))), make(map[int]*entry)
		for step := range 20_000 {
			n := r.IntN(300)
			key := &Key{name: name{"p", strconv.Itoa(n)}, hash: uint32(n) * 2654435761 % hashes}
			if got := x.find(key); got != want[n] {
				t.Fatalf("%d hashes, step %d: found %p for %d, want %p", hashes, step, got, n, want[n])
			}
			if growing := step/2500%2 == 0; want[n] == nil && (growing || r.IntN(20) == 0) {
				want[n] = newEntry(key)
				x.add(want[n])
			} else if want[n] != nil && (!growing || r.IntN(4) == 0) {
				x.remove(want[n])
				delete(want, n)
				x.shrink()
			}
		}
		visited := 0
		if x.each(func(*entry) { visited++ }); visited != len(want) {
			t.Errorf("%d hashes: visited %d of %d", hashes, visited, len(want))
		}
	}
}
