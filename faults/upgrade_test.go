//go:build linux

package faults

import (
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

func TestUpgradeKeepsTheReleasedClustersUsage(t *testing.T) {
	for name, stop := range map[string]func([]*proctest.Process){
		"stopped at once": func(all []*proctest.Process) {
			for _, p := range all {
				p.Signal(syscall.SIGTERM)
			}
			for _, p := range all {
				p.Wait()
			}
		},
		"stopped in turn": func(all []*proctest.Process) { terminateAll(all...) },
		"killed": func(all []*proctest.Process) {
			time.Sleep(6 * time.Second) // it saved every 5 s
			killAll(all...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all, k := newCluster(t, 3, quota(t)), first(10_000)
			for _, p := range all {
				p.Binary = proctest.Released(t)
			}
			startAll(all...)
			k.spend(t, all[0], 100)
			all[2].Kill() // so that its snapshots have several lines
			startAll(all...)
			k.spend(t, all[0], 10)
			stop(all)
			for _, p := range all {
				p.Binary = ""
			}
			startAll(all...)
			k.expect(t, all[0], 110, 110)
			waitHealthy(t, all[0])

			t.Log("the snapshots are not counted again")
			k.spend(t, all[0], 1)
			time.Sleep(durable)
			killAll(all...)
			startAll(all...)
			k.expect(t, all[0], 111, 111)
		})
	}
}

func TestUpgradedAndReleasedNodesRefuseEachOther(t *testing.T) {
	for _, joinerIsNew := range []bool{true, false} {
		old, current := proctest.New(t, quota(t)), proctest.New(t, quota(t))
		old.Binary = proctest.Released(t)
		seed, joiner := old, current
		if !joinerIsNew {
			seed, joiner = current, old
		}
		startAll(seed)
		joiner.Args = append(joiner.Args, "--join="+seed.Gossip)
		joiner.Start()
		current.WaitLog("it runs an older release of Weir")
		old.WaitLog("it speaks another protocol version")
		for _, p := range []*proctest.Process{old, current} {
			if status, err := p.Status(); err != nil || len(status.Members) != 1 {
				t.Errorf("%s has the members %v, error %v", p.Gossip, status.Members, err)
			}
		}
	}
}
