package keeper

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/core/membership"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
	"github.com/weir/weir/peer"
)

// restore opens the data folder, and reads its replicas and the members that the
// node knew. Custody decides whether those replicas are the best that there is.
func (k *Keeper) restore() (past membership.Past, err error) {
	s := &k.saver
	s.offset = k.clock.offset.Load()
	if k.cfg.DataDir == "" {
		return past, nil
	}
	s.folder, err = disk.Open(disk.Config{FS: k.cfg.FS, Dir: k.cfg.DataDir, Name: k.self.Name, Cluster: k.cfg.Cluster, Partitions: len(k.partitions)})
	if err != nil {
		return past, err
	}
	if k.self.Node = s.folder.NodeID(); s.folder.TookOver() != "" {
		k.log.Info("took over the data folder of a node that is not running", "folder", s.folder.TookOver())
	}
	if s.note = s.folder.Note(); len(s.note) > 0 {
		if err := json.Unmarshal(s.note, &past); err != nil {
			return past, fmt.Errorf("the list of members in the data folder cannot be read: %w", err)
		}
	}
	k.store.Defer(true) // some of it may be backups
	v1Members, damage, err := s.folder.Read(k.load, k.loadVersion1)
	if err != nil {
		return past, err
	}
	for i, m := range v1Members {
		past.Members = append(past.Members, membership.Known{Member: cluster.Member{ID: uint64(1 + i), Name: m.Name, Gossip: m.Gossip, Peer: m.Peer}, Size: 1 + len(v1Members)})
	}
	if s.damage = damage; damage != nil {
		k.log.Error("starting without part of the saved usage", "error", damage)
	}
	for i := range k.partitions {
		k.partitions[i].table.Track(store.Disk, true, version.Stamp{})
		k.partitions[i].fallback.Track(store.Disk, true, version.Stamp{})
	}
	return past, nil
}

func (k *Keeper) load(stored disk.Block) error {
	p, slot := k.slot(stored.Slot)
	b, what := new(peer.Block), custody.SaveEmpty
	if len(stored.Data) > 0 {
		var err error
		if b, err = peer.DecodeBlock(stored.Data, len(k.partitions)); err != nil {
			return err
		}
		if what = custody.SaveChanges; stored.Whole {
			what = custody.SaveWhole
		}
	}
	b.Slot = slot
	return k.loadBlock(p, b, what, version.Stamp{})
}

// loadVersion1 reads a partition of the first release's snapshot, whose records
// have no stamps of their own.
func (k *Keeper) loadVersion1(v disk.Version1) error {
	h := custody.Header{Epoch: custody.Epoch{Count: v.Count, Holder: custody.ID(v.Holder)}, Version: v.Version}
	h.Loss = custody.Loss{Incomplete: v.LostFor > 0, Recovery: int64(v.LostFor / peer.Beat)}
	b := &peer.Block{Written: v.Written, Definitions: v.Definitions, Transfer: peer.Transfer{Header: h, Records: v.Records}}
	return k.loadBlock(&k.partitions[v.Partition], b, custody.SaveWhole, v.Version.Head)
}

func (k *Keeper) loadBlock(p *partition, b *peer.Block, what custody.Saving, stamp version.Stamp) error {
	records, err := k.records(b.Definitions, b.Records, b.Written)
	if err != nil {
		return err
	}
	now := k.clock.now()
	defer k.store.Trim(now)
	p.table.Lock()
	defer p.table.Unlock()
	p.with(b.Slot, func(t *store.Table) {
		if what != custody.SaveChanges {
			t.Clear()
		}
		records.Stamp = stamp
		err = t.Load(records, now)
	})
	// A gap is a long log that a smaller budget has just had evicted.
	if err != nil && !errors.Is(err, algo.ErrGap) {
		return err
	}
	p.custody.Restore(b.Header, what)
	return nil
}
