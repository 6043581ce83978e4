package keeper

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/snapshot"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// saveInterval leaves a snapshot as long again to be written, within the 10 s
// that a power cut may lose.
const saveInterval = 5 * time.Second

// smallStore is the size up to which a snapshot takes a few milliseconds.
const smallStore = 4 << 20

// saver is the state of the one goroutine that writes snapshots.
type saver struct {
	file    *snapshot.File // nil without a data directory
	due     signal         // a new member: a restart should know to look for it
	stamps  []custody.Stamp
	members []cluster.Member
	problem atomic.Pointer[error] // of the last write, or else of the read
	damage  error
}

// restore reads the snapshot. Its copies are only Stored: custody decides
// whether they are the best that there is.
func (k *Keeper) restore() (err error) {
	if k.cfg.DataDir == "" {
		return nil
	}
	s := &k.saver
	if s.file, err = snapshot.Open(k.cfg.DataDir, k.self.Name, len(k.partitions)); err != nil {
		return err
	}
	k.planner.remembered, s.damage = s.file.Read(k.load)
	if errors.Is(s.damage, snapshot.ErrStuck) {
		return s.damage
	}
	if s.problem.Store(&s.damage); s.damage != nil {
		k.planner.damaged = true
		k.log.Error("starting without part of the saved usage", "error", s.damage)
	}
	return nil
}

func (k *Keeper) load(f *peer.Frame, written int64) error {
	definitions, err := k.definitions.All(f.Definitions)
	if err != nil {
		return err
	}
	now := k.clock.now()
	then := algo.Time{Mono: now.Mono - max(0, now.Wall-max(0, written)), Wall: written}
	for _, t := range f.Transfers {
		p := &k.partitions[t.Partition]
		if _, err := p.table.Load(store.Records{Data: t.Records, Definitions: definitions, Written: then}, now); err != nil {
			p.drop()
			return err
		}
		p.custody = custody.Partition{Role: custody.Stored, Stamp: t.Stamp, Sources: t.Sources, Lost: t.Lost}
		p.lostUntil = then.Mono + int64(min(t.LostFor, k.cfg.Recovery))
		k.store.Trim(now)
	}
	return nil
}

func (k *Keeper) runSaver() {
	if k.saver.file == nil {
		return
	}
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-k.saver.due:
			if k.store.Used() > smallStore {
				continue // a large one would slow the hand-over that is beginning
			}
		case <-k.life.Done():
			return
		}
		k.cfg.Host.WaitAwake()
		select {
		case <-k.ready:
			_ = k.save() // logged, and shown in the status
		case <-k.life.Done():
		}
	}
}

// save writes a snapshot, unless the last one is still true.
func (k *Keeper) save() error {
	s := &k.saver
	members, stamps := k.knownMembers(), k.stamps()
	if slices.Equal(members, s.members) && slices.Equal(stamps, s.stamps) {
		return nil
	}
	err := s.file.Write(members, k.frames)
	failing := *s.problem.Load() != nil && !errors.Is(*s.problem.Load(), s.damage)
	if err != nil {
		if s.problem.Store(&err); !failing {
			k.log.Error("cannot write the snapshot; limiting goes on, but a restart of the whole cluster would lose usage", "error", err)
		}
		return err
	}
	if s.problem.Store(&s.damage); failing {
		k.log.Info("snapshots are being written again")
	}
	s.members, s.stamps = members, stamps
	return nil
}

// knownMembers includes those lately gone: when a whole cluster stops, they
// have only gone first.
func (k *Keeper) knownMembers() []cluster.Member {
	w, byName := k.world.Load(), make(map[string]cluster.Member)
	if k.ticks.Load() < forgetTicks {
		for _, m := range k.planner.remembered {
			byName[m.Name] = m
		}
	}
	for _, id := range slices.Sorted(maps.Keys(w.members)) {
		byName[w.members[id].Member().Name] = w.members[id].Member()
	}
	delete(byName, k.self.Name)
	var members []cluster.Member
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		members = append(members, byName[name])
	}
	return members
}

func (k *Keeper) stamps() []custody.Stamp {
	stamps := make([]custody.Stamp, len(k.partitions))
	for i := range k.partitions {
		p := &k.partitions[i]
		p.table.Lock()
		stamps[i] = p.custody.Copied()
		p.table.Unlock()
	}
	return stamps
}

// frames encodes one partition at a time, and holds no lock while it is written.
func (k *Keeper) frames(yield func(*peer.Frame, int64) bool) {
	var (
		encoder store.Encoder
		records []byte
	)
	for i := range k.partitions {
		p := &k.partitions[i]
		encoder.Reset()
		p.table.Lock()
		now, role := k.clock.now(), p.custody.Role
		records = p.table.Append(records[:0], &encoder, now)
		t := peer.Transfer{Partition: i, LostFor: p.lostFor(now), Records: records}
		t.Header = custody.Header{Kind: custody.Fill, Stamp: p.custody.Copied(), Sources: p.custody.Sources}
		p.table.Unlock()
		if role != custody.Empty && !yield(&peer.Frame{Definitions: encoder.Definitions(), Transfers: []peer.Transfer{t}}, now.Wall) {
			return
		}
	}
}
