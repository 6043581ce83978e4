package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/simnet"
	"github.com/weir/weir/policy"
)

// recovery is short, so that a run need not wait a minute after each loss.
const recovery = 2 * time.Second

// machine is a name, an address and a disk. One process at a time runs on it.
type machine struct {
	name, ip string
	disk     string // empty if it is blank
	skew     atomic.Int64
	process  *process
}

type process struct {
	*node.Node
	name           string
	host           *simnet.Host
	paused, killed atomic.Bool
	pauses         atomic.Int32
	leaving        atomic.Bool
	gone           chan struct{}
}

// cluster is the simulated world. Only the script's goroutine changes it.
type cluster struct {
	t          *testing.T
	rand       *rand.Rand
	net        *simnet.Network
	policies   *policy.Set
	partitions int
	began      time.Time
	dir        string
	log        lockedBuffer
	background sync.WaitGroup

	machines map[string]*machine
	running  atomic.Pointer[[]*process] // for the traffic
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func newCluster(t *testing.T, seed uint64, partitions int) *cluster {
	set, err := policies()
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{
		t: t, rand: rand.New(rand.NewPCG(seed, 1)), net: simnet.New(seed), policies: set, partitions: partitions,
		began: time.Now(), dir: t.TempDir(), machines: make(map[string]*machine),
	}
	c.publish()
	return c
}

func (c *cluster) now() time.Duration { return time.Since(c.began) }

func (c *cluster) machine(name string) *machine {
	if c.machines[name] == nil {
		c.machines[name] = &machine{name: name, ip: fmt.Sprint("127.0.0.", len(c.machines)+1)}
	}
	return c.machines[name]
}

func (c *cluster) processes() []*process { return *c.running.Load() }

func (c *cluster) publish() {
	var running []*process
	for _, name := range slices.Sorted(maps.Keys(c.machines)) {
		if p := c.machines[name].process; p != nil && !p.leaving.Load() && !p.killed.Load() {
			running = append(running, p)
		}
	}
	c.running.Store(&running)
}

// start runs a process on a machine. It is told to join the first machine and
// two members, since one may fail. The first machine itself, like many a real
// seed, is told nothing if it has a snapshot to go by.
func (c *cluster) start(m *machine) {
	if m.process != nil {
		<-m.process.gone
	}
	var join []string
	if first := m.ip == "127.0.0.1"; !first || m.disk == "" && len(c.processes()) > 0 {
		join = []string{"127.0.0.1:7072"}
		running := slices.Clone(c.processes())
		c.rand.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
		slices.SortStableFunc(running, func(a, b *process) int { return len(b.Status().Members) - len(a.Status().Members) })
		for _, p := range running[:min(2, len(running))] {
			join = append(join, c.machines[p.name].ip+":7072")
		}
	}
	if m.disk == "" {
		m.disk = c.newDisk()
	}
	host := c.net.Host(m.ip)
	logger := slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: c.relativeTime}))
	n, err := node.StartIn(node.Environment{
		Host: host, Partitions: c.partitions,
		Wall: func() time.Time { return time.Now().Add(time.Duration(m.skew.Load())) },
	}, node.Config{
		Policies: c.policies, Name: m.name, Gossip: m.ip + ":7072", Join: join, DataDir: m.disk,
		Recovery: recovery, Logger: logger.With("node", m.name),
	})
	if err != nil {
		c.t.Fatal(err)
	}
	m.process = &process{Node: n, name: m.name, host: host, gone: make(chan struct{})}
	c.publish()
}

func (c *cluster) relativeTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Duration("t", c.now())
	}
	return a
}

func (c *cluster) newDisk() string {
	dir, err := os.MkdirTemp(c.dir, "")
	if err != nil {
		c.t.Fatal(err)
	}
	return dir
}

// leave is SIGTERM. Like the server, it lets requests in flight finish first.
func (c *cluster) leave(m *machine, drain func(*process)) {
	p := m.process
	p.leaving.Store(true)
	c.publish()
	c.background.Go(func() {
		defer close(p.gone)
		began := c.now()
		drain(p)
		if err := p.Shutdown(context.Background()); err != nil {
			c.t.Errorf("%s: %v", p.name, err)
		}
		if took := c.now() - began; took > 10*time.Second {
			c.t.Errorf("%s took %v to leave", p.name, took)
		}
		p.host.Crash()
	})
}

// kill ends a process at once, by one of its host's ways. What is left of it
// can reach neither the network nor the disk that its successor gets.
func (c *cluster) kill(m *machine, how func(*simnet.Host)) {
	synctest.Wait()
	p, disk := m.process, c.newDisk()
	file := filepath.Join(m.name, "snapshot")
	err := errors.Join(os.Mkdir(filepath.Join(disk, m.name), 0o700), os.Link(filepath.Join(m.disk, file), filepath.Join(disk, file)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.t.Fatal(err)
	}
	m.disk = disk
	p.killed.Store(true)
	how(p.host)
	close(p.gone)
	c.publish()
	fmt.Fprintf(&c.log, "t=%v %s is dead; its later lines are from beyond\n", c.now(), m.name)
	c.background.Go(func() {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = p.Shutdown(ended) // nothing reads what it writes now
	})
}

// settled reports whether all running nodes are settled, as one cluster.
func (c *cluster) settled() bool {
	running := c.processes()
	for _, p := range running {
		if s := p.Status(); !s.Ready || !s.Settled || s.Degraded || len(s.Members) != len(running) {
			return false
		}
	}
	return true
}

// settle waits for that, and reports whether it came within the limit.
func (c *cluster) settle(limit time.Duration) bool {
	for end := c.now() + limit; !c.settled(); time.Sleep(20 * time.Millisecond) {
		if c.now() > end {
			return false
		}
	}
	return true
}

// close ends all processes, and waits out memberlist's last probes.
func (c *cluster) close() {
	for _, p := range c.processes() {
		c.kill(c.machines[p.name], (*simnet.Host).Crash)
	}
	c.background.Wait()
	time.Sleep(5 * time.Second)
}
