package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/test/simnet"
)

// A script has one step a line; # starts a comment.
//
//	start a b       start a process on each machine, with its disk if it has one
//	leave a b       SIGTERM
//	crash a b       kill -9
//	vanish a b      a power cut: like a crash, but connections hang
//	wipe a          give a stopped machine a blank disk
//	pause a         SIGSTOP
//	resume a        SIGCONT
//	split a b / c   cut the network between the sides
//	cut a b         cut it from a to b only
//	loss 0.02       lose that share of all traffic
//	heal            end all cuts and loss
//	delay 1ms 20ms  make each trip take between the two
//	skew a -3s      step a's wall clock
//	wait 2s
//	settle          wait for one settled cluster; it must come within 10 s
//
// The faults between two settles make one episode, and decide its promise.
type run struct {
	*cluster
	traffic  *traffic
	episodes []*episode
	open     *episode // nil while there has been no fault since the last settle
}

// play runs a script, and fails the test with each broken promise.
func play(t *testing.T, seed uint64, script string) {
	synctest.Test(t, func(t *testing.T) {
		r := &run{cluster: newCluster(t, seed, 16)}
		r.traffic = startTraffic(r.cluster, seed)
		for line := range strings.Lines(script) {
			line, _, _ = strings.Cut(line, "#")
			if words := strings.Fields(line); len(words) > 0 && !t.Failed() {
				r.step(words[0], words[1:])
			}
		}
		if !t.Failed() {
			r.step("settle", nil)
			r.step("wait", []string{"600ms"})
		}
		keys := r.traffic.stop()
		r.close()
		for _, violation := range check(keys, r.episodes) {
			t.Error(violation)
		}
		if t.Failed() {
			t.Logf("seed %d, schedule:\n%s\nlog:\n%s", seed, script, r.log.String())
		}
	})
}

func (r *run) step(verb string, args []string) {
	if verb != "wait" && verb != "settle" {
		r.traffic.hurry()
		time.Sleep(time.Duration(r.rand.Int64N(int64(hurryTime / 3))))
	}
	fmt.Fprintf(&r.log, "t=%v > %s %s\n", r.now(), verb, strings.Join(args, " "))
	switch verb {
	case "wait":
		time.Sleep(r.duration(args[0]))
	case "settle":
		r.endEpisode()
	case "split":
		r.split(args)
	case "cut":
		r.fault(cut)
		r.net.Cut(r.machine(args[0]).ip, r.machine(args[1]).ip)
	case "loss":
		share, err := strconv.ParseFloat(args[0], 64)
		if err != nil {
			r.t.Fatal(err)
		}
		r.fault(cut)
		r.net.SetLoss(share)
	case "heal":
		r.open.healed = r.now()
		r.net.Heal()
		r.net.SetLoss(0)
	case "delay":
		r.net.SetDelay(r.duration(args[0]), r.duration(args[1]))
	case "skew":
		r.machine(args[0]).skew.Store(int64(r.duration(args[1])))
	default:
		for _, name := range args {
			r.act(verb, r.machine(name))
		}
	}
}

func (r *run) act(verb string, m *machine) {
	switch verb {
	case "start":
		if r.open != nil {
			r.open.started = true
		}
		r.start(m)
	case "leave":
		r.leave(m, r.traffic.drain)
	case "crash":
		r.fault(down)
		r.kill(m, (*simnet.Host).Crash)
	case "vanish":
		r.fault(down)
		r.kill(m, (*simnet.Host).Vanish)
	case "wipe":
		<-m.process.gone
		m.disk = ""
	case "pause":
		r.fault(down)
		m.process.paused.Store(true)
		m.process.pauses.Add(1)
		m.process.host.Pause()
	case "resume":
		m.process.paused.Store(false)
		m.process.host.Resume()
	default:
		r.t.Fatalf("unknown step %q", verb)
	}
}

func (r *run) split(args []string) {
	r.fault(cut)
	r.open.sides = make(map[string]int)
	side := 0
	for _, name := range args {
		if name == "/" {
			side++
		} else {
			r.open.sides[name] = side
		}
	}
	for a, i := range r.open.sides {
		for b, j := range r.open.sides {
			if i != j {
				r.net.Cut(r.machine(a).ip, r.machine(b).ip)
			}
		}
	}
}

func (r *run) fault(kind faultKind) {
	if r.open == nil {
		r.open = &episode{from: r.now(), to: time.Hour}
		r.episodes = append(r.episodes, r.open)
	}
	r.open.nodes = len(r.machines)
	if kind == down {
		r.open.downs = append(r.open.downs, r.now())
	} else {
		r.open.cuts++
	}
}

func (r *run) endEpisode() {
	if r.open != nil {
		// For a moment after a fault, the nodes have not noticed it.
		last := slices.Max(append([]time.Duration{r.open.from, r.open.healed}, r.open.downs...))
		time.Sleep(last + 600*time.Millisecond - r.now())
	}
	if !r.settle(10 * time.Second) {
		r.t.Error("the cluster has not settled after 10 s")
		for _, p := range r.processes() {
			r.t.Logf("%+v", p.Status())
		}
		return
	}
	if r.open == nil {
		return
	}
	// Let the operations that met the fault end.
	time.Sleep(200 * time.Millisecond)
	r.open.to = r.now()
	if r.open.promise() == lost {
		// A snapshot that turns up after a loss rightly brings its usage back. The
		// checker allows that only within the episode.
		for _, m := range r.machines {
			if !slices.Contains(r.processes(), m.process) {
				m.disk = ""
			}
		}
	}
	r.open = nil
}

func (r *run) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		r.t.Fatal(err)
	}
	return d
}
