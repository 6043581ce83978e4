// Package disk keeps a node's state in a folder: an append-only log of blocks,
// each of which replaces a slot or adds to it. It knows nothing of what a block
// holds. It also has the format of backup files. docs/backup.md describes both.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// Config says which folder to open.
type Config struct {
	FS                 FS // nil for the real disk
	Dir, Name, Cluster string
	Partitions         int
}

// Folder is the locked data folder of one node. Call Read once, then Flush from
// one goroutine at a time, and then Close. The other methods may be called at
// any time.
type Folder struct {
	cfg      Config
	path     string
	nodeID   uint64
	tookOver string
	lock     io.Closer
	log      log
	damage   []error // found so far, for Read to report

	mu        sync.Mutex // guards what follows
	note      []byte
	unclaimed []string
}

// Open locks the folder Dir/Name. A node that has none takes over a folder of
// its cluster that no running node has locked, or else makes one.
func Open(cfg Config) (*Folder, error) {
	if cfg.FS == nil {
		cfg.FS = realFS{}
	}
	if cfg.Name == "" || cfg.Name == "." || cfg.Name == ".." {
		return nil, fmt.Errorf("a node named %q cannot have a data folder", cfg.Name)
	}
	f := &Folder{cfg: cfg, path: filepath.Join(cfg.Dir, url.QueryEscape(cfg.Name))}
	f.log = log{fs: cfg.FS, dir: f.path, slots: make([]slot, 2*cfg.Partitions)}
	shared, err := f.waitForDir()
	if err != nil {
		return nil, unwritable(err)
	}
	defer shared.Close()
	if err := f.claim(); errors.Is(err, ErrLocked) {
		return nil, fmt.Errorf("the data folder %s is %w: a node named %q is already running; stop it, or choose another --name or --data-dir", f.path, err, cfg.Name)
	} else if err != nil {
		return nil, unwritable(err)
	}
	if err := f.identify(); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	f.nodeID = f.log.NodeID
	return f, nil
}

func unwritable(err error) error {
	return fmt.Errorf("the data directory cannot be written: %w; choose another with --data-dir, or keep usage in memory only with --data-dir=", err)
}

// lockDir takes the lock under which all folders' locks are taken or tried. So
// a folder that is found locked belongs to a running node, and not to someone
// who is only looking. No escaped node name has an @.
func (f *Folder) lockDir() (io.Closer, error) {
	return f.cfg.FS.TryLock(filepath.Join(f.cfg.Dir, "@"+lockName))
}

func (f *Folder) waitForDir() (io.Closer, error) {
	if err := f.cfg.FS.MkdirAll(f.cfg.Dir); err != nil {
		return nil, err
	}
	// The parent may be unreadable, and then Dir is not new.
	if err := f.cfg.FS.SyncDir(filepath.Dir(filepath.Clean(f.cfg.Dir))); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if lock, err := f.lockDir(); !errors.Is(err, ErrLocked) || time.Since(began) > time.Minute {
			return lock, err
		}
	}
}

// claim finds or makes the folder, and locks it.
func (f *Folder) claim() (err error) {
	disk := f.cfg.FS
	if _, err := disk.List(f.path); errors.Is(err, fs.ErrNotExist) {
		if err := f.takeOver(); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(f.path); err != nil {
		return err
	}
	if err := disk.SyncDir(f.cfg.Dir); err != nil {
		return err
	}
	f.lock, err = disk.TryLock(filepath.Join(f.path, lockName))
	return err
}

func (f *Folder) takeOver() error {
	used, empty := f.others()
	for _, name := range slices.Concat(used, empty) {
		if path := filepath.Join(f.cfg.Dir, name); f.unlocked(path) {
			f.tookOver, _ = url.QueryUnescape(name)
			return f.cfg.FS.Rename(path, f.path)
		}
	}
	return nil
}

// others lists the other folders of this cluster, with and without usage.
func (f *Folder) others() (used, empty []string) {
	names, _ := f.cfg.FS.List(f.cfg.Dir) // what cannot be read cannot be taken over
	for _, name := range names {
		path := filepath.Join(f.cfg.Dir, name)
		if path == f.path {
			continue
		}
		m, err := readManifest(f.cfg.FS, path)
		if checkSnapshot(f.cfg.FS, path) == nil {
			if m.Usage = true; errors.Is(err, fs.ErrNotExist) {
				m.Cluster, err = version1Cluster, nil
			}
		}
		switch {
		case err != nil || m.Cluster != f.cfg.Cluster:
		case m.Usage:
			used = append(used, name)
		default:
			empty = append(empty, name)
		}
	}
	return used, empty
}

// unlocked needs lockDir.
func (f *Folder) unlocked(folder string) bool {
	lock, err := f.cfg.FS.TryLock(filepath.Join(folder, lockName))
	return err == nil && lock.Close() == nil
}

// identify reads the manifest and the note. It writes only to a new folder.
func (f *Folder) identify() error {
	l := &f.log
	// A process that was killed may have left renames that are not durable yet.
	if err := l.fs.SyncDir(f.path); err != nil {
		return unwritable(err)
	}
	var err error
	if f.note, err = readDocument(l.fs, l.path(noteName)); ignoreMissing(err) != nil {
		if err := f.damaged(noteName, err); err != nil {
			return err
		}
	}
	if l.manifest, err = readManifest(l.fs, f.path); err == nil {
		return f.checkOwner()
	}
	found, listErr := l.listSegments()
	if listErr != nil {
		return listErr
	}
	l.manifest = manifest{Cluster: f.cfg.Cluster, NodeID: 1 + rand.Uint64N(math.MaxUint64), Partitions: f.cfg.Partitions, Segments: found}
	if len(found) > 0 || !errors.Is(err, fs.ErrNotExist) {
		return f.damaged(manifestName, err)
	}
	if err := checkSnapshot(l.fs, f.path); errors.Is(err, errNewer) {
		return f.damaged(snapshotName, err)
	}
	if err := l.saveManifest(); err != nil {
		return unwritable(err)
	}
	return nil
}

func (f *Folder) checkOwner() error {
	switch m := f.log.manifest; {
	case m.Cluster != f.cfg.Cluster:
		return fmt.Errorf("the data folder %s belongs to the cluster %q, not %q; correct --cluster, or choose another --data-dir", f.path, m.Cluster, f.cfg.Cluster)
	case m.Partitions != f.cfg.Partitions:
		return fmt.Errorf("the data folder %s has %d partitions, not %d", f.path, m.Partitions, f.cfg.Partitions)
	}
	return nil
}

// damaged notes that a file cannot be read whole, and must be set aside. It
// returns an error if the file itself may be sound, so that the node must not start.
func (f *Folder) damaged(name string, cause error) error {
	l := &f.log
	if errors.Is(cause, errNewer) || errors.Is(cause, fs.ErrPermission) {
		return fmt.Errorf("%s cannot be read: %w", l.path(name), cause)
	}
	if _, known := l.aside[name]; known {
		return nil
	}
	aside := l.setAside(name, "damaged")
	if errors.Is(cause, fs.ErrNotExist) {
		f.damage = append(f.damage, fmt.Errorf("%s is missing", l.path(name)))
	} else {
		f.damage = append(f.damage, fmt.Errorf("%s is damaged (%w), and is set aside as %s", l.path(name), cause, aside))
	}
	return nil
}

// NodeID is random, not 0, and lasts as long as the folder.
func (f *Folder) NodeID() uint64 { return f.nodeID }

// TookOver returns the name of the node whose folder this was, or "".
func (f *Folder) TookOver() string { return f.tookOver }

// Note returns what SetNote was last given, or nil.
func (f *Folder) Note() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.note
}

// SetNote replaces a small document, atomically and durably. Call Read first.
func (f *Folder) SetNote(json []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := writeDocument(f.cfg.FS, filepath.Join(f.path, noteName), json)
	if err == nil {
		f.note = slices.Clone(json)
	}
	return err
}

// Unclaimed returns the paths of this cluster's other folders in Dir that have
// usage, and that no running node has locked.
func (f *Folder) Unclaimed() []string {
	used, _ := f.others()
	if len(used) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	shared, err := f.lockDir()
	if err != nil {
		return f.unclaimed // another node is starting or looking, so the last answer stands
	}
	defer shared.Close()
	f.unclaimed = nil
	for _, name := range used {
		if path := filepath.Join(f.cfg.Dir, name); f.unlocked(path) {
			f.unclaimed = append(f.unclaimed, path)
		}
	}
	return f.unclaimed
}

// Close unlocks the folder. It does not flush.
func (f *Folder) Close() error {
	f.log.close()
	return f.lock.Close()
}
