package disk

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
)

// Block is one write to a slot.
type Block struct {
	Slot int // from 0 to 2*Partitions-1
	// Whole replaces the slot, and with no Data empties it. Otherwise Data
	// follows on from the slot's earlier blocks.
	Whole bool
	Data  []byte
}

// segment is one file of the log. Only the last one grows.
type segment struct {
	Number uint64 `json:"number"` // from 1
	Salt   uint32 `json:"salt"`   // random, so that the ids of blocks cannot be guessed
	// Length is how much of the file is durable. For the last segment, the
	// manifest on disk may be behind.
	Length int64 `json:"length"`
}

const segmentPattern = "%010d-%08x.log"

func (s segment) name() string { return fmt.Sprintf(segmentPattern, s.Number, s.Salt) }

// slot is what the log has of one slot.
type slot struct {
	first uint64 // the segment with the first block that is still needed, or 0 if it is empty
	last  uint32 // the id of its last block
}

// add records that the slot has a further block, in the given segment.
func (s *slot) add(h header, segment uint64) {
	if s.last = h.id; h.length == 0 {
		s.first = 0
	} else if h.flags&flagFirst != 0 {
		s.first = segment
	}
}

// log appends blocks to segments, and deletes the segments that no slot needs.
type log struct {
	fs  FS
	dir string
	manifest
	slots []slot
	// aside has the new names of files that must be renamed, not deleted.
	aside map[string]string

	file     File         // the last segment, or nil if the next block begins a new one
	next     segment      // the one being begun: each attempt uses the same file, which a manifest may list
	buffer   []byte       // appended, and not yet written
	unsynced int64        // bytes appended since the last commit
	undo     map[int]slot // the slots that those changed, as they were

	compaction
	reserve
}

const (
	minSegment = 256 << 10
	maxSegment = 64 << 20 // Read has one in memory at a time
	bufferSize = 256 << 10
)

func (l *log) path(name string) string { return filepath.Join(l.dir, name) }

func (l *log) last() *segment { return &l.Segments[len(l.Segments)-1] }

func (l *log) size() (bytes int64) {
	for _, s := range l.Segments {
		bytes += s.Length
	}
	return bytes
}

// segmentSize keeps segments to a small part of the log, since room is given
// back a segment at a time.
func (l *log) segmentSize() int64 { return min(max(l.size()/16, minSegment), maxSegment) }

func (l *log) segmentFull() bool {
	return l.file != nil && l.last().Length+l.unsynced >= l.segmentSize()
}

func (l *log) listSegments() (found []segment, err error) {
	names, err := l.fs.List(l.dir)
	for _, name := range names {
		var s segment
		if _, err := fmt.Sscanf(name, segmentPattern, &s.Number, &s.Salt); err == nil && s.Number > 0 && s.name() == name {
			found = append(found, s)
		}
	}
	return found, err
}

func (l *log) saveManifest() error {
	data, err := json.Marshal(l.manifest)
	if err != nil {
		return err
	}
	return writeDocument(l.fs, l.path(manifestName), data)
}

// change saves another manifest, or keeps the old one.
func (l *log) change(edit func(*manifest)) error {
	old := l.manifest
	edit(&l.manifest)
	err := l.saveManifest()
	if err != nil {
		l.manifest = old
	}
	return err
}

// append adds a block, which is durable after the next commit. It returns the
// bytes that the block takes.
func (l *log) append(b Block) (int64, error) {
	s := &l.slots[b.Slot]
	if len(b.Data) == 0 && (!b.Whole || s.first == 0) {
		return 0, nil
	}
	if int64(len(b.Data)) > math.MaxUint32 {
		return 0, fmt.Errorf("a block of %d bytes is too large", len(b.Data))
	}
	if l.file == nil || l.segmentFull() {
		if err := l.beginSegment(); err != nil {
			return 0, err
		}
	}
	h := header{slot: b.Slot, length: uint32(len(b.Data))}
	if b.Whole {
		h.flags |= flagWhole
	}
	if b.Whole || s.first == 0 {
		h.flags |= flagFirst
	} else {
		h.follows = s.last
	}
	if l.unsynced == 0 {
		h.flags |= flagAfterSync
		l.undo = make(map[int]slot)
	}
	if _, saved := l.undo[b.Slot]; !saved {
		l.undo[b.Slot] = *s
	}
	l.buffer, h.id = appendBlock(l.buffer, place{l.last().Salt, l.last().Length + l.unsynced}, h, b.Data)
	s.add(h, l.last().Number)
	size := headerSize + int64(len(b.Data))
	if l.unsynced += size; len(l.buffer) >= bufferSize {
		return size, l.write()
	}
	return size, nil
}

func (l *log) write() error {
	_, err := l.file.WriteAt(l.buffer, l.last().Length+l.unsynced-int64(len(l.buffer)))
	l.buffer = l.buffer[:0]
	return err
}

// commit makes all that was appended durable.
func (l *log) commit() error {
	if l.unsynced == 0 {
		return nil
	}
	if err := l.write(); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	// Writes to a file that someone has deleted succeed, and keep nothing.
	if _, err := l.fs.Size(l.path(l.last().name())); err != nil {
		return err
	}
	l.last().Length += l.unsynced
	l.unsynced, l.undo = 0, nil
	return nil
}

// rollBack forgets what was appended since the last commit, and gives its room
// back. The segment is not written again: after a failed sync, nobody knows what
// is in its tail. The manifest that lists the next one says where this one ends.
func (l *log) rollBack() {
	for i, s := range l.undo {
		l.slots[i] = s
	}
	if l.file != nil {
		_ = truncate(l.file, l.last().Length)
	}
	l.buffer, l.unsynced, l.undo = l.buffer[:0], 0, nil
	l.closeSegment()
}

func (l *log) closeSegment() {
	if l.file != nil {
		_ = l.file.Close() // all that counts has been synced
		l.file = nil
	}
}

// beginSegment commits, and continues in a new file.
func (l *log) beginSegment() error {
	if err := l.commit(); err != nil {
		return err
	}
	l.closeSegment()
	if l.next == (segment{}) {
		l.next = segment{Number: 1, Salt: rand.Uint32(), Length: startSize}
		if len(l.Segments) > 0 {
			l.next.Number = l.last().Number + 1
		}
	}
	file, err := l.fs.Edit(l.path(l.next.name()))
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(appendStart(nil, logMagic), 0); err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = l.fs.SyncDir(l.dir)
	}
	if err == nil {
		err = l.change(func(m *manifest) { m.Segments = append(m.Segments, l.next) })
	}
	if err != nil {
		_ = file.Close()
		return err
	}
	l.file, l.next, l.refused = file, segment{}, false
	return nil
}

// trim deletes the segments before the first that a slot needs. Nothing may be
// uncommitted.
func (l *log) trim() error {
	needed := uint64(math.MaxUint64)
	for _, s := range l.slots {
		if s.first != 0 {
			needed = min(needed, s.first)
		}
	}
	n := slices.IndexFunc(l.Segments, func(s segment) bool { return s.Number >= needed })
	if n < 0 {
		n = len(l.Segments)
		l.closeSegment()
	}
	if n == 0 {
		return nil
	}
	dead := l.Segments[:n]
	// Damaged ones go first, since a start deletes what the manifest does not list.
	for _, s := range dead {
		if err := l.moveAside(s.name()); err != nil {
			return err
		}
	}
	err := l.change(func(m *manifest) {
		m.Segments = m.Segments[n:]
		m.Usage = m.Usage && len(m.Segments) > 0
	})
	if err != nil {
		return err
	}
	for _, s := range dead {
		_ = l.fs.Remove(l.path(s.name())) // or else the next start does
	}
	return nil
}

// setAside chooses the name that moveAside will give a file.
func (l *log) setAside(name, why string) string {
	if l.aside == nil {
		l.aside = make(map[string]string)
	}
	l.aside[name] = asideName(name, why)
	return l.aside[name]
}

// moveAside renames a file durably, if it is to be set aside.
func (l *log) moveAside(name string) error {
	to, ok := l.aside[name]
	if !ok {
		return nil
	}
	if err := ignoreMissing(l.fs.Rename(l.path(name), l.path(to))); err != nil {
		return err
	}
	if err := l.fs.SyncDir(l.dir); err != nil {
		return err
	}
	delete(l.aside, name)
	return nil
}

// close records the last segment's length, so that after a graceful stop no
// damage can pass for a torn tail.
func (l *log) close() {
	if l.file == nil {
		return
	}
	l.closeSegment()
	_ = l.saveManifest() // on a full disk, the next start reads the log as after a crash
}
