package disk

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// FS is the file system. A missing file is fs.ErrNotExist.
type FS interface {
	MkdirAll(dir string) error
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	Size(path string) (int64, error)
	Open(path string) (io.ReadCloser, error)
	// Edit opens a file for writing, and creates it if need be.
	Edit(path string) (File, error)
	// Rename renames a file or a folder within its folder, atomically.
	Rename(from, to string) error
	Remove(path string) error
	// SyncDir makes the creations, renames and removals in a folder durable.
	SyncDir(dir string) error
	// TryLock locks a file, which it creates if need be, or returns ErrLocked.
	// The lock lasts until it is closed or the process ends.
	TryLock(path string) (io.Closer, error)
}

// File is a file that is open for writing.
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// ErrLocked means that someone else has the lock.
var ErrLocked = errors.New("in use by another process")

// realFS is the operating system's.
type realFS struct{}

func (realFS) MkdirAll(dir string) error               { return os.MkdirAll(dir, 0o700) }
func (realFS) Open(path string) (io.ReadCloser, error) { return os.Open(path) }
func (realFS) Rename(from, to string) error            { return os.Rename(from, to) }
func (realFS) Remove(path string) error                { return os.Remove(path) }

func (realFS) Edit(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
}

func (realFS) List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (realFS) Size(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (realFS) SyncDir(dir string) error { return SyncDir(dir) }

// SyncDir is FS.SyncDir on the real disk.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	// Nor can some network file systems.
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func (realFS) TryLock(path string) (io.Closer, error) {
	// Open for writing, which an exclusive lock needs on NFS.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	return lock, err
}
