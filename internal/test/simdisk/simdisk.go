// Package simdisk is a disk in memory that can fill up, and that loses or tears
// what was not synced when its power is cut. It never blocks and starts no
// goroutine, so it works under testing/synctest.
package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/weir/weir/internal/core/disk"
)

// Disk is one disk. Its methods may be called from any goroutine.
type Disk struct {
	mu       sync.Mutex
	random   *rand.Rand
	root     *inode
	boot     int // rises with each crash, which kills the handles of earlier ones
	locks    map[*inode]bool
	capacity int64
	written  int64
}

// inode is a file, or with entries a folder.
type inode struct {
	data []byte
	// durable is the data at the last sync. It shares data's bytes until those
	// are overwritten or cut off.
	durable []byte
	intact  int // how many bytes have not changed since the last sync

	entries        map[string]*inode
	durableEntries map[string]*inode
	// unsynced has the changes to the entries, each of which is atomic. A nil
	// entry is a removal.
	unsynced []map[string]*inode
}

func newFolder() *inode {
	return &inode{entries: make(map[string]*inode), durableEntries: make(map[string]*inode)}
}

// New returns an empty disk of unlimited size. The seed decides what power cuts do.
func New(seed uint64) *Disk {
	return &Disk{random: rand.New(rand.NewPCG(seed, 0)), root: newFolder(), locks: make(map[*inode]bool)}
}

// FS returns one process's handle on the disk. It works until the next crash.
func (d *Disk) FS() disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	return handle{d, d.boot}
}

// Crash is kill -9: all handles go dead and drop their locks. What they wrote
// stays, though it is no more durable than it was.
func (d *Disk) Crash() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.boot++
	clear(d.locks)
}

// PowerCut is a crash in which any part of what was not synced is lost.
func (d *Disk) PowerCut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.boot++
	clear(d.locks)
	d.cut(d.root)
}

func (d *Disk) cut(n *inode) {
	if n.entries == nil {
		n.data = d.tear(n)
		n.sync()
		return
	}
	n.entries = n.durableEntries
	for _, change := range n.unsynced {
		if d.random.IntN(2) == 0 {
			apply(n.entries, change)
		}
	}
	n.sync()
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		d.cut(n.entries[name])
	}
}

// tear returns what is left of a file.
func (d *Disk) tear(n *inode) []byte {
	somewhere := func() int { return n.intact + d.random.IntN(len(n.data)-n.intact+1) }
	switch d.random.IntN(5) {
	case 0:
		return n.durable
	case 1:
		return n.data[:somewhere()]
	case 2: // the size was written, and not all of the data
		clear(n.data[somewhere():])
	case 3: // later sectors were written before earlier ones
		a, b := somewhere(), somewhere()
		clear(n.data[min(a, b):max(a, b)])
	}
	return n.data
}

func (n *inode) sync() {
	n.durable, n.intact = n.data, len(n.data)
	n.durableEntries, n.unsynced = maps.Clone(n.entries), nil
}

// touch prepares for a change to the data from an offset on.
func (n *inode) touch(offset int) {
	if offset < n.intact {
		n.data, n.intact = slices.Clone(n.data), offset
	}
}

func (n *inode) change(entries map[string]*inode) {
	apply(n.entries, entries)
	n.unsynced = append(n.unsynced, entries)
}

func apply(entries, change map[string]*inode) {
	for name, n := range change {
		if entries[name] = n; n == nil {
			delete(entries, name)
		}
	}
}

func (n *inode) size() int64 {
	size := int64(len(n.data))
	for _, child := range n.entries {
		size += child.size()
	}
	return size
}

// SetCapacity makes writes fail that would take Size past bytes. Zero is no limit.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// Written returns the bytes that were ever written.
func (d *Disk) Written() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.written
}

// Size returns the bytes in all files.
func (d *Disk) Size() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.root.size()
}
