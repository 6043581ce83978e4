//go:build linux

package faults

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

func TestBackupUnderTrafficRestoresIntoAnotherCluster(t *testing.T) {
	t.Parallel()
	from, to := proctest.Cluster(t, 5, quota(t)), proctest.Cluster(t, 2, quota(t))
	busy, still := first(500), keys{500, sized(20_000, 1_000_000)}
	still.spend(t, from[0], 7)

	var (
		rounds  atomic.Int64 // in each, all busy keys spend 1
		done    atomic.Bool
		traffic sync.WaitGroup
	)
	stop := func() { done.Store(true); traffic.Wait() }
	defer stop()
	traffic.Go(func() {
		for ; !done.Load() && rounds.Load() < quotaLimit; rounds.Add(1) {
			if _, err := busy.check(from[1], 1); err != nil {
				t.Error(err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	from[1].Until("traffic", func() bool { return rounds.Load() >= 3 })
	file, least, began := filepath.Join(t.TempDir(), "usage.weir"), int(rounds.Load()), time.Now()
	run(t, from[2], 0, "Saved", "backup", file)
	t.Logf("the backup of %d keys took %v", still.to, time.Since(began))
	stop()

	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	t.Log("a cut-off file changes nothing")
	cut := writeFile(t, file+".cut", string(whole[:len(whole)-1]))
	run(t, to[0], 1, "ends too soon", "restore", cut)
	still.expect(t, to[0], 0, 0)

	still.spend(t, to[0], 100)
	for _, p := range to {
		began = time.Now()
		run(t, p, 0, "Restored", "restore", file)
		t.Logf("the restore of %d bytes took %v", len(whole), time.Since(began))
		still.expect(t, to[1], 107, 107)
		for s, count := range busy.census(t, to[1]) {
			if s.used < least || s.used > int(rounds.Load()) || s.degraded {
				t.Errorf("%d busy keys show %+v; want %d to %d used", count, s, least, rounds.Load())
			}
		}
	}
	time.Sleep(durable)
	killAll(to...)
	startAll(to...)
	run(t, to[0], 0, "Restored", "restore", file)
	still.expect(t, to[0], 107, 107)

	t.Log("no backup is taken of usage that is out of reach, or lost")
	killAll(from[2:]...)
	run(t, from[0], 1, "no backup was written", "backup", file)
	startAll(from[:2]...)
	run(t, from[0], 1, "no backup was written", "backup", file)
	left, _ := filepath.Glob(file + "*")
	if now, _ := os.ReadFile(file); string(now) != string(whole) || len(left) != 2 {
		t.Errorf("the old backup has changed, or there is litter among %q", left)
	}
}
