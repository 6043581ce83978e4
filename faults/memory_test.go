//go:build linux

package faults

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

// fillTo exhausts keys until the nodes' memory is that full.
func fillTo(t *testing.T, all []*proctest.Process, share float64, step int) (k keys) {
	for fullness(t, all) < share {
		keys{k.to, k.to + step}.spend(t, all[0], quotaLimit)
		k.to += step
	}
	return k
}

func TestMemoryNearlyFullLosesNoKeyToACrash(t *testing.T) {
	all := proctest.Cluster(t, 3, quota(t), fmt.Sprintf("--memory=%dMiB", sized(8, 64)))
	k := fillTo(t, all, 0.78, sized(500, 4000))
	run(t, all[0], 3, "would not fit after the loss of one node", "status")
	all[2].Kill()
	proctest.WaitSettled(2, all[:2]...)
	k.expect(t, all[0], quotaLimit, quotaLimit)
	run(t, all[0], 3, "has no backup for", "status")
	startAll(all...)
	k.expect(t, all[2], quotaLimit, quotaLimit)
	t.Logf("%d keys, none lost", k.to)
}

func TestMemoryOfASmallPeerCostsNoKey(t *testing.T) {
	policies, small := quota(t), sized(2, 16)
	all := proctest.Cluster(t, 3, policies, fmt.Sprintf("--memory=%dMiB", 8*small))
	k := fillTo(t, all, 0.4, sized(2000, 16000))
	all = append(all, proctest.New(t, policies, fmt.Sprintf("--memory=%dMiB", small), "--join="+all[0].Gossip))
	startAll(all...)
	k.expect(t, all[3], quotaLimit, quotaLimit)
	for _, p := range all {
		p.Terminate()
		startAll(all...)
	}
	k.expect(t, all[3], quotaLimit, quotaLimit)
	t.Logf("%d keys, none lost", k.to)
}

func TestMemoryFloodedWithInventedKeysKeepsTheCustomers(t *testing.T) {
	needsFlag(t)
	const monthly = "{limits: [{limit: 1000, calendar: year}]}"
	file := "policies: {quota: " + monthly + ", other: " + monthly + ", daily: {limits: [{limit: 1, per: 1d}]}, brief: {limits: [{limit: 1, per: 1m}]}}"
	policies := "--policies=" + writeFile(t, filepath.Join(t.TempDir(), "policies.yaml"), file)
	for _, flooded := range []string{"quota", "other", "daily", "brief"} {
		t.Run(flooded, func(t *testing.T) {
			all, customers := proctest.Cluster(t, 3, policies, fmt.Sprintf("--memory=%dMiB", sized(4, 16))), first(3000)
			customers.spend(t, all[0], 300)
			if _, err := (keys{customers.to, customers.to + sized(120_000, 600_000)}).checkUnder(flooded, all[0], 1); err != nil {
				t.Fatal(err)
			}
			customers.expect(t, all[1], 300, 300)
			time.Sleep(1100 * time.Millisecond) // for the sweep that notes evictions
			if status, err := all[0].Status(); err != nil || status.Memory.Evicted == 0 {
				t.Fatalf("the flood did not fill the memory: %+v, %v", status.Memory, err)
			}
			if flooded == "brief" {
				waitHealthy(t, all[0])
			} else {
				run(t, all[0], 3, "evicted protected keys", "status")
			}
		})
	}
}

func TestMemoryTooSmallForAllCustomersIsNeverSilent(t *testing.T) {
	p := proctest.Start(t, quota(t), "--memory=8MiB")
	fit := fillTo(t, []*proctest.Process{p}, 0.98, 500)
	keys{fit.to, fit.to * 112 / 100}.spend(t, p, quotaLimit)
	results, err := first(fit.to*112/100).check(p, quotaLimit)
	if err != nil {
		t.Fatal(err)
	}
	again := 0
	for i, r := range results {
		if r.Allowed && !r.Degraded {
			t.Fatalf("key %d was admitted twice, and the answer was not degraded", i)
		} else if r.Allowed {
			again++
		}
	}
	t.Logf("%d of %d keys were admitted again, all as degraded", again, len(results))
	time.Sleep(1100 * time.Millisecond) // for the sweep that notes evictions
	run(t, p, 3, "evicted protected keys", "status")
}
