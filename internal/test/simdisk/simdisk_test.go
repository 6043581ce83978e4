package simdisk_test

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/test/simdisk"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, fs disk.FS, path, text string, offset int64) disk.File {
	t.Helper()
	file, err := fs.Edit(path)
	must(t, err)
	_, err = file.WriteAt([]byte(text), offset)
	must(t, err)
	return file
}

func read(fs disk.FS, path string) string {
	r, err := fs.Open(path)
	if err != nil {
		return "missing"
	}
	data, _ := io.ReadAll(r)
	return strings.ReplaceAll(string(data), "\x00", "_")
}

func TestPowerCutLosesOnlyWhatIsNotSynced(t *testing.T) {
	seen := make(map[string]bool)
	for seed := range uint64(300) {
		d := simdisk.New(seed)
		fs := d.FS()
		must(t, write(t, fs, "log", "old", 0).Sync(), fs.SyncDir("."), write(t, fs, "unlisted", "entry", 0).Sync())
		write(t, fs, "log", "new", 3)
		if d.Crash(); read(d.FS(), "log") != "oldnew" {
			t.Fatal("a crash lost what was written")
		}
		d.PowerCut()
		log := read(d.FS(), "log")
		if seen[log], seen[read(d.FS(), "unlisted")] = true, true; !strings.HasPrefix(log, "old") {
			t.Fatalf("seed %d left %q", seed, log)
		}
	}
	for _, outcome := range []string{"old", "oldn", "oldn__", "old_ew", "oldnew", "entry", "missing"} {
		if !seen[outcome] {
			t.Errorf("no seed left %q", outcome)
		}
	}
}

func TestCrashKillsHandlesAndLocks(t *testing.T) {
	d := simdisk.New(1)
	file := write(t, d.FS(), "log", "", 0)
	lock, err := d.FS().TryLock("lock")
	must(t, err)
	d.Crash()
	_, err = d.FS().TryLock("lock")
	must(t, err)
	if file.Sync() == nil || lock.Close() == nil {
		t.Error("a dead process still reaches the disk")
	}
	if _, err := d.FS().TryLock("lock"); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second lock: %v", err)
	}
}

func TestFullDiskWritesWhatFits(t *testing.T) {
	d := simdisk.New(1)
	d.SetCapacity(5)
	n, err := write(t, d.FS(), "log", "old", 0).WriteAt([]byte("new"), 3)
	if n != 2 || !errors.Is(err, syscall.ENOSPC) || d.Size() != 5 {
		t.Errorf("wrote %d, with the error %v", n, err)
	}
	must(t, d.FS().Remove("log"))
	if write(t, d.FS(), "other", "room", 0); d.Size() != 4 || d.Written() != 9 {
		t.Errorf("size %d, written %d", d.Size(), d.Written())
	}
}
