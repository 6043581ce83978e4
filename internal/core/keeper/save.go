package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

const (
	// saveInterval leaves a write and a sync three times as long again, within the
	// 2 s that a power cut may lose.
	saveInterval = 500 * time.Millisecond
	// savePause spaces the saves that custody asks for, as in a hand-over.
	savePause = 20 * time.Millisecond
	// maxClockStep is how far the wall clock may stray from the dates on the disk.
	maxClockStep = time.Second
	// unclaimedInterval is how often the data folder's neighbours are looked at.
	unclaimedInterval = 5 * time.Second
)

// saver is the state of the one goroutine that writes to the disk.
type saver struct {
	folder *disk.Folder // nil without a data directory
	due    signal
	damage error // what could not be read at the start

	failure   atomic.Pointer[error] // of the last write, if it failed
	unclaimed atomic.Pointer[[]string]

	// Blocks are dated by the wall clock, which had this offset. Once it has stepped
	// they are all written again, or the step would pass for time at the next start.
	offset  int64
	stepped bool

	note           []byte
	taken          []int // the slots in the write that is under way
	encoder        store.Encoder
	records, block []byte
}

// The disk numbers the main replicas first, and then the fallbacks.
func (k *Keeper) slot(n int) (*partition, custody.Slot) {
	return &k.partitions[n%len(k.partitions)], custody.Slot(n / len(k.partitions))
}

func (k *Keeper) runSaver() {
	s := &k.saver
	if s.folder == nil {
		return
	}
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for looked := time.Now(); k.await(time.After(savePause)); {
		select {
		case <-ticker.C:
		case <-s.due:
		case <-k.life.Done():
			return
		}
		k.cfg.Host.WaitAwake()
		_ = k.save() // logged, and shown in the status
		if time.Since(looked) >= unclaimedInterval {
			looked = time.Now()
			s.unclaimed.Store(new(s.folder.Unclaimed()))
		}
	}
}

// save makes all changes durable.
func (k *Keeper) save() error {
	s := &k.saver
	// The members first: a replica that is dropped lives on only with them.
	err := k.saveMembers()
	s.taken = s.taken[:0]
	offset := k.clock.offset.Load()
	s.stepped = time.Duration(offset-s.offset).Abs() > maxClockStep
	flushErr := s.folder.Flush(k.take, k.keyCount())
	if flushErr == nil && s.stepped {
		s.offset = offset
	}
	for i := 0; flushErr == nil && i < len(s.taken); i++ {
		p, slot := k.slot(s.taken[i])
		p.table.Lock()
		p.custody.Saved(slot)
		p.table.Unlock()
	}
	if cap(s.block) > maxIdleBytes {
		s.records, s.block = nil, nil
	}
	if err = errors.Join(err, flushErr); err == nil {
		if s.failure.Swap(nil) != nil {
			k.log.Info("the disk is being written again")
		}
	} else if s.failure.Swap(&err) == nil {
		k.log.Error("cannot write to the data folder; limiting goes on, but a restart of the whole cluster would lose usage", "error", err)
	}
	return err
}

func (k *Keeper) saveMembers() error {
	s := &k.saver
	note, err := json.Marshal(k.roster.Past())
	if err != nil || k.gossip == nil || bytes.Equal(note, s.note) {
		return err
	}
	if err = s.folder.SetNote(note); err == nil {
		s.note = note
	}
	return err
}

// take encodes what the disk lacks of a slot. No lock is held while it is written.
func (k *Keeper) take(n int, whole bool) (disk.Block, bool) {
	s := &k.saver
	p, slot := k.slot(n)
	p.table.Lock()
	defer p.table.Unlock()
	h, what := p.custody.Save(slot, whole || s.stepped)
	if what == 0 {
		return disk.Block{}, false
	}
	s.taken = append(s.taken, n)
	if what == custody.SaveEmpty {
		return disk.Block{Slot: n, Whole: true}, true
	}
	now, whole := k.clock.now(), what == custody.SaveWhole
	s.encoder.Reset()
	p.with(slot, func(t *store.Table) { s.records = t.Take(store.Disk, whole, s.records[:0], &s.encoder, now) })
	b := peer.Block{Written: now.Wall, Definitions: s.encoder.Definitions(), Transfer: peer.Transfer{Partition: p.index, Header: h, Records: s.records}}
	s.block = b.Append(s.block[:0])
	return disk.Block{Slot: n, Whole: whole, Data: s.block}, true
}

func (s *saver) close() {
	if s.folder != nil {
		_ = s.folder.Close() // all that matters has been synced
	}
}
