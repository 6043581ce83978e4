//go:build linux

package faults

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

func TestUsageSurvivesACutJustAfterAMove(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*testing.T, []*proctest.Process) []*proctest.Process{
		"a rolling restart": func(_ *testing.T, all []*proctest.Process) []*proctest.Process {
			for _, p := range all {
				p.Terminate()
				p.Start()
				p.WaitReady()
			}
			return all
		},
		"from 3 nodes to 1": func(_ *testing.T, all []*proctest.Process) []*proctest.Process {
			terminateAll(all[1:]...)
			all[0].Args = all[0].Args[:1] // it has no one to join now
			return all[:1]
		},
		"from 3 nodes to 6": func(t *testing.T, all []*proctest.Process) []*proctest.Process {
			all = append(all, proctest.New(t, all[0].Args...), proctest.New(t, all[0].Args...), proctest.New(t, all[0].Args...))
			startAll(all...)
			return all
		},
	} {
		t.Run(name, func(t *testing.T) {
			all, k := proctest.Cluster(t, 3, quota(t)), first(sized(20_000, 240_000))
			k.spend(t, all[0], 7)
			time.Sleep(durable)
			moved := move(t, all)
			killAll(moved...)
			startAll(moved...)
			for _, left := range all[min(len(moved), len(all)):] {
				all[0].Command("forget", left.Gossip) // the cut may have come before its goodbye was on disk
			}
			k.expect(t, all[0], 7, 7)
		})
	}
}

// The last nodes to stop have no room for the others' usage.
func TestUsageSurvivesAStaggeredStopWithLittleMemory(t *testing.T) {
	t.Parallel()
	for _, gap := range []time.Duration{50 * time.Millisecond, 1500 * time.Millisecond, 500 * time.Millisecond}[:sized(2, 3)] {
		t.Run(gap.String(), func(t *testing.T) {
			all, k := proctest.Cluster(t, 5, quota(t), fmt.Sprintf("--memory=%dMiB", sized(4, 32))), keys{}
			for fullness(t, all) < 0.6 {
				more := keys{k.to, k.to + sized(1000, 8000)}
				more.spend(t, all[0], 7)
				k.to = more.to
			}
			k.expect(t, all[0], 7, 7) // so that a later failure is the stop's
			for _, p := range all {
				p.Signal(syscall.SIGTERM)
				time.Sleep(gap)
			}
			for _, p := range all {
				if code := p.Wait(); code != 0 {
					t.Errorf("%s ended with code %d", p.Gossip, code)
				}
			}
			startAll(all...)
			k.expect(t, all[0], 7, 7)
		})
	}
}

func fullness(t *testing.T, all []*proctest.Process) (share float64) {
	for _, p := range all {
		status, err := p.Status()
		if err != nil {
			t.Fatal(err)
		}
		share += float64(status.Memory.UsedBytes) / float64(status.Memory.BudgetBytes) / float64(len(all))
	}
	return share
}

func TestUsageReturnsAfterAnotherNodeHasRestartedOften(t *testing.T) {
	t.Parallel()
	const restarts = 10
	all, k := proctest.Cluster(t, 3, quota(t)), first(3000)
	k.spend(t, all[0], 100)
	time.Sleep(durable)
	killAll(all...)
	for range restarts {
		all[0].Start()
		all[0].WaitReady()
		if degraded := k.spend(t, all[0], 1); degraded != k.to {
			t.Fatalf("with two members absent, only %d answers are degraded", degraded)
		}
		all[0].Terminate()
	}
	startAll(all...)
	k.expect(t, all[1], 100, 100+restarts)
	waitHealthy(t, all[0])
}

func TestUsageCountedWithoutItsHolderAddsUp(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("survivor restarts ", restart), func(t *testing.T) {
			all, k := proctest.Cluster(t, 3, quota(t)), first(3000)
			k.spend(t, all[0], 550)
			time.Sleep(durable)
			killAll(all[1:]...)
			k.spend(t, all[0], 250)
			if restart {
				all[0].Terminate()
			}
			startAll(all...)
			k.expect(t, all[1], 550, 800)
			waitHealthy(t, all[0])
		})
	}
}

// As when containers are made again on one volume.
func TestUsageFollowsItsFolderToNewNames(t *testing.T) {
	t.Parallel()
	args := []string{quota(t), "--data-dir=" + t.TempDir()}
	old, k := proctest.Cluster(t, 3, args...), first(3000)
	k.spend(t, old[0], 7)
	for _, p := range old {
		p.Signal(syscall.SIGTERM)
	}
	for _, p := range old {
		p.Wait()
	}
	renamed := proctest.Cluster(t, 3, args...)
	k.expect(t, renamed[0], 7, 7)
	waitHealthy(t, renamed[0])

	t.Log("after a crash, one node fewer leaves a folder unclaimed")
	time.Sleep(durable)
	killAll(renamed...)
	again := newCluster(t, 3, args...)
	startAll(again[:2]...)
	again[0].Until("the folder to be noticed", func() bool {
		_, output := again[0].Command("status")
		return strings.Contains(output, "no running node has claimed")
	})
	startAll(again...)
	k.expect(t, again[0], 7, 7)
	waitHealthy(t, again[0])
}

func TestUsageIsSafeFromASecondProcessOfOneName(t *testing.T) {
	t.Parallel()
	p, k := proctest.Start(t, quota(t)), first(100)
	k.spend(t, p, 7)
	second := proctest.New(t, append(slices.Clone(p.Args), "--name="+p.Gossip)...)
	second.Dir = p.Dir
	second.Start()
	if second.WaitLog("is already running"); second.Wait() != 1 {
		t.Error("the second process did not fail")
	}
	p.Terminate()
	startAll(p)
	k.expect(t, p, 7, 7)
}
