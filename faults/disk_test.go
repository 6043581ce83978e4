//go:build linux

package faults

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

// written returns what a process has written to files. The kernel counts it in
// two ways: whole pages, but none in a tmpfs; and bytes, but with its sockets'.
func written(t *testing.T, p *proctest.Process) (pages, bytes int64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.PID()))
	if err != nil {
		t.Skip(err)
	}
	for line := range strings.Lines(string(text)) {
		_, _ = fmt.Sscanf(line, "write_bytes: %d", &pages)
		_, _ = fmt.Sscanf(line, "wchar: %d", &bytes)
	}
	if bytes == 0 {
		t.Skipf("this kernel does not count writes:\n%s", text)
	}
	return pages, bytes
}

func folderSize(p *proctest.Process) (size int64) {
	_ = filepath.WalkDir(p.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil { // or it has just been deleted
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func TestDiskWritesLittleForFewChanges(t *testing.T) {
	p, k, seconds := proctest.Start(t, quota(t)), first(sized(200_000, 1_000_000)), sized(6, 60)
	k.spend(t, p, 1)
	time.Sleep(durable)
	pagesBefore, bytesBefore := written(t, p)
	for i := range seconds {
		keys{i, i + 1}.spend(t, p, 1)
		time.Sleep(time.Second)
	}
	pages, bytes := written(t, p)
	pages, bytes = (pages-pagesBefore)*60/int64(seconds), (bytes-bytesBefore)*60/int64(seconds)
	if t.Logf("with %d keys, a minute writes %d bytes, or %d in whole pages", k.to, bytes, pages); max(pages, bytes) > 2e6 {
		t.Error("that is over 2 MB")
	}
}

func TestDiskStaysSmallUnderChurn(t *testing.T) {
	p, k := proctest.Start(t, quota(t)), first(sized(100_000, 1_000_000))
	k.spend(t, p, 1)
	const rounds, steps = 5, 4
	var largest int64
	for i := range rounds * steps {
		next := time.Now().Add(500 * time.Millisecond)
		keys{i % steps * k.to / steps, (i%steps + 1) * k.to / steps}.spend(t, p, 1)
		for ; time.Now().Before(next); time.Sleep(10 * time.Millisecond) {
			largest = max(largest, folderSize(p))
		}
		largest = max(largest, folderSize(p))
	}
	// A backup has each key once, and nothing else.
	backup := filepath.Join(t.TempDir(), "backup")
	run(t, p, 0, "Saved", "backup", backup)
	live, err := os.Stat(backup)
	if err != nil {
		t.Fatal(err)
	}
	if t.Logf("%d keys take %d bytes, and the folder at most %.2f times that", k.to, live.Size(), float64(largest)/float64(live.Size())); largest > 3*live.Size() {
		t.Error("that is over 3 times")
	}
	time.Sleep(durable)
	p.Kill()
	startAll(p)
	k.expect(t, p, 1+rounds, 1+rounds)
}

func TestDiskOfALargeStoreIsReadQuickly(t *testing.T) {
	p, k := proctest.Start(t, quota(t), "--memory=1GiB"), first(sized(200_000, 2_000_000))
	k.spend(t, p, 1)
	k.spend(t, p, 1) // so that the log has changes and garbage too
	time.Sleep(durable)
	p.Kill()
	began := time.Now()
	p.Start()
	p.WaitReady()
	took := time.Since(began)
	if t.Logf("with %d keys in %d bytes, ready in %v", k.to, folderSize(p), took); took > 3*time.Second {
		t.Error("that is over 3 s")
	}
	k.expect(t, p, 2, 2)
}
