package disk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/test/simdisk"
)

// These tests are on the real disk, with real locks.
func inDir(dir, name string) disk.Config {
	return disk.Config{Dir: dir, Name: name, Cluster: "weir", Partitions: partitions}
}

// leave leaves a folder with that many keys behind, and returns its node id.
func leave(t *testing.T, cfg disk.Config, keys uint32) uint64 {
	dir := cfg.Dir
	cfg.Dir = t.TempDir() // where it takes over nothing
	n := start(t, cfg)
	n.writeRange(0, keys)
	n.stop(t)
	must(t, os.Rename(filepath.Join(cfg.Dir, cfg.Name), filepath.Join(dir, cfg.Name)))
	return n.NodeID()
}

func TestSecondProcessIsRefused(t *testing.T) {
	cfg := inDir(t.TempDir(), "10.0.0.1:7946")
	first := start(t, cfg)
	_, err := disk.Open(cfg)
	wantError(t, err, `a node named "10.0.0.1:7946" is already running`)
	must(t, first.SetNote([]byte(`{"members":["b"]}`)))
	first.stop(t)
	second := start(t, cfg)
	defer second.Close()
	if second.NodeID() != first.NodeID() || second.NodeID() == 0 || string(second.Note()) != `{"members":["b"]}` || second.TookOver() != "" {
		t.Errorf("id %d after %d, note %s, took over %q", second.NodeID(), first.NodeID(), second.Note(), second.TookOver())
	}
}

func TestTakingOverAFolder(t *testing.T) {
	dir := t.TempDir()
	running := start(t, inDir(dir, "a-running"))
	running.write(1)
	must(t, running.flush())
	defer running.Close()
	other := inDir(dir, "b-other")
	other.Cluster = "staging"
	leave(t, other, 7)
	leave(t, inDir(dir, "c-empty"), 0)
	id := leave(t, inDir(dir, "d-used"), 5)
	must(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	if got := running.Unclaimed(); !slices.Equal(got, []string{filepath.Join(dir, "d-used")}) {
		t.Errorf("unclaimed: %q", got)
	}
	for i, want := range []string{"d-used", "c-empty", ""} {
		n := start(t, inDir(dir, fmt.Sprint("new", i)))
		defer n.Close()
		if n.TookOver() != want || (n.keys() == 5 && n.NodeID() == id) != (want == "d-used") || len(running.Unclaimed()) > 0 {
			t.Errorf("took over %q with %d keys, leaving %q; want %q", n.TookOver(), n.keys(), running.Unclaimed(), want)
		}
	}
}

func TestNodesThatStartAtOnceGetAFolderEach(t *testing.T) {
	dir := t.TempDir()
	watcher := start(t, inDir(dir, "watcher"))
	defer watcher.Close()
	for i := range uint32(6) {
		leave(t, inDir(dir, fmt.Sprint("old", i)), i+1)
	}
	var starting, watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				watcher.Unclaimed()
			}
		}
	})
	keys := make([]int, 6)
	for i := range keys {
		starting.Go(func() {
			n, err := tryStart(inDir(dir, fmt.Sprint("new", i)))
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { n.Close() })
			keys[i] = n.keys()
		})
	}
	starting.Wait()
	close(done)
	watching.Wait()
	if slices.Sort(keys); !slices.Equal(keys, []int{1, 2, 3, 4, 5, 6}) {
		t.Errorf("they have %v keys", keys)
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	dir := t.TempDir()
	leave(t, inDir(dir, "a"), 1)
	must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	for cause, change := range map[string]func(*disk.Config){
		`belongs to the cluster "weir", not "staging"`: func(c *disk.Config) { c.Cluster = "staging" },
		"has 32 partitions, not 8":                     func(c *disk.Config) { c.Partitions = 8 },
		"cannot have a data folder":                    func(c *disk.Config) { c.Name = ".." },
		"choose another with --data-dir":               func(c *disk.Config) { c.Dir = filepath.Join(dir, "file") },
	} {
		cfg := inDir(dir, "a")
		change(&cfg)
		_, err := disk.Open(cfg)
		wantError(t, err, cause)
	}
}

func TestNoteIsReplacedAtomically(t *testing.T) {
	for seed := range uint64(100) {
		d, left := simdisk.New(seed), -1
		n := start(t, config(hooked{d.FS(), func() error {
			if left--; left == 0 {
				d.PowerCut()
			}
			return nil
		}}))
		must(t, n.SetNote([]byte(`"the old one"`)))
		left = 1 + int(seed%7)
		err := n.SetNote([]byte(`"new"`))
		d.PowerCut()
		if note := string(start(t, config(d.FS())).Note()); note != `"new"` && (err == nil || note != `"the old one"`) {
			t.Fatalf("seed %d: the note is %q after the error %v", seed, note, err)
		}
	}
}
