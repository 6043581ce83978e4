package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A roster lists the other members. It is called under memberlist's lock, so
// nothing here blocks or calls memberlist.
type roster struct {
	changed func()

	mu      sync.Mutex
	entries map[uint64]entry // by boot id
	lostAt  time.Time        // when a member was last removed or doubted
	loss    chan struct{}    // closed and replaced at that moment
}

type entry struct {
	Member
	listed  time.Time // when it was last added
	doubted bool      // reported lost by the layer above; its address has not answered since
}

func newRoster(changed func()) *roster {
	return &roster{changed: changed, entries: make(map[uint64]entry), loss: make(chan struct{})}
}

func (r *roster) members() []Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	var members []Member
	for _, e := range r.entries {
		members = append(members, e.Member)
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return members
}

func (r *roster) add(m Member) {
	r.mu.Lock()
	old := r.entries[m.ID]
	r.entries[m.ID] = entry{Member: m, listed: time.Now(), doubted: old.doubted}
	r.mu.Unlock()
	if m != old.Member {
		r.changed()
	}
}

func (r *roster) remove(id uint64) { r.removeFunc(func(e entry) bool { return e.ID == id }) }

func (r *roster) removeFunc(gone func(entry) bool) {
	r.mu.Lock()
	before := len(r.entries)
	maps.DeleteFunc(r.entries, func(_ uint64, e entry) bool { return gone(e) })
	removed := len(r.entries) < before
	if removed {
		r.signalLoss()
	}
	r.mu.Unlock()
	if removed {
		r.changed()
	}
}

// doubt makes a member's address count as absent, until answered is called for it.
func (r *roster) doubt(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e, ok := r.entries[id]; ok && !e.doubted {
		e.doubted = true
		r.entries[id] = e
		r.signalLoss()
	}
}

// answered records that a node at addr has exchanged members with this one.
func (r *roster) answered(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, e := range r.entries {
		if e.Gossip == addr {
			e.doubted = false
			r.entries[id] = e
		}
	}
}

// absent returns those of addrs at which there is no member, or only a doubted one.
func (r *roster) absent(addrs []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	present := make(map[string]bool, len(r.entries))
	for _, e := range r.entries {
		present[e.Gossip] = present[e.Gossip] || !e.doubted
	}
	return slices.DeleteFunc(slices.Clone(addrs), func(addr string) bool { return present[addr] })
}

// losses returns when a member was last lost, if ever, and a channel that the next loss closes.
func (r *roster) losses() (last time.Time, next <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lostAt, r.loss
}

// signalLoss needs r.mu.
func (r *roster) signalLoss() {
	close(r.loss)
	r.lostAt, r.loss = time.Now(), make(chan struct{})
}

// digest is equal on nodes that list the same members, themselves included.
func (r *roster) digest(self uint64) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	sum := xxhash.Sum64String(bootLabel(self))
	for id := range r.entries {
		sum += xxhash.Sum64String(bootLabel(id))
	}
	return sum
}
