//go:build linux

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/proctest"
)

var enabled = flag.Bool("faults", false, "run the tests of faults on real processes")

func TestMain(m *testing.M) { proctest.Main(m) }

func needsFlag(t *testing.T) {
	t.Helper()
	if !*enabled {
		t.Skip("needs the machine to itself: pass -faults")
	}
}

const limit = 10

var algorithms = []string{"token_bucket", "fixed_window", "sliding_log", "sliding_window"}

// policies gives each algorithm a policy of its name, and adds a wide one.
func policies(per string, wide int) string {
	file := fmt.Sprintf("policies:\n  wide: {limits: [{limit: %d, per: 1s}]}\n", wide)
	for _, name := range algorithms {
		file += fmt.Sprintf("  %s: {limits: [{algorithm: %[1]s, limit: %d, per: %s}]}\n", name, limit, per)
	}
	return file
}

// writeFile replaces a file in one step, as a deployment would.
func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	return path
}

// hourly returns the flag for limits of 10 an hour, once the test has the time
// to end within this hour's windows. A bucket gains a token in six minutes.
func hourly(t *testing.T) string {
	t.Helper()
	needsFlag(t)
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < 3*time.Minute {
		time.Sleep(left + time.Second)
	}
	return "--policies=" + writeFile(t, filepath.Join(t.TempDir(), "policies.yaml"), policies("1h", 1e9))
}

type usage struct {
	policy string
	key    int
}

// tally is what callers saw of one key.
type tally struct {
	admitted int
	// doubtful counts the checks that were in flight when a node failed. Each
	// may have been counted once more than it was admitted.
	doubtful int
}

// traffic checks an ever growing set of keys, so that a fault meets keys that
// are new, half used and exhausted.
type traffic struct {
	t       *testing.T
	began   time.Time
	done    atomic.Bool
	callers sync.WaitGroup
	faults  atomic.Int64 // odd while a node is failing

	mu      sync.Mutex
	tallies map[usage]tally
	checks  int
	slowest time.Duration
	// live has a process's generation while it must answer well, and else 0.
	live        map[*proctest.Process]int
	generations int
}

// keysPerSecond is how fast the set grows. Old keys fall out of use.
const keysPerSecond = 10

func newTraffic(t *testing.T) *traffic {
	tr := &traffic{t: t, began: time.Now(), tallies: make(map[usage]tally), live: make(map[*proctest.Process]int)}
	t.Cleanup(tr.stop)
	return tr
}

// add sends checks to each process for good, whether or not it is up.
func (tr *traffic) add(all ...*proctest.Process) {
	for _, p := range all {
		for range 3 {
			tr.callers.Go(func() {
				for !tr.done.Load() {
					tr.check(p, tr.pick())
					time.Sleep(5 * time.Millisecond)
				}
			})
		}
	}
}

func (tr *traffic) pick() usage {
	newest := int(time.Since(tr.began).Seconds() * keysPerSecond)
	back := rand.IntN([]int{keysPerSecond, 60 * keysPerSecond}[rand.IntN(2)])
	return usage{algorithms[rand.IntN(len(algorithms))], max(0, newest-back)}
}

// expect says whether the processes are live from now on.
func (tr *traffic) expect(live bool, all ...*proctest.Process) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, p := range all {
		if tr.live[p] = 0; live {
			tr.generations++
			tr.live[p] = tr.generations
		}
	}
}

// fail makes a live process fail.
func (tr *traffic) fail(p *proctest.Process, how func()) {
	tr.expect(false, p)
	tr.faults.Add(1)
	how()
	tr.faults.Add(1)
}

type answer struct{ Allowed, Degraded bool }

func ask(p *proctest.Process, u usage) (a answer, err error) {
	status, body, err := p.Post("/v1/check", fmt.Sprintf(`{"policy":%q,"key":"%d"}`, u.policy, u.key))
	switch {
	case err != nil:
		return a, err
	case status != http.StatusOK && status != http.StatusTooManyRequests:
		return a, fmt.Errorf("status %d: %s", status, body)
	}
	return a, json.Unmarshal(body, &a)
}

func (tr *traffic) check(p *proctest.Process, u usage) {
	tr.mu.Lock()
	generation := tr.live[p]
	tr.mu.Unlock()
	faults, began := tr.faults.Load(), time.Now()
	a, err := ask(p, u)
	took := time.Since(began)

	tr.mu.Lock()
	defer tr.mu.Unlock()
	tally := tr.tallies[u]
	if a.Allowed {
		tally.admitted++
	}
	if faults%2 == 1 || faults != tr.faults.Load() {
		tally.doubtful++
	}
	tr.tallies[u] = tally
	if generation == 0 || generation != tr.live[p] {
		return
	}
	tr.checks, tr.slowest = tr.checks+1, max(tr.slowest, took)
	if err != nil || a.Degraded || took > time.Second {
		tr.t.Errorf("%s: %v through %s: %+v after %v, error %v", began.Format(time.StampMilli), u, p.Gossip, a, took, err)
	}
}

func (tr *traffic) stop() {
	tr.done.Store(true)
	tr.callers.Wait()
}

// audit stops the traffic, uses up what is left of each key, and requires the
// total to be the limit: never more, and less only by what was in doubt.
func (tr *traffic) audit(through *proctest.Process) {
	tr.t.Helper()
	tr.stop()
	short := 0
	for u, tally := range tr.tallies {
		for a := (answer{Allowed: true}); a.Allowed && tally.admitted <= limit; {
			var err error
			if a, err = ask(through, u); err != nil {
				tr.t.Fatal(err)
			} else if a.Allowed {
				tally.admitted++
			}
		}
		if tally.admitted > limit || tally.admitted < limit-tally.doubtful {
			tr.t.Errorf("%v: %d admitted, with %d in doubt; want %d", u, tally.admitted, tally.doubtful, limit)
		}
		short += limit - tally.admitted
	}
	if tr.checks == 0 {
		tr.t.Error("no check reached a live node")
	}
	tr.t.Logf("%d checks on live nodes, the slowest in %v; %d keys, none over its limit unless shown, and %d admissions short in all",
		tr.checks, tr.slowest.Round(time.Millisecond), len(tr.tallies), short)
}
