package snapshot_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
)

var record = flag.String("record", "", "write the fixture's usage to this new file, in today's format")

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
	dir        string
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
	synctest.Test(t, func(t *testing.T) { test(t, &machine{t: t, dir: t.TempDir(), partitions: 8}) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func (m *machine) path() string { return filepath.Join(m.dir, "a", "snapshot") }

// newDisk gives the next node a disk that has only this snapshot.
func (m *machine) newDisk(snapshot []byte) {
	m.dir = m.t.TempDir()
	must(m.t, os.Mkdir(filepath.Dir(m.path()), 0o700))
	must(m.t, os.WriteFile(m.path(), snapshot, 0o600))
}

func (m *machine) start(wall time.Time) {
	began := time.Now()
	m.Node = nodetest.StartConfig(m.t, node.Config{
		Name: "a", DataDir: m.dir, Policies: nodetest.Policies(m.t, policies), Logger: slog.New(slog.NewTextHandler(&m.log, nil)),
		Environment: keeper.Environment{Partitions: m.partitions, Wall: func() time.Time { return wall.Add(time.Since(began)) }},
	})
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

// Snapshots outlive releases, so the fixture is never written again. A new
// format gets another beside it, from -record.
func TestVersion1StillOpens(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.partitions = 0 // the real number, so that a change to it or to the hash shows
		if *record != "" {
			m.use()
			m.stop()
			must(t, os.WriteFile(*record, read(t, m.path()), 0o644))
		}
		m.newDisk(read(t, "testdata/v1.snapshot"))
		m.start(used.Add(20 * time.Minute))
		m.expect(later)
		time.Sleep(35 * time.Minute)
		if res := m.do(algo.Peek, "log", "k", 1); res.Remaining != 30 {
			t.Errorf("with only the older admission gone, the log has %d left", res.Remaining)
		}
	})
}

func TestPowerCutLosesAtMostTenSeconds(t *testing.T) {
	onMachine(t, func(t *testing.T, m *machine) {
		m.start(noon)
		for second := int64(1); second <= 30; second++ {
			m.do(algo.Check, "monthly", "k", 1)
			time.Sleep(time.Second - time.Millisecond)
			after := &machine{t: t, dir: t.TempDir(), partitions: m.partitions}
			if data, err := os.ReadFile(m.path()); err == nil {
				after.newDisk(data)
				must(t, os.WriteFile(after.path()+".partial", data[:len(data)/2], 0o600))
			}
			after.start(noon.Add(time.Minute))
			if kept := 60 - after.do(algo.Peek, "monthly", "k", 1).Remaining; kept < second-10 || kept > second {
				t.Fatalf("a cut after %d s of one check a second kept %d", second, kept)
			}
			after.stop()
		}
	})
}

// limits checks that a new key gets exactly its limit.
func (m *machine) limits(key string) {
	m.t.Helper()
	if !m.do(algo.Check, "monthly", key, 60).Allowed || m.do(algo.Check, "monthly", key, 1).Allowed {
		m.t.Error("the node does not enforce its limit")
	}
}

func TestDamagedSnapshotIsSetAside(t *testing.T) {
	flip := func(b []byte, i int) []byte { b[i] ^= 0x10; return b }
	for name, c := range map[string]struct {
		damage func([]byte) []byte
		cause  string
	}{
		"empty":             {func([]byte) []byte { return nil }, "not a snapshot"},
		"another file":      {func([]byte) []byte { return []byte(policies) }, "not a snapshot"},
		"another version":   {func(b []byte) []byte { b[8] = 2; return b }, "format version 2"},
		"cut in half":       {func(b []byte) []byte { return b[:len(b)/2] }, "ends too soon"},
		"no end":            {func(b []byte) []byte { return b[:len(b)-10] }, "ends too soon"},
		"a flipped bit":     {func(b []byte) []byte { return flip(b, len(b)-11) }, "checksum"},
		"a flipped length":  {func(b []byte) []byte { return flip(b, 12) }, "ends too soon"},
		"zeros for a block": {func(b []byte) []byte { return slices.Concat(b[:19], make([]byte, 64), b[len(b)-10:]) }, "blank"},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(t *testing.T, m *machine) {
				m.use()
				m.stop()
				damaged := c.damage(read(t, m.path()))
				for round := 1; round <= 2; round++ {
					must(t, os.WriteFile(m.path(), damaged, 0o600))
					m.start(used)
					m.limits("new")
					time.Sleep(11 * time.Second)
					aside, _ := filepath.Glob(m.path() + ".damaged-*")
					if len(aside) != round || !bytes.Equal(read(t, aside[0]), damaged) {
						t.Fatalf("set aside: %q", aside)
					}
					problem := m.Status().SnapshotError
					if !strings.Contains(problem, c.cause) || !strings.Contains(problem, aside[round-1]) || m.log.count("level=ERROR msg=\"starting without") != round {
						t.Fatalf("the status says %q, and the log:\n%s", problem, &m.log.text)
					}
					m.stop()
				}
				if m.start(used); m.Status().SnapshotError != "" || m.do(algo.Peek, "monthly", "new", 1).Allowed {
					t.Errorf("the next snapshot is no good: %+v", m.Status())
				}
			})
		})
	}
}

func TestFailedWriteLeavesTheOldSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		obstruct func(t *testing.T, partial string) error
		cause    string
	}{
		"a folder in the way": {func(_ *testing.T, partial string) error { return os.Mkdir(partial, 0o700) }, "snapshot.partial"},
		"a full disk": {func(t *testing.T, partial string) error {
			if _, err := os.Stat("/dev/full"); err != nil {
				t.Skip(err)
			}
			return os.Symlink("/dev/full", partial)
		}, "no space left"},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(t *testing.T, m *machine) {
				m.use()
				time.Sleep(6 * time.Second)
				old, partial := read(t, m.path()), m.path()+".partial"
				for i := range 3 {
					must(t, c.obstruct(t, partial))
					m.limits(fmt.Sprint(i))
					time.Sleep(5 * time.Second)
					if problem := m.Status().SnapshotError; !strings.Contains(problem, c.cause) || !bytes.Equal(read(t, m.path()), old) {
						t.Fatalf("the old snapshot has changed, or the status is wrong: %q", problem)
					}
					must(t, os.RemoveAll(partial))
				}
				time.Sleep(5 * time.Second)
				if m.Status().SnapshotError != "" || m.log.count("level=ERROR") != 1 || m.log.count(c.cause) != 1 || m.log.count("written again") != 1 {
					t.Fatalf("the status says %q, and the log:\n%s", m.Status().SnapshotError, &m.log.text)
				}
				m.newDisk(read(t, m.path()))
				if m.start(used); m.do(algo.Peek, "monthly", "2", 1).Allowed {
					t.Error("usage from during the failure was never saved")
				}
			})
		})
	}
}

func TestUnwritableDirectoryStopsTheStart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := node.Start(node.Config{DataDir: file}); err == nil || !strings.Contains(err.Error(), "--data-dir") {
		t.Errorf("got %v", err)
	}
}
