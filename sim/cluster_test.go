package sim

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/simdisk"
	"github.com/weir/weir/internal/test/simnet"
	"github.com/weir/weir/policy"
)

// recovery is short, so that a run need not wait a minute after each loss.
const recovery = 2 * time.Second

// machine is an address and a disk. One process at a time runs on it.
type machine struct {
	name, ip string
	disk     *simdisk.Disk // nil if it is blank
	skew     atomic.Int64
	process  *process

	// These are for the next process.
	nodeName  string
	zone      string
	memory    int64
	stateless bool
	joinsSelf bool
	policies  func() (*policy.Set, error)
}

type process struct {
	*node.Node
	machine        *machine
	host           *simnet.Host
	paused, killed atomic.Bool
	pauses         atomic.Int32
	calls          atomic.Int32 // in flight
	leaving        atomic.Bool
	gone           chan struct{}
}

func (p *process) serving() bool {
	select {
	case <-p.Ready():
		return !p.paused.Load()
	default:
		return false
	}
}

// cluster is the simulated world. Only the script's goroutine changes it.
type cluster struct {
	t          *testing.T
	rand       *rand.Rand
	net        *simnet.Network
	partitions int
	queue      int // to each member; 0 means the real size
	began      time.Time
	log        lockedBuffer
	background sync.WaitGroup

	machines map[string]*machine
	running  atomic.Pointer[[]*process] // for the traffic
	skewed   atomic.Bool                // some wall clock has stepped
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
	c := &cluster{
		t: t, rand: rand.New(rand.NewPCG(seed, 1)), net: simnet.New(seed), partitions: partitions,
		began: time.Now(), machines: make(map[string]*machine),
	}
	c.publish()
	return c
}

func (c *cluster) now() time.Duration { return time.Since(c.began) }

// must fails the run, which then goes on to close the cluster.
func (c *cluster) must(err error) {
	if c.t.Helper(); err != nil && !c.t.Failed() {
		c.t.Error(err)
	}
}

func (c *cluster) machine(name string) *machine {
	if c.machines[name] == nil {
		c.machines[name] = &machine{name: name, nodeName: name, ip: fmt.Sprint("127.0.0.", len(c.machines)+1), policies: usualPolicies}
	}
	return c.machines[name]
}

func (c *cluster) processes() []*process { return *c.running.Load() }

// holders returns the running processes that are not stateless.
func (c *cluster) holders() []*process {
	return slices.DeleteFunc(slices.Clone(c.processes()), func(p *process) bool { return p.machine.stateless })
}

// anyServing waits for a process that takes requests.
func (c *cluster) anyServing() *process {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if running := c.processes(); len(running) == 0 {
			panic("the script needs a running node here")
		} else if p := running[c.rand.IntN(len(running))]; p.serving() {
			return p
		}
	}
}

func (c *cluster) publish() {
	var running []*process
	for _, name := range slices.Sorted(maps.Keys(c.machines)) {
		if p := c.machines[name].process; p != nil && !p.leaving.Load() && !p.killed.Load() {
			running = append(running, p)
		}
	}
	c.running.Store(&running)
}

// joinList names the first machine and two members, since one may fail. The first
// machine itself, like many a real seed, is told nothing if it has a disk to go by.
func (c *cluster) joinList(m *machine) []string {
	const first = "127.0.0.1"
	running := c.holders()
	switch {
	case m.joinsSelf:
		return []string{m.ip + ":7072"}
	case m.ip == first && (m.disk != nil || len(running) == 0):
		return nil
	}
	c.rand.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
	slices.SortStableFunc(running, func(a, b *process) int { return len(b.Status().Members) - len(a.Status().Members) })
	join := []string{first + ":7072"}
	for _, p := range running[:min(2, len(running))] {
		join = append(join, p.machine.ip+":7072")
	}
	return join
}

func (c *cluster) start(m *machine) {
	if m.process != nil {
		<-m.process.gone
	}
	var cfg node.Config
	var env node.Environment
	var err error
	if cfg.Policies, err = m.policies(); err != nil {
		c.t.Fatal(err)
	}
	host := c.net.Host(m.ip)
	logger := slog.New(slog.NewTextHandler(&c.log, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: c.relativeTime}))
	cfg.Name, cfg.Gossip, cfg.Join, cfg.Logger = m.nodeName, m.ip+":7072", c.joinList(m), logger.With("node", m.name)
	cfg.Memory, cfg.Zone, cfg.Stateless, cfg.Recovery = m.memory, m.zone, m.stateless, recovery
	env.Host, env.Partitions, env.MaxInFlight = host, c.partitions, c.queue
	env.Wall = func() time.Time { return time.Now().Add(time.Duration(m.skew.Load())) }
	if m.disk == nil {
		m.disk = simdisk.New(c.rand.Uint64())
	}
	if !m.stateless {
		env.FS, cfg.DataDir = m.disk.FS(), "data"
	}
	n, err := node.StartIn(env, cfg)
	if err != nil {
		c.t.Fatal(err)
	}
	m.process = &process{Node: n, machine: m, host: host, gone: make(chan struct{})}
	c.publish()
}

func (c *cluster) relativeTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Duration("t", c.now())
	}
	return a
}

// leave is SIGTERM. Like the server, it lets requests in flight finish first.
func (c *cluster) leave(m *machine) {
	p := m.process
	p.leaving.Store(true)
	c.publish()
	c.background.Go(func() {
		defer close(p.gone)
		began := c.now()
		for time.Sleep(time.Microsecond); p.calls.Load() > 0; {
			time.Sleep(time.Millisecond)
		}
		if err := p.Shutdown(context.Background()); err != nil {
			c.t.Errorf("%s: %v", m.name, err)
		}
		if took := c.now() - began; took > 10*time.Second {
			c.t.Errorf("%s took %v to leave", m.name, took)
		}
		fmt.Fprintf(&c.log, "t=%v %s has left\n", c.now(), m.name)
		p.host.Crash()
	})
}

// kill ends a process at once, by kill -9 or a power cut. What is left of it can
// reach neither the network nor the disk.
func (c *cluster) kill(m *machine, powerCut bool) {
	synctest.Wait()
	p := m.process
	p.killed.Store(true)
	if powerCut {
		p.host.Vanish()
		m.disk.PowerCut()
	} else {
		p.host.Crash()
		m.disk.Crash()
	}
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
	holders := len(c.holders())
	for _, p := range c.processes() {
		s, members := p.Status(), holders
		if p.machine.stateless {
			members++ // only it lists itself
		}
		if !s.Ready || !s.Settled || s.Degraded || len(s.Members) != members {
			return false
		}
	}
	return true
}

func (c *cluster) healthy() bool {
	return !slices.ContainsFunc(c.processes(), func(p *process) bool { return len(p.Status().Problems) > 0 })
}

// await reports whether a condition came true within the limit.
func (c *cluster) await(limit time.Duration, condition func() bool) bool {
	for end := c.now() + limit; !condition(); time.Sleep(20 * time.Millisecond) {
		if c.now() > end {
			return false
		}
	}
	return true
}

// moves counts the partitions that the running nodes have given away or taken over.
func (c *cluster) moves() (sum uint64) {
	for _, p := range c.holders() {
		s := p.Status().Partitions
		sum += s.HandOvers + s.Takeovers
	}
	return sum
}

// close ends all processes, and waits out memberlist's last probes.
func (c *cluster) close() {
	for _, p := range c.processes() {
		c.kill(p.machine, false)
	}
	c.background.Wait()
	time.Sleep(5 * time.Second)
}
