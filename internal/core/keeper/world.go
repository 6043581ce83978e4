package keeper

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/ring"
)

// world is the cluster as the planner last saw it. It is immutable once published.
type world struct {
	custody.View
	members map[custody.ID]*member
	// untried says that some member has neither answered nor failed to.
	untried bool
	// joining says that one is still looking for the rest, which holds up claims.
	joining bool

	holders    []custody.ID
	orphanedAt []int64
	held       int
	backups    int
	lost       int
	settled    bool
}

// look gathers what the links know.
func (k *Keeper) look(members map[custody.ID]*member) *world {
	w := &world{members: members, holders: make([]custody.ID, len(k.partitions)), orphanedAt: make([]int64, len(k.partitions))}
	w.Self, w.Reports = k.id(), make(map[custody.ID]*custody.Report, len(members))
	for id, m := range members {
		switch state := m.State(); {
		case state.Report != nil:
			w.Reports[id] = state.Report
			w.joining = w.joining || state.Report.Phase == custody.Joining
		case !state.Tried:
			if w.untried = true; state.Missed < peer.SilentTicks {
				w.Awaited = append(w.Awaited, id)
			}
		}
	}
	return w
}

// placement is the ring's table, in boot ids.
type placement struct {
	ring          *ring.Ring
	fingerprint   uint64
	owners, heirs []custody.ID
}

// place puts the members that are heard and serving on the ring. A member's
// place comes from its name, so that a restart moves no one else's partitions.
func (k *Keeper) place(w *world) {
	byName := make(map[string]custody.ID)
	if w.Phase == custody.Serving {
		byName[k.self.Name] = w.Self
	}
	for id, report := range w.Reports {
		name := w.members[id].Member().Name
		if report.Phase == custody.Serving && (byName[name] == 0 || id < byName[name]) {
			byName[name] = id
		}
	}
	pl := &k.planner.placement
	if w.Ring = fingerprint(byName); w.Ring != pl.fingerprint || pl.owners == nil {
		pl.build(byName, k.self.Name, len(k.partitions))
	}
	w.Owners, w.Heirs = pl.owners, pl.heirs

	w.Agreed = !w.untried && !w.joining
	for _, report := range w.Reports {
		w.Agreed = w.Agreed && report.Ring == w.Ring
	}
}

func fingerprint(byName map[string]custody.ID) (sum uint64) {
	for name, id := range byName {
		sum += xxhash.Sum64String(name) * (uint64(id)<<1 | 1)
	}
	return sum
}

func (pl *placement) build(byName map[string]custody.ID, self string, partitions int) {
	var names []string
	for name := range byName {
		names = append(names, name)
	}
	table := pl.ring.Table(names, self)
	pl.fingerprint = fingerprint(byName)
	pl.owners, pl.heirs = make([]custody.ID, partitions), make([]custody.ID, partitions)
	for i := range partitions {
		pl.owners[i], pl.heirs[i] = byName[table.Owner(i)], byName[table.Backup(i)]
	}
}

// route returns the member to send an operation to: its holder, or one that can
// relay it there.
func (w *world) route(holder custody.ID, mayRelay bool) (to *member, relay bool) {
	switch {
	case w.Hears(holder):
		return w.members[holder], false
	case holder == w.Self || !mayRelay || slices.Contains(w.Awaited, holder):
		return nil, false
	}
	return w.members[w.Relay(holder)], true
}

// stranded reports whether a partition has been without a holder or a live copy
// for so long that it is no use waiting.
func (w *world) stranded(index int, tick int64) bool {
	return w.orphanedAt[index] != 0 && tick >= w.orphanedAt[index]+strandedTicks
}

// heard returns the members that answer heartbeats, by name.
func (w *world) heard() []*member {
	var heard []*member
	for id := range w.Reports {
		heard = append(heard, w.members[id])
	}
	slices.SortFunc(heard, func(a, b *member) int { return strings.Compare(a.Member().Name, b.Member().Name) })
	return heard
}
