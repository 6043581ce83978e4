package disk

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Read passes the log's blocks to load, in order and one at a time, without
// those that a later whole block replaces. A block's Data is valid only during
// the call. A folder of format version 1 goes to loadV1 instead, and Read returns
// the members that it names.
//
// Damage says what could not be read or loaded. A slot then has its blocks up to
// the first that is lost, and the next Flush asks for all slots whole and sets the
// file aside. After err, the node must not start.
func (f *Folder) Read(load func(Block) error, loadV1 func(Version1) error) (v1Members []Member, damage, err error) {
	l := &f.log
	if _, missing := l.fs.Size(l.path(snapshotName)); missing == nil {
		v1Members, err = f.readVersion1(loadV1)
	} else {
		l.Converting = false
		err = f.readLog(load)
	}
	if err == nil {
		err = f.resume()
	}
	return v1Members, errors.Join(f.damage...), err
}

func (f *Folder) readVersion1(load func(Version1) error) ([]Member, error) {
	l := &f.log
	if len(l.Segments) > 0 && !l.Converting {
		return nil, fmt.Errorf("%s has both a log and the snapshot of an earlier release; move the file %q away to keep the log, or all other files to keep the snapshot", l.dir, snapshotName)
	}
	members, err := readSnapshot(l.fs, l.path(snapshotName), f.cfg.Partitions, load)
	if err == nil {
		l.setAside(snapshotName, "converted")
	} else if err := f.damaged(snapshotName, err); err != nil {
		return nil, err
	}
	// The segments of a conversion that was cut short are deleted, as no slot needs them.
	l.Converting = true
	return members, nil
}

// position is the place of a block in the whole log.
type position struct {
	segment uint64
	offset  int64
}

// readLog reads each segment twice: to find where each slot begins, and to load it.
func (f *Folder) readLog(load func(Block) error) error {
	l := &f.log
	var file bytes.Buffer
	begins := make([]position, len(l.slots))
	for i := range l.Segments {
		s := &l.Segments[i]
		err := l.readSegment(*s, &file)
		if i == len(l.Segments)-1 || s.Length == 0 { // or the manifest was lost
			s.Length = s.durableLength(file.Bytes())
		}
		if int64(file.Len()) < s.Length && err == nil {
			err = errShort
		}
		for b := range s.blocks(file.Bytes(), s.Length) {
			switch {
			case b.err != nil && err == nil:
				err = fmt.Errorf("%w at byte %d", b.err, b.offset)
			case b.err == nil && b.slot < len(begins) && b.flags&flagFirst != 0:
				begins[b.slot] = position{s.Number, b.offset}
			}
		}
		if err != nil {
			if err := f.damaged(s.name(), err); err != nil {
				return err
			}
		}
	}
	for _, s := range l.Segments {
		err := l.readSegment(s, &file)
		if loadErr := l.loadSegment(s, file.Bytes(), begins, load); err == nil {
			err = loadErr
		}
		if err != nil {
			if err := f.damaged(s.name(), err); err != nil {
				return err
			}
		}
	}
	return nil
}

// readSegment leaves as much in file as could be read.
func (l *log) readSegment(s segment, file *bytes.Buffer) error {
	file.Reset()
	r, err := l.fs.Open(l.path(s.name()))
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := file.ReadFrom(r); err != nil {
		return err
	}
	return checkStart(file.Bytes(), logMagic, format)
}

func (l *log) loadSegment(s segment, file []byte, begins []position, load func(Block) error) (firstErr error) {
	for b := range s.blocks(file, s.Length) {
		if b.err != nil || b.slot >= len(l.slots) {
			continue
		}
		slot := &l.slots[b.slot]
		follows := b.flags&flagFirst == 0 && slot.first != 0 && b.follows == slot.last
		if !follows && begins[b.slot] != (position{s.Number, b.offset}) {
			continue // replaced later, or after a gap
		}
		if err := load(Block{b.slot, b.flags&flagWhole != 0, b.data}); err == nil {
			slot.add(b.header, s.Number)
		} else if firstErr == nil {
			firstErr = fmt.Errorf("%w at byte %d", err, b.offset)
		}
	}
	return firstErr
}

// found is a block of a segment, or with err a stretch that cannot be read.
type found struct {
	header
	offset int64
	data   []byte
	err    error
}

// blocks yields what is in a file up to length. After a damaged header, it looks
// for the next sound one.
func (s segment) blocks(file []byte, length int64) iter.Seq[found] {
	file = file[:min(int64(len(file)), length)]
	return func(yield func(found) bool) {
		searching := false
		for at := int64(startSize); at < int64(len(file)); {
			b := found{offset: at}
			b.header, b.err = parseHeader(file[at:], place{s.Salt, at})
			if b.err != nil {
				if !searching && !yield(b) {
					return
				}
				at, searching = at+1, true
				continue
			}
			if at, searching = at+headerSize+int64(b.length), false; at > int64(len(file)) {
				b.err = errShort
			} else if b.data = file[b.offset+headerSize : at]; checksum(b.data) != b.checksum {
				b.err = errChecksum
			}
			if !yield(b) {
				return
			}
		}
	}
}

// durableLength returns where a power cut tore the file, or else its size. Only
// the writes since the last sync can be torn; a fault before those is damage.
func (s segment) durableLength(file []byte) int64 {
	size := int64(len(file))
	end := size
	for b := range s.blocks(file, size) {
		if b.flags&flagAfterSync != 0 {
			end = size
		}
		if b.err != nil && b.offset >= s.Length {
			end = min(end, b.offset)
		}
	}
	return max(end, s.Length)
}

// resume makes the folder ready for Flush, now that all of it is known to be of
// a format that this release may change.
func (f *Folder) resume() error {
	l := &f.log
	l.reserved, _ = l.fs.Size(l.path(reserveName))
	l.behind = l.Converting || len(f.damage) > 0
	if err := errors.Join(l.moveAside(noteName), l.moveAside(manifestName)); err != nil {
		return unwritable(err)
	}
	onDisk, err := l.listSegments()
	if err != nil {
		return err
	}
	for _, s := range onDisk {
		if !slices.ContainsFunc(l.Segments, func(listed segment) bool { return listed.name() == s.name() }) {
			_ = l.fs.Remove(l.path(s.name())) // a crash came just after it was made, or just before it was deleted
		}
	}
	if len(l.Segments) == 0 || l.aside[l.last().name()] != "" {
		return nil
	}
	// Cut off a torn tail. And what a killed process wrote may not be durable yet.
	file, err := l.fs.Edit(l.path(l.last().name()))
	if err != nil {
		return unwritable(err)
	}
	if err := truncate(file, l.last().Length); err != nil {
		return unwritable(errors.Join(err, file.Close()))
	}
	l.file = file
	return nil
}
