//go:build linux

package faults

import (
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/client"
	"github.com/weir/weir/internal/test/proctest"
)

// running is a cluster of processes under traffic.
type running struct {
	*traffic
	all []*proctest.Process
}

// startRunning starts a seed that is given no one to join, and the rest joining it.
func startRunning(t *testing.T, size int, args ...string) *running {
	seed := proctest.Start(t, args...)
	r := &running{newTraffic(t), []*proctest.Process{seed}}
	r.add(seed)
	r.expect(true, seed)
	r.join(size-1, args...)
	return r
}

func (r *running) join(count int, args ...string) {
	var joiners []*proctest.Process
	for range count {
		joiners = append(joiners, proctest.New(r.t, append(slices.Clone(args), "--join="+r.all[0].Gossip)...))
	}
	r.all = append(r.all, joiners...)
	r.add(joiners...)
	r.start(joiners...)
}

// start starts processes at once, and waits for the whole cluster to settle.
func (r *running) start(some ...*proctest.Process) {
	for _, p := range some {
		p.Start()
	}
	for _, p := range some {
		p.WaitReady()
		r.expect(true, p)
	}
	r.settle()
}

// settle waits for the running processes, and lets some traffic pass.
func (r *running) settle() {
	up := slices.DeleteFunc(slices.Clone(r.all), func(p *proctest.Process) bool { return !p.Running() })
	proctest.WaitSettled(len(up), up...)
	time.Sleep(500 * time.Millisecond)
}

func (r *running) terminate(some ...*proctest.Process) {
	r.expect(false, some...)
	began := time.Now()
	for _, p := range some {
		p.Signal(syscall.SIGTERM)
	}
	for _, p := range some {
		if code := p.Wait(); code != 0 || time.Since(began) > 10*time.Second {
			r.t.Errorf("%s ended with code %d, %v after SIGTERM", p.Gossip, code, time.Since(began))
		}
	}
}

func (r *running) pause(p *proctest.Process, d time.Duration) {
	r.fail(p, p.Pause)
	time.Sleep(d)
	p.Resume()
	r.expect(true, p)
	r.settle()
}

func TestCountsSurviveEachFault(t *testing.T) {
	flag := hourly(t)
	r := startRunning(t, 2, flag)
	t.Log("three join at once")
	r.join(3, flag)
	t.Log("a rolling restart")
	for _, p := range r.all {
		r.terminate(p)
		r.start(p)
	}
	t.Log("kill -9 with an instant restart, the seed's too")
	for _, p := range r.all[:3] {
		r.fail(p, p.Kill)
		r.start(p)
	}
	t.Log("kill -9")
	r.fail(r.all[4], r.all[4].Kill)
	r.settle()
	t.Log("SIGSTOP for 10 s")
	r.pause(r.all[1], 10*time.Second)
	t.Log("two leave at once")
	r.terminate(r.all[2:4]...)
	r.settle()
	r.start(r.all[2:]...)
	t.Log("all stop at once, and start again")
	r.terminate(r.all...)
	r.start(r.all...)
	r.audit(r.all[0])
}

func TestSaturatedMachineStaysExact(t *testing.T) {
	const held = 60 * time.Second
	r := startRunning(t, 3, hourly(t))
	before := moves(t, r.all)
	for range 2 * runtime.NumCPU() {
		spinner := exec.CommandContext(t.Context(), "sh", "-c", "while :; do :; done")
		spinner.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if err := spinner.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = spinner.Wait() }) // it is killed
	}
	flooded := r.flood(r.connect(client.Config{Addrs: []string{r.all[0].GRPC}}), 512, 0)
	time.Sleep(held)
	r.audit(r.all[0])
	t.Logf("meanwhile %d checks a second of a wide limit", flooded.Load()/int64(held/time.Second))
	if after := moves(t, r.all); after != before {
		t.Errorf("custody moved %d times", after-before)
	}
	for _, p := range r.all {
		if strings.Contains(p.Logs(), "member is silent") {
			t.Errorf("%s took a member for silent", p.Gossip)
		}
	}
}

// connect returns a Go client, which lasts as long as the traffic.
func (r *running) connect(cfg client.Config) *client.Client {
	c, err := client.New(cfg)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		r.stop()
		c.Close()
	})
	return c
}

// flood has callers check a wide limit through the Go client, which must never
// fail, until the traffic stops. It returns their count of checks.
func (r *running) flood(c *client.Client, callers int, pause time.Duration) *atomic.Int64 {
	var count atomic.Int64
	for caller := range callers {
		r.callers.Go(func() {
			for i := caller * 1000; !r.done.Load(); i++ {
				req := client.Request{Policy: "wide", Key: strconv.Itoa(i % 50_000)}
				results, err := c.Batch(r.t.Context(), []client.Request{req, {Policy: "wide", Key: "shared"}}[:1+i%16/15], true)
				if r.t.Context().Err() != nil {
					return
				}
				if err != nil || !results[0].Allowed || results[0].Degraded {
					r.t.Errorf("%s: the client got %+v, error %v", time.Now().Format(time.StampMilli), results, err)
					return
				}
				count.Add(1)
				time.Sleep(pause)
			}
		})
	}
	return &count
}

func moves(t *testing.T, all []*proctest.Process) (sum uint64) {
	for _, p := range all {
		status, err := p.Status()
		if err != nil {
			t.Fatal(err)
		}
		sum += status.Partitions.HandOvers + status.Partitions.Takeovers
	}
	return sum
}
