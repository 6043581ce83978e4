package keeper

import (
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/peer"
)

// maxSpareChanges bounds a spare's list of changed keys. Past it, all are sent.
const maxSpareChanges = 1024

// spare is usage that the holder does not know of: what this node counted while
// the holder was out of reach, and a diverged copy that had to make room. It is
// merged into the holder once there is one. The table's lock guards it, and is
// taken after the partition's.
//
// What the node counted is kept for a while after that, so that a flapping
// holder does not mean a fresh limit each time. The table then tracks changes,
// since sending a key again would undo a reset made meanwhile.
type spare struct {
	table   store.Table
	unsent  bool
	sending bool // it may yet be refused, so nothing may clear it
	tracked bool
	usedAt  int64 // monotonic
	// copied describes the diverged copies in the table, if there are any.
	copied custody.Header
}

// Local applies an operation to usage that this node counts by itself, for when
// the holder is out of reach.
func (k *Keeper) Local(op *peer.Op, answer *peer.Answer) {
	s := &k.partitionOf(op.Policy, op.Key).spare
	*answer = peer.Answer{Degraded: true}
	s.table.Lock()
	now := k.clock.now()
	changed, _ := apply(&s.table, op, now, answer)
	s.unsent, s.usedAt = s.unsent || changed, now.Mono
	if s.table.Pending() > maxSpareChanges {
		s.track(false)
	}
	s.table.Unlock()
	k.store.Trim(now)
}

func (s *spare) track(on bool) {
	s.tracked = on
	s.table.Track(on)
}

// take encodes what the holder has not had.
func (s *spare) take(buf []byte, enc *store.Encoder, now algo.Time) []byte {
	s.unsent = false
	if s.tracked {
		return s.table.TakeWholeChanges(buf, enc, now)
	}
	s.track(true)
	return s.table.Append(buf, enc, now)
}

// Now returns the wall time, as answers give it.
func (k *Keeper) Now() int64 { return k.clock.now().Wall }

// setAside keeps the partition's copy in its spare.
func (k *Keeper) setAside(p *partition, now algo.Time) {
	s := &p.spare
	s.table.Lock()
	defer s.table.Unlock()
	k.merge(&s.table, p.table.Append, now)
	s.unsent, s.usedAt, s.copied = true, now.Mono, p.custody.Return(true).Including(s.copied)
}

// absorbSpare merges the spare into a partition that this node holds.
func (k *Keeper) absorbSpare(p *partition, now algo.Time) {
	s := &p.spare
	s.table.Lock()
	defer s.table.Unlock()
	if s.unsent && !s.sending {
		k.merge(&p.table, s.take, now)
		p.custody.Merged(s.copied)
		p.schedule()
		s.delivered(s.copied)
	}
}

func (k *Keeper) merge(into *store.Table, encode func([]byte, *store.Encoder, algo.Time) []byte, now algo.Time) {
	var enc store.Encoder
	data := encode(nil, &enc, now)
	definitions, err := k.definitions.All(enc.Definitions())
	if err == nil {
		err = into.Merge(store.Records{Data: data, Definitions: definitions, Written: now}, now)
	}
	if err != nil {
		k.log.Error("cannot merge two copies of a partition", "error", err)
	}
}

// delivered records that the holder has merged the spare.
func (s *spare) delivered(h custody.Header) {
	if h.Stamp != (custody.Stamp{}) && h.Stamp == s.copied.Stamp && !s.unsent {
		s.clear()
	}
}

func (s *spare) clear() {
	s.copied, s.tracked = custody.Header{}, false
	s.table.Clear()
}

// sweep also drops a spare that has been delivered and then left alone.
func (s *spare) sweep(now algo.Time, keep time.Duration) {
	s.table.Lock()
	defer s.table.Unlock()
	if s.tracked && !s.unsent && !s.sending && now.Mono-s.usedAt > int64(keep) {
		s.clear()
	}
	s.table.Sweep(now)
}

// owed reports whether the holder may lack some of it.
func (s *spare) owed() bool {
	s.table.Lock()
	defer s.table.Unlock()
	return s.unsent || s.sending
}
