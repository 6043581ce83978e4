package disk_test

import (
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/core/disk"
)

const (
	partitions = 32
	slots      = 2 * partitions
	recordSize = 64
)

// state stands in for the store. Each slot is a set of keys, and a block is a run
// of records, each a key and how many times its slot had been written. A slot's
// count therefore says exactly which of its writes it has.
type state struct {
	slots [slots]struct {
		keys    map[uint32]uint32
		count   uint32
		changed []uint32
		cleared bool
	}
	data   []byte
	wholes int // blocks that were asked for whole
}

func (s *state) write(key uint32) {
	slot := &s.slots[key%slots]
	if slot.keys == nil {
		slot.keys = make(map[uint32]uint32)
	}
	slot.count++
	slot.keys[key], slot.changed = slot.count, append(slot.changed, key)
}

func (s *state) writeRange(from, to uint32) {
	for key := from; key < to; key++ {
		s.write(key)
	}
}

func (s *state) clear(i int) {
	s.slots[i].keys, s.slots[i].changed, s.slots[i].cleared = nil, nil, true
}

func (s *state) keys() (n int) {
	for _, slot := range s.slots {
		n += len(slot.keys)
	}
	return n
}

func (s *state) take(i int, whole bool) (disk.Block, bool) {
	slot := &s.slots[i]
	keys := slot.changed
	if whole {
		s.wholes++
	}
	if whole = whole || slot.cleared; whole {
		keys = slices.Collect(maps.Keys(slot.keys))
	}
	s.data, slot.changed, slot.cleared = s.data[:0], nil, false
	for _, key := range keys {
		s.data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(s.data, key), slot.keys[key])
		s.data = append(s.data, make([]byte, recordSize-8)...)
	}
	return disk.Block{Slot: i, Whole: whole, Data: s.data}, whole || len(keys) > 0
}

func (s *state) load(b disk.Block) error {
	slot := &s.slots[b.Slot]
	if len(b.Data)%recordSize != 0 {
		return errors.New("a record is cut off")
	}
	if b.Whole || slot.keys == nil {
		slot.keys = make(map[uint32]uint32)
	}
	for record := range slices.Chunk(b.Data, recordSize) {
		count := binary.LittleEndian.Uint32(record[4:])
		slot.keys[binary.LittleEndian.Uint32(record)], slot.count = count, max(slot.count, count)
	}
	return nil
}

// picture has a fingerprint of each slot's keys.
type picture [slots]uint64

func (s *state) picture() (p picture) {
	for i, slot := range s.slots {
		for key, count := range slot.keys {
			p[i] += (uint64(key)*0x9e3779b97f4a7c15 + 1) * uint64(count)
		}
	}
	return p
}

// keeper is a state and its folder.
type keeper struct {
	*disk.Folder
	state
	damage error
}

func config(fs disk.FS) disk.Config {
	return disk.Config{FS: fs, Dir: "data", Name: "a", Cluster: "weir", Partitions: partitions}
}

func tryStart(cfg disk.Config) (n *keeper, err error) {
	n = new(keeper)
	if n.Folder, err = disk.Open(cfg); err != nil {
		return nil, err
	}
	_, n.damage, err = n.Read(n.load, func(v disk.Version1) error {
		n.write(uint32(v.Partition))
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// start starts a node whose folder must be sound.
func start(t testing.TB, cfg disk.Config) *keeper {
	t.Helper()
	n, err := tryStart(cfg)
	must(t, err)
	must(t, n.damage)
	return n
}

func (n *keeper) flush() error { return n.Flush(n.take, n.keys()) }

func (n *keeper) stop(t testing.TB) {
	t.Helper()
	must(t, n.flush())
	must(t, n.Close())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v; want one with %q", err, text)
	}
}

func readFile(t testing.TB, fs disk.FS, path string) []byte {
	t.Helper()
	r, err := fs.Open(path)
	must(t, err)
	data, err := io.ReadAll(r)
	must(t, err)
	return data
}

func writeFile(t testing.TB, fs disk.FS, path string, data []byte) {
	t.Helper()
	must(t, fs.MkdirAll(filepath.Dir(path)))
	file, err := fs.Edit(path)
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, errors.Join(err, file.Truncate(int64(len(data))), file.Sync(), fs.SyncDir(filepath.Dir(path)), fs.SyncDir("data")))
}

// glob returns the paths of the files of node a that match a pattern.
func glob(t testing.TB, fs disk.FS, pattern string) (paths []string) {
	t.Helper()
	names, err := fs.List("data/a")
	must(t, err)
	for _, name := range names {
		if ok, _ := filepath.Match(pattern, name); ok {
			paths = append(paths, "data/a/"+name)
		}
	}
	return paths
}

// hooked calls a function before each operation that changes the disk, which
// fails if that returns an error.
type hooked struct {
	disk.FS
	before func() error
}

func after(before func() error, op func() error) error {
	if err := before(); err != nil {
		return err
	}
	return op()
}

func (h hooked) Rename(from, to string) error {
	return after(h.before, func() error { return h.FS.Rename(from, to) })
}

func (h hooked) Remove(path string) error {
	return after(h.before, func() error { return h.FS.Remove(path) })
}

func (h hooked) SyncDir(dir string) error {
	return after(h.before, func() error { return h.FS.SyncDir(dir) })
}

func (h hooked) Edit(path string) (disk.File, error) {
	if err := h.before(); err != nil {
		return nil, err
	}
	file, err := h.FS.Edit(path)
	return hookedFile{file, h.before}, err
}

type hookedFile struct {
	disk.File
	before func() error
}

func (f hookedFile) Sync() error { return after(f.before, f.File.Sync) }

func (f hookedFile) Truncate(size int64) error {
	return after(f.before, func() error { return f.File.Truncate(size) })
}

func (f hookedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.before(); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}
