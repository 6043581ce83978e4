//go:build linux

package faults

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

func TestMembersOfAWholeZoneDieUnderTraffic(t *testing.T) {
	policies := hourly(t)
	r := startRunning(t, 2, policies, "--zone=a")
	r.join(2, policies, "--zone=b")
	r.join(2, policies, "--zone=c")
	for _, zone := range [][]*proctest.Process{r.all[2:4], r.all[4:]} {
		r.expect(false, zone[1])
		r.fail(zone[0], func() { killAll(zone...) })
		r.settle()
		r.start(zone...)
	}
	r.audit(r.all[0])
}

func TestMembersThatDieAreMissedUntilTheyAreForgotten(t *testing.T) {
	all := proctest.Cluster(t, 3, quota(t))
	waitHealthy(t, all[0])
	for dead := 2; dead > 0; dead-- {
		all[dead].Kill()
		proctest.WaitSettled(dead, all[:dead]...)
		run(t, all[0], 3, all[dead].Gossip+", ", "status")
	}
	run(t, all[0], 1, "no member called", "forget", all[0].Gossip)
	run(t, all[0], 0, "no longer waits", "forget", all[1].Gossip)
	run(t, all[0], 3, "misses "+all[2].Gossip, "status")
	run(t, all[0], 0, "no longer waits", "forget", all[2].Gossip)
	waitHealthy(t, all[0])
}

func TestMembersThatAreStatelessDieWithoutATrace(t *testing.T) {
	policies := hourly(t)
	r := startRunning(t, 3, policies)
	before := moves(t, r.all)
	stateless := startStateless(t, 5, r.all[0], policies)
	r.add(stateless...)
	r.expect(true, stateless...)
	for _, p := range stateless {
		time.Sleep(300 * time.Millisecond)
		r.fail(p, p.Kill)
	}
	r.settle()
	if moved := moves(t, r.all) - before; moved > 0 {
		t.Errorf("%d partitions moved", moved)
	}
	waitHealthy(t, r.all[0])
	r.audit(r.all[0])
}

func startStateless(t *testing.T, count int, seed *proctest.Process, args ...string) (all []*proctest.Process) {
	for range count {
		all = append(all, proctest.Start(t, append(slices.Clone(args), "--stateless", "--join="+seed.Gossip)...))
	}
	return all
}

var idle = flag.Duration("idle", 0, "how long TestIdleCost measures each cluster for")

// TestIdleCost only measures. The figures are in docs/performance.md.
func TestIdleCost(t *testing.T) {
	if *idle == 0 {
		t.Skip("pass -idle 20s")
	}
	for name, binary := range map[string]string{"first release": proctest.Released(t), "this release": ""} {
		t.Run(name, func(t *testing.T) {
			all := newCluster(t, 20)
			for _, p := range all {
				p.Binary = binary
			}
			startAll(all...)
			logIdleCost(t, map[string][]*proctest.Process{"each of 20 holders": all})
		})
	}
	for _, count := range []int{3, 100} {
		t.Run(fmt.Sprint(count, " stateless"), func(t *testing.T) {
			holders := proctest.Cluster(t, 3)
			logIdleCost(t, map[string][]*proctest.Process{"each of 3 holders": holders, "each stateless member": startStateless(t, count, holders[0])})
		})
	}
}

func logIdleCost(t *testing.T, groups map[string][]*proctest.Process) {
	total := func(all []*proctest.Process) (cpu time.Duration, sent int64) {
		for _, p := range all {
			_, bytes := written(t, p)
			cpu, sent = cpu+cpuTime(p), sent+bytes
		}
		return cpu, sent
	}
	time.Sleep(*idle) // until what the start set going has died down
	var reports []func()
	for name, all := range groups {
		cpuBefore, sentBefore := total(all)
		reports = append(reports, func() {
			cpu, sent := total(all)
			seconds := idle.Seconds() * float64(len(all))
			t.Logf("%s: %.3f%% of a core, and %.0f bytes a second written", name, 100*(cpu-cpuBefore).Seconds()/seconds, float64(sent-sentBefore)/seconds)
		})
	}
	time.Sleep(*idle)
	for _, report := range reports {
		report()
	}
}

// cpuTime sums the scheduler's figures, which are finer than those of /proc/PID/stat.
func cpuTime(p *proctest.Process) (sum time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID())) // the pattern is well formed
	for _, path := range threads {
		var running int64
		if text, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(text), &running)
		}
		sum += time.Duration(running)
	}
	return sum
}
