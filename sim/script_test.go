package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/api"
)

// A script has one step a line; # starts a comment.
//
// Settings, for the processes that start afterwards:
//
//	partitions 64     in place of 16
//	queue 128         the size of the queue to each member
//	memory 2 a b      the budget, in MiB
//	zone x a b
//	stateless a b
//	rename a          start under a new name, on the same disk
//	join-self a       the join name gives it only its own address
//
// Nodes:
//
//	start a b         start a process on each machine, with its disk if it has one
//	leave a b         SIGTERM
//	stop a b          SIGTERM, where the rest may lack room or the return may be slow
//	crash a b         kill -9
//	vanish a b        a power cut: connections hang, and unsynced writes are lost
//	pause a           SIGSTOP
//	resume a          SIGCONT
//	wipe a            give a stopped machine a blank disk
//	fill-disk a       leave no room on its disk, until free-disk a
//	forget a          weir forget
//	disagree a        give it the other policy file
//	skew a -3s        step its wall clock
//
// The network:
//
//	split a b / c     cut it between the sides
//	cut a b           cut it from a to b only
//	loss 0.02         lose that share of all traffic
//	sparse-loss 0.02  the same, but at most once a second between two nodes
//	heal              end all cuts and loss
//	delay 1ms 20ms    make each trip take between the two
//	overload 100ms    have callers fill the queues for that long
//
// Customers, which all have the same usage:
//
//	customers 48      have that many
//	fill 0.6 100      add some that have used 100, until 60% of all memory is in use
//	charge 250 [a]    charge each, through a or any node; also refund and reset 0
//	block             block each; or unblock
//	flood light 3000  check so many new keys of light, protected or customers;
//	                  a third number is the cost of each, in place of 1
//	expect 800 [900]  each has used just that, or up to 900, and none is degraded
//	expect-or-degraded 800   each has, or else has less and is degraded
//	expect-degraded a        each answer through a is degraded
//
// The cluster:
//
//	wait 2s
//	settle            wait for one settled cluster; it must come within 10 s
//	healthy           no node reports a problem, within 3 s; or unhealthy
//	unmoved           no partition has moved since the last settle
//
// The faults between two settles make one episode, and decide its promise.
type run struct {
	*cluster
	timeline
	traffic             *traffic
	customers, invented int
	movesAtSettle       uint64
}

// play runs a script, and fails the test with each broken promise.
func play(t *testing.T, seed uint64, script string) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, seed, 16)
		r := &run{cluster: c, timeline: newTimeline(c), traffic: startTraffic(c, seed)}
		for line := range strings.Lines(script + "\nsettle\nwait 600ms") {
			line, _, _ = strings.Cut(line, "#")
			if words := strings.Fields(line); len(words) > 0 && !t.Failed() {
				r.step(words[0], words[1:])
			}
		}
		keys := r.traffic.stop()
		r.close()
		for _, violation := range violations(keys, r.episodes) {
			t.Error(violation)
		}
		if t.Failed() {
			t.Logf("seed %d, schedule:\n%s\nlog:\n%s", seed, script, r.log.String())
		}
	})
}

// racy are the steps around which the traffic hurries.
var racy = strings.Fields("start leave stop crash vanish pause resume split cut loss sparse-loss heal overload skew disagree")

func (r *run) step(verb string, args []string) {
	if slices.Contains(racy, verb) {
		r.traffic.hurry()
		time.Sleep(time.Duration(r.rand.Int64N(int64(hurryTime / 3))))
	}
	fmt.Fprintf(&r.log, "t=%v > %s %s\n", r.now(), verb, strings.Join(args, " "))
	if !r.clusterStep(verb, args) && !r.networkStep(verb, args) && !r.customerStep(verb, args) {
		r.machineStep(verb, args)
	}
}

func (r *run) clusterStep(verb string, args []string) (known bool) {
	switch verb {
	case "partitions":
		r.partitions = int(r.number(args[0]))
	case "queue":
		r.queue = int(r.number(args[0]))
	case "wait":
		time.Sleep(r.duration(args[0]))
	case "settle":
		r.settle()
	case "healthy", "unhealthy":
		if !r.await(3*time.Second, func() bool { return r.healthy() == (verb == "healthy") }) {
			r.failWithStatus("the cluster is not " + verb)
		}
	case "unmoved":
		if moved := r.moves() - r.movesAtSettle; moved != 0 {
			r.t.Errorf("cluster: %d partitions moved", moved)
		}
	default:
		return false
	}
	return true
}

func (r *run) settle() {
	// For a moment after a fault, the nodes have not noticed it.
	time.Sleep(r.lastChange() + 600*time.Millisecond - r.now())
	if !r.await(10*time.Second, r.settled) {
		r.failWithStatus("the cluster has not settled after 10 s")
		return
	}
	if r.open != nil {
		// Let the operations that met the fault end.
		time.Sleep(200 * time.Millisecond)
		r.endEpisode()
	}
	r.movesAtSettle = r.moves()
}

func (r *run) failWithStatus(problem string) {
	r.t.Error("cluster: " + problem)
	for _, p := range r.processes() {
		r.t.Logf("%+v", p.Status())
	}
}

func (r *run) networkStep(verb string, args []string) (known bool) {
	switch verb {
	case "split":
		r.split(args)
	case "cut":
		from, to := r.machine(args[0]), r.machine(args[1])
		r.noteCut(from, to)
		r.net.Cut(from.ip, to.ip)
	case "loss":
		r.noteFault(loss)
		r.net.SetLoss(r.number(args[0]))
	case "sparse-loss":
		r.net.SetSparseLoss(r.number(args[0]), time.Second)
	case "heal":
		r.noteHeal()
		r.net.Heal()
		r.net.SetLoss(0)
	case "delay":
		r.net.SetDelay(r.duration(args[0]), r.duration(args[1]))
	case "overload":
		r.noteFault(overload)
		r.traffic.overloading.Store(true)
		time.Sleep(r.duration(args[0]))
		r.traffic.overloading.Store(false)
		r.noteHeal()
	default:
		return false
	}
	return true
}

func (r *run) split(args []string) {
	sides, side := make(map[string]int), 0
	for _, name := range args {
		if name == "/" {
			side++
		} else {
			sides[name] = side
		}
	}
	r.noteFault(split).sides = sides
	for a, i := range sides {
		for b, j := range sides {
			if i != j {
				r.net.Cut(r.machine(a).ip, r.machine(b).ip)
			}
		}
	}
}

func (r *run) customerStep(verb string, args []string) (known bool) {
	switch verb {
	case "customers":
		r.customers = int(r.number(args[0]))
	case "fill":
		r.fill(r.number(args[0]), int64(r.number(args[1])))
	case "charge", "refund", "reset":
		r.eachCustomer(r.through(args[1:]), operations[action(verb)], int64(r.number(args[0])))
	case "block", "unblock":
		r.blockCustomers(verb == "block")
	case "flood":
		r.flood(args[0], int(r.number(args[1])), int64(r.number(append(args, "1")[2])))
	case "expect", "expect-or-degraded":
		r.expect(int64(r.number(args[0])), int64(r.number(args[len(args)-1])), verb != "expect")
	case "expect-degraded":
		r.expectDegraded(r.through(args))
	default:
		return false
	}
	return true
}

// through returns the process on the machine named, if one is, or else any.
func (r *run) through(names []string) *process {
	if len(names) == 0 {
		return r.anyServing()
	}
	return r.machine(names[0]).process
}

func (r *run) machineStep(verb string, args []string) {
	switch verb {
	case "skew":
		r.skewed.Store(true)
		r.machine(args[0]).skew.Store(int64(r.duration(args[1])))
	case "memory":
		for _, name := range args[1:] {
			r.machine(name).memory = int64(r.number(args[0]) * (1 << 20))
		}
	case "zone":
		for _, name := range args[1:] {
			r.machine(name).zone = args[0]
		}
	default:
		for _, name := range args {
			r.act(verb, r.machine(name))
		}
	}
}

func (r *run) act(verb string, m *machine) {
	switch verb {
	case "stateless":
		m.stateless = true
	case "rename":
		m.nodeName += "-again"
	case "join-self":
		m.joinsSelf = true
	case "start":
		r.noteStart(m)
		r.start(m)
	case "leave", "stop":
		r.leave(m)
		r.noteLeave(m, verb == "stop")
	case "crash", "vanish":
		r.noteDeath(m)
		r.kill(m, verb == "vanish")
	case "pause":
		r.noteFault(hang).noHolderLeft = len(r.holders()) == 1
		m.process.paused.Store(true)
		m.process.pauses.Add(1)
		m.process.host.Pause()
	case "resume":
		r.noteHeal()
		m.process.paused.Store(false)
		m.process.host.Resume()
	case "wipe":
		<-m.process.gone
		r.noteWipe(m)
		m.disk = nil
	case "fill-disk":
		r.noteDisk(m, true)
		m.disk.SetCapacity(1)
	case "free-disk":
		r.noteDisk(m, false)
		m.disk.SetCapacity(0)
	case "forget":
		r.noteForget(m)
		// It is not missing if another has taken its place.
		if err := r.anyServing().Forget(context.Background(), m.nodeName); !errors.Is(err, api.ErrInvalid) {
			r.must(err)
		}
	case "disagree":
		m.policies = otherPolicies
		if set, err := m.policies(); m.process != nil && err == nil {
			m.process.SetPolicies(set)
		}
	default:
		panic("unknown step " + verb)
	}
}

func (r *run) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	r.must(err)
	return d
}

func (r *run) number(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	r.must(err)
	return n
}
