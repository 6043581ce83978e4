package disk_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simdisk"
)

var record = flag.String("record", "", "write the fixtures' usage to this new folder, in today's format")

const policies = `
policies:
  bucket:  {limits: [{limit: 60, per: 1h}]}
  fixed:   {limits: [{algorithm: fixed_window, limit: 60, per: 1h}]}
  log:     {limits: [{algorithm: sliding_log, limit: 60, per: 1h}]}
  sliding: {limits: [{algorithm: sliding_window, limit: 60, per: 1h}]}
  monthly: {limits: [{calendar: month, timezone: Europe/Paris, limit: 60}]}
  several:
    strict: true
    limits:
      - {name: rate, limit: 60, per: 1h, burst: 100}
      - {name: daily, calendar: day, limit: 200}
      - {name: exact, algorithm: sliding_log, limit: 300, per: 2h}
`

var (
	names = []string{"bucket", "fixed", "log", "sliding", "monthly", "several"}
	noon  = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
)

// machine is a disk and a wall clock, and the node last started on them. It
// lives in a synctest bubble, so time passes only in a sleep.
type machine struct {
	*node.Node
	t          *testing.T
	disk       *simdisk.Disk
	fs         disk.FS // for the next start, if not the disk's own
	partitions int
	log        logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), text)
}

func onMachine(t *testing.T, test func(*testing.T, *machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, disk: simdisk.New(1), partitions: 8}
		defer m.cut()
		test(t, m)
	})
}

// install copies fixtures to the node's folder.
func (m *machine) install(to func(name string) string, pattern string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(m.t, err)
		writeFile(m.t, m.disk.FS(), to(filepath.Base(path)), data)
	}
}

func (m *machine) start(wall time.Time) {
	began := time.Now()
	env := node.Environment{FS: m.fs, Partitions: m.partitions, Wall: func() time.Time { return wall.Add(time.Since(began)) }}
	if m.fs == nil {
		env.FS = m.disk.FS()
	}
	n, err := node.StartIn(env, node.Config{
		Name: "a", DataDir: "data", Policies: nodetest.Policies(m.t, policies), Logger: slog.New(slog.NewTextHandler(&m.log, nil)),
	})
	must(m.t, err)
	m.Node = n
}

// cut cuts the power, and ends what is left of the node.
func (m *machine) cut() {
	m.disk.PowerCut()
	_ = m.Shutdown(context.Background()) // it cannot write
}

func (m *machine) stop() { must(m.t, m.Shutdown(context.Background())) }

func (m *machine) do(op algo.Op, policy, key string, cost int64) api.Result {
	m.t.Helper()
	res, err := m.Do(context.Background(), op, &api.Request{Policy: policy, Key: key, Cost: cost, Detail: true})
	must(m.t, err)
	return res
}

// use spends 10 under each policy at noon and 30 five minutes later, sets two
// overrides, and lifts a third.
func (m *machine) use() {
	m.start(noon)
	for i, cost := range []int64{10, 30} {
		time.Sleep(time.Duration(i) * 5 * time.Minute)
		for _, policy := range names {
			m.do(algo.Check, policy, "k", cost)
		}
	}
	until := noon.Add(24 * time.Hour)
	for _, o := range []api.Override{{Key: "banned", Until: until}, {Key: "free", Allow: true, Until: until}, {Key: "pardoned", Until: until}, {Key: "pardoned"}} {
		o.Policy = "bucket"
		must(m.t, m.Override(context.Background(), o))
	}
}

var used = noon.Add(5 * time.Minute)

// expect compares, limit by limit, what remains and the time until it all does.
func (m *machine) expect(want map[string]string) {
	m.t.Helper()
	for policy, want := range want {
		res, got := m.do(algo.Peek, policy, "k", 1), []string(nil)
		for _, l := range res.Limits {
			got = append(got, fmt.Sprint(l.Remaining, " for ", l.ResetAfter))
		}
		if got := strings.Join(got, ", "); got != want || res.Degraded {
			m.t.Errorf("%s has %s, degraded %v; want %s", policy, got, res.Degraded, want)
		}
	}
	banned, free, pardoned := m.do(algo.Peek, "bucket", "banned", 1), m.do(algo.Peek, "bucket", "free", 1000), m.do(algo.Peek, "bucket", "pardoned", 1)
	if banned.Reason != api.Blocked || !free.Allowed || !pardoned.Allowed || m.Status().SnapshotError != "" {
		m.t.Errorf("banned %+v\nfree %+v\npardoned %+v\nstatus %+v", banned, free, pardoned, m.Status())
	}
}

// What use leaves at 12:05, and 20 minutes later. March in Paris ends at 22:00 UTC.
var (
	atOnce = map[string]string{
		"bucket": "25 for 35m0s", "fixed": "20 for 55m0s", "log": "20 for 1h0m0s", "sliding": "20 for 1h53m30.000000001s",
		"monthly": "20 for 513h55m0s", "several": "65 for 35m0s, 160 for 11h55m0s, 260 for 2h0m0s",
	}
	later = map[string]string{
		"bucket": "45 for 15m0s", "fixed": "20 for 35m0s", "log": "20 for 40m0s", "sliding": "20 for 1h33m30.000000001s",
		"monthly": "20 for 513h35m0s", "several": "85 for 15m0s, 160 for 11h35m0s, 260 for 1h40m0s",
	}
)

func TestGracefulRestart(t *testing.T) {
	for name, c := range map[string]struct {
		stopped time.Duration
		want    map[string]string
	}{
		"loses nothing":                 {0, atOnce},
		"drains by the time it was off": {20 * time.Minute, later},
		"with the clock set back, mints nothing": {-2 * time.Hour, map[string]string{
			"bucket": atOnce["bucket"], "log": atOnce["log"],
			"fixed": "20 for 2h55m0s", "sliding": "20 for 3h53m30.000000001s", "monthly": "20 for 515h55m0s",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(_ *testing.T, m *machine) {
				m.use()
				m.expect(atOnce)
				for range 2 { // the second start reads what a restored node wrote
					m.stop()
					m.start(used.Add(c.stopped))
					m.expect(c.want)
				}
			})
		})
	}
}

// Stored usage outlives releases, so a fixture is never written again. A new
// format gets another beside them, from -record.
func TestEachFormatStillOpens(t *testing.T) {
	for pattern, to := range map[string]func(string) string{
		"testdata/v1.snapshot": func(string) string { return snapshotPath },
		"testdata/v2/*":        func(name string) string { return "data/a/" + name },
	} {
		onMachine(t, func(t *testing.T, m *machine) {
			m.partitions = 0 // the real number, so that a change to it or to the hash shows
			m.install(to, pattern)
			for range 2 { // the second start reads what the first wrote
				m.start(used.Add(20 * time.Minute))
				m.expect(later)
				m.stop()
			}
			m.start(used.Add(55 * time.Minute))
			if res := m.do(algo.Peek, "log", "k", 1); res.Remaining != 30 {
				t.Errorf("%s: with only the older admission gone, the log has %d left", pattern, res.Remaining)
			}
		})
	}
}

func TestRecordFixture(t *testing.T) {
	if *record == "" {
		t.Skip("pass -record")
	}
	onMachine(t, func(t *testing.T, m *machine) {
		m.partitions = 0
		m.use()
		m.stop()
		must(t, os.Mkdir(*record, 0o755))
		for _, path := range append(glob(t, m.disk.FS(), "*.log"), "data/a/manifest") {
			must(t, os.WriteFile(filepath.Join(*record, filepath.Base(path)), readFile(t, m.disk.FS(), path), 0o644))
		}
	})
}

func TestPowerCutLosesAtMostTwoSeconds(t *testing.T) {
	const step = 100 * time.Millisecond
	for checks := int64(20); checks < 30; checks++ {
		onMachine(t, func(t *testing.T, m *machine) {
			m.start(noon)
			for range checks {
				m.do(algo.Check, "monthly", "k", 1)
				time.Sleep(step)
			}
			m.cut()
			m.start(noon.Add(time.Minute))
			if lost := checks - (60 - m.do(algo.Peek, "monthly", "k", 1).Remaining); lost < 0 || lost >= int64(2*time.Second/step) {
				t.Errorf("a cut after %d checks, one every %v, lost %d", checks, step, lost)
			}
		})
	}
}

// limits checks that a new key gets exactly its limit.
func (m *machine) limits(key string) {
	m.t.Helper()
	if !m.do(algo.Check, "monthly", key, 60).Allowed || m.do(algo.Check, "monthly", key, 1).Allowed {
		m.t.Error("the node does not enforce its limit")
	}
}

func TestChecksDoNotWaitForTheDisk(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		var slow atomic.Bool
		m.fs = hooked{m.disk.FS(), func() error {
			if slow.Load() {
				time.Sleep(10 * time.Second)
			}
			return nil
		}}
		m.start(noon)
		m.limits("first")
		slow.Store(true)
		for i := range 100 {
			began := time.Now()
			if m.limits(fmt.Sprint(i)); time.Since(began) > 0 {
				t.Fatalf("a check took %v", time.Since(began))
			}
			time.Sleep(300 * time.Millisecond)
		}
		slow.Store(false)
		time.Sleep(10 * time.Second)
	})
}

func TestNodeReportsDamageAndGoesOn(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.use()
		m.stop()
		path := glob(t, m.disk.FS(), "*.log")[0]
		file := readFile(t, m.disk.FS(), path)
		file[len(file)-1] ^= 1
		writeFile(t, m.disk.FS(), path, file)
		m.start(used)
		if problem := m.Status().SnapshotError; !strings.Contains(problem, path+" is damaged (a checksum") || m.log.count(`level=ERROR msg="starting without`) != 1 {
			t.Fatalf("the status says %q, and the log:\n%s", problem, &m.log.text)
		}
		// Nobody can tell whose usage was in the block.
		for _, policy := range names {
			if res := m.do(algo.Peek, policy, "k", 1); !res.Degraded {
				t.Errorf("after a loss, the answer is %+v", res)
			}
		}
		if time.Sleep(time.Minute + time.Second); m.do(algo.Peek, "monthly", "k", 1).Degraded {
			t.Error("answers are degraded after the recovery time")
		}
		m.limits("new")
		m.stop()
		if m.start(used); m.Status().SnapshotError != "" || m.do(algo.Peek, "monthly", "new", 1).Allowed {
			t.Errorf("the next start is no good: %+v", m.Status())
		}
	})
}

func TestNodeReportsAFullDiskAndCatchesUp(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.use()
		m.disk.SetCapacity(1)
		for i := range 3 {
			m.limits(fmt.Sprint(i))
			if time.Sleep(2 * time.Second); !strings.Contains(m.Status().SnapshotError, "no space left") {
				t.Fatalf("the status says %q", m.Status().SnapshotError)
			}
		}
		m.disk.SetCapacity(0)
		time.Sleep(2 * time.Second)
		if m.Status().SnapshotError != "" || m.log.count("level=ERROR") != 1 || m.log.count("written again") != 1 {
			t.Fatalf("the status says %q, and the log:\n%s", m.Status().SnapshotError, &m.log.text)
		}
		m.cut()
		if m.start(used); m.do(algo.Peek, "monthly", "0", 1).Allowed || m.do(algo.Peek, "monthly", "k", 1).Remaining != 20 {
			t.Error("usage from before or during the failure was not saved")
		}
	})
}

func TestIdleNodeWritesNothingAndKeepsNoExpiredKey(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.start(noon)
		m.do(algo.Check, "bucket", "a-customer", 1) // which is back in a minute
		time.Sleep(2 * time.Minute)
		for _, path := range glob(t, m.disk.FS(), "*") {
			if bytes.Contains(readFile(t, m.disk.FS(), path), []byte("a-customer")) {
				t.Errorf("%s still has the key", path)
			}
		}
		before := m.disk.Written()
		if time.Sleep(2 * time.Minute); m.disk.Written() != before {
			t.Errorf("it wrote %d bytes", m.disk.Written()-before)
		}
	})
}
