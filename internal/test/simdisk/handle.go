package simdisk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/weir/weir/internal/core/disk"
)

var errDead = errors.New("the process has crashed")

// handle is a disk.FS.
type handle struct {
	*Disk
	born int // the disk's boot
}

// do runs an operation under the disk's mutex, if the process is alive.
func (h handle) do(op, path string, run func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := errDead
	if h.born == h.boot {
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// on runs an operation on a file or folder that exists.
func (h handle) on(op, path string, run func(*inode) error) error {
	return h.do(op, path, func() error {
		n := h.root
		for _, name := range split(path) {
			if n = n.entries[name]; n == nil {
				return fs.ErrNotExist
			}
		}
		return run(n)
	})
}

// inFolder runs an operation on the folder that has a path's entry.
func (h handle) inFolder(op, path string, run func(folder *inode, name string) error) error {
	return h.on(op, filepath.Dir(path), func(folder *inode) error {
		if folder.entries == nil {
			return syscall.ENOTDIR
		}
		return run(folder, filepath.Base(path))
	})
}

func split(path string) []string {
	return slices.DeleteFunc(strings.Split(filepath.ToSlash(path), "/"), func(name string) bool { return name == "" || name == "." })
}

// MkdirAll makes the folders above dir durable at once.
func (h handle) MkdirAll(dir string) error {
	return h.do("mkdir", dir, func() error {
		n, names := h.root, split(dir)
		for i, name := range names {
			if n.entries[name] == nil {
				if n.change(map[string]*inode{name: newFolder()}); i < len(names)-1 {
					n.sync()
				}
			}
			if n = n.entries[name]; n.entries == nil {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

func (h handle) List(dir string) (names []string, err error) {
	err = h.on("list", dir, func(n *inode) error {
		names = slices.Sorted(maps.Keys(n.entries))
		return nil
	})
	return names, err
}

func (h handle) Size(path string) (size int64, err error) {
	err = h.on("stat", path, func(n *inode) error {
		size = int64(len(n.data))
		return nil
	})
	return size, err
}

func (h handle) Open(path string) (r io.ReadCloser, err error) {
	err = h.on("open", path, func(n *inode) error {
		r = io.NopCloser(bytes.NewReader(slices.Clone(n.data)))
		return nil
	})
	return r, err
}

func (h handle) create(path string) (file, error) {
	f := file{process: h, path: path}
	err := h.inFolder("create", path, func(folder *inode, name string) error {
		if folder.entries[name] == nil {
			folder.change(map[string]*inode{name: {}})
		}
		f.inode = folder.entries[name]
		return nil
	})
	return f, err
}

func (h handle) Edit(path string) (disk.File, error) { return h.create(path) }

func (h handle) Rename(from, to string) error {
	return h.inFolder("rename", from, func(folder *inode, name string) error {
		if folder.entries[name] == nil {
			return fs.ErrNotExist
		}
		folder.change(map[string]*inode{name: nil, filepath.Base(to): folder.entries[name]})
		return nil
	})
}

func (h handle) Remove(path string) error {
	return h.inFolder("remove", path, func(folder *inode, name string) error {
		if folder.entries[name] == nil {
			return fs.ErrNotExist
		}
		folder.change(map[string]*inode{name: nil})
		return nil
	})
}

func (h handle) SyncDir(dir string) error {
	return h.on("sync", dir, func(n *inode) error {
		n.sync()
		return nil
	})
}

func (h handle) TryLock(path string) (io.Closer, error) {
	f, err := h.create(path)
	if err != nil {
		return nil, err
	}
	return lock{f}, h.do("lock", path, func() error {
		if h.locks[f.inode] {
			return disk.ErrLocked
		}
		h.locks[f.inode] = true
		return nil
	})
}

type lock struct{ file }

func (l lock) Close() error {
	return l.process.do("unlock", l.path, func() error {
		delete(l.process.locks, l.inode)
		return nil
	})
}

// file is a disk.File.
type file struct {
	*inode
	process handle
	path    string
}

// WriteAt writes as much as there is room for.
func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	d := f.process.Disk
	err = f.process.do("write", f.path, func() error {
		if n = len(p); d.capacity > 0 {
			end := int64(len(f.data)) + max(0, d.capacity-d.root.size())
			n = int(max(0, min(int64(n), end-offset)))
		}
		if n > 0 {
			f.touch(int(offset))
			f.resize(max(len(f.data), int(offset)+n))
			d.written += int64(copy(f.data[offset:], p[:n]))
		}
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f file) resize(size int) {
	f.data = append(f.data[:min(size, len(f.data))], make([]byte, max(0, size-len(f.data)))...)
}

func (f file) Truncate(size int64) error {
	return f.process.do("truncate", f.path, func() error {
		f.touch(int(size))
		f.resize(int(size))
		return nil
	})
}

func (f file) Sync() error {
	return f.process.do("sync", f.path, func() error {
		f.sync()
		return nil
	})
}

func (file) Close() error { return nil }
