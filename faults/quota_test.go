//go:build linux

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/test/proctest"
)

var full = flag.Bool("full", false, "run the tests of usage and of the disk at the sizes in the docs")

// sized returns a figure for CI, or with -full the one that the docs give.
func sized(small, large int) int {
	if *full {
		return large
	}
	return small
}

const quotaLimit = 1000

// durable is how long after an answer its usage is promised to be on disk.
const durable = 2 * time.Second

// quota returns the flag for a policy that regains nothing during a test.
func quota(t *testing.T) string {
	t.Helper()
	needsFlag(t)
	file := fmt.Sprintf("policies:\n  quota: {strict: true, limits: [{limit: %d, per: 3650d}]}\n", quotaLimit)
	return "--policies=" + writeFile(t, filepath.Join(t.TempDir(), "policies.yaml"), file)
}

// keys is a range of keys of that policy.
type keys struct{ from, to int }

func first(n int) keys { return keys{0, n} }

type standing struct {
	Allowed, Degraded bool
	Remaining         int
}

// check checks each key in batches, and returns the results in order.
func (k keys) check(p *proctest.Process, cost int) ([]standing, error) {
	return k.checkUnder("quota", p, cost)
}

func (k keys) checkUnder(policy string, p *proctest.Process, cost int) ([]standing, error) {
	const batch = 1000
	all := make([]standing, k.to-k.from)
	var callers errgroup.Group
	callers.SetLimit(4)
	for from := k.from; from < k.to; from += batch {
		callers.Go(func() error {
			var checks []string
			for key := from; key < min(from+batch, k.to); key++ {
				checks = append(checks, fmt.Sprintf(`{"policy":%q,"key":"user-%d","cost":%d}`, policy, key, cost))
			}
			status, body, err := p.Post("/v1/batch", `{"checks":[`+strings.Join(checks, ",")+`]}`)
			var reply struct{ Results []standing }
			if err != nil || status != http.StatusOK || json.Unmarshal(body, &reply) != nil || len(reply.Results) != len(checks) {
				return fmt.Errorf("a batch through %s: status %d, %.200s, error %w", p.Gossip, status, body, err)
			}
			copy(all[from-k.from:], reply.Results)
			return nil
		})
	}
	return all, callers.Wait()
}

// spend requires each key to be admitted, and returns how many were degraded.
func (k keys) spend(t *testing.T, p *proctest.Process, cost int) (degraded int) {
	t.Helper()
	results, err := k.check(p, cost)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results {
		if !r.Allowed {
			t.Fatalf("key %d was denied: %+v", k.from+i, r)
		}
		if r.Degraded {
			degraded++
		}
	}
	return degraded
}

// census counts keys by what an answer says of them.
type census map[shown]int

type shown struct {
	used     int
	degraded bool
}

func (k keys) census(t *testing.T, p *proctest.Process) census {
	t.Helper()
	results, err := k.check(p, quotaLimit+1) // which is denied, and so spends nothing
	if err != nil {
		t.Fatal(err)
	}
	c := make(census)
	for _, r := range results {
		c[shown{quotaLimit - r.Remaining, r.Degraded}]++
	}
	return c
}

// expect waits until each key shows exactly that usage, and is not degraded. Up
// to then, none may show less than least without saying that it is degraded.
func (k keys) expect(t *testing.T, p *proctest.Process, least, used int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		c := k.census(t, p)
		if c[shown{used: used}] == k.to-k.from {
			return
		}
		for s := range c {
			if s.used > used || s.used < least && !s.degraded || time.Now().After(deadline) {
				t.Fatalf("want %d used of each key; got %+v", used, c)
			}
		}
	}
}

// newCluster returns processes that will all join each other.
func newCluster(t *testing.T, size int, args ...string) []*proctest.Process {
	all, seeds := make([]*proctest.Process, size), make([]string, size)
	for i := range all {
		all[i] = proctest.New(t, args...)
		seeds[i] = all[i].Gossip
	}
	for _, p := range all {
		p.Args = append(p.Args, "--join="+strings.Join(seeds, ","))
	}
	return all
}

// startAll starts those that are not running, and waits for all to settle.
func startAll(all ...*proctest.Process) {
	for _, p := range all {
		if !p.Running() {
			p.Start()
		}
	}
	proctest.WaitSettled(len(all), all...)
}

func killAll(all ...*proctest.Process) {
	for _, p := range all {
		p.Pause() // so that none sees another go
	}
	for _, p := range all {
		p.Kill()
	}
}

func terminateAll(all ...*proctest.Process) {
	for _, p := range all {
		p.Terminate()
	}
}

// run runs a weir command, and requires its exit code and some of its output.
func run(t *testing.T, p *proctest.Process, code int, text string, args ...string) {
	t.Helper()
	if got, output := p.Command(args...); got != code || !strings.Contains(output, text) {
		t.Fatalf("weir %s: exit code %d, and %q; want %d, and %q", strings.Join(args, " "), got, output, code, text)
	}
}

// waitHealthy waits until weir status says that nothing needs an operator.
func waitHealthy(t *testing.T, p *proctest.Process) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if code, _ := p.Command("status"); code == 0 {
			return
		}
	}
	run(t, p, 0, "", "status")
}
