package keeper_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simdisk"
	"github.com/weir/weir/internal/test/simnet"
)

// machine starts nodes at one address, on one disk.
type machine struct {
	t       *testing.T
	network *simnet.Network
	index   int
	disk    *simdisk.Disk
	host    *simnet.Host
	*node.Node
}

func newMachine(t *testing.T, network *simnet.Network, index int, join ...int) *machine {
	m := &machine{t: t, network: network, index: index, disk: simdisk.New(1)}
	m.start(join...)
	return m
}

func (m *machine) start(join ...int) {
	cfg := node.Config{Policies: nodetest.Policies(m.t, policies), Name: fmt.Sprint("n", m.index), Gossip: ip(m.index) + ":7072", DataDir: "data"}
	for _, i := range join {
		cfg.Join = append(cfg.Join, ip(i)+":7072")
	}
	m.host = m.network.Host(ip(m.index))
	n := must(node.StartIn(node.Environment{Host: m.host, FS: m.disk.FS(), Partitions: partitions}, cfg))
	m.t.Cleanup(func() { _ = n.Shutdown(m.t.Context()) }) // a dead one cannot save
	m.Node = n
}

func (m *machine) crash() {
	m.host.Crash()
	m.disk.Crash()
}

func (m *machine) leave() {
	if err := m.Shutdown(m.t.Context()); err != nil {
		m.t.Error(err)
	}
	m.host.Crash()
}

func (m *machine) expect(when, members, missing string) {
	m.t.Helper()
	time.Sleep(8 * time.Second)
	s := m.Status()
	var names []string
	for _, member := range s.Members {
		names = append(names, member.Name)
	}
	if strings.Join(names, " ") != members || strings.Join(s.Missing, " ") != missing || (missing == "") != (len(s.Problems) == 0) {
		m.t.Errorf("%s, %s hears %v and misses %v, with the problems %v", when, s.Name, names, s.Missing, s.Problems)
	}
}

func TestAMemberIsMissingUntilItIsBackReplacedOrForgotten(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		a, b, c := newMachine(t, network, 0), newMachine(t, network, 1, 0), newMachine(t, network, 2, 0)
		a.expect("at first", "n0 n1 n2", "")
		c.leave()
		a.expect("after a goodbye", "n0 n1", "")
		c.start(0)
		a.expect("when it is back", "n0 n1 n2", "")
		c.crash()
		time.Sleep(time.Hour)
		a.expect("an hour after a crash", "n0 n1", "n2")
		a.leave()
		a.start()
		a.expect("after its own restart", "n0 n1", "n2")
		c.start()
		a.expect("when it is back with no one to join", "n0 n1 n2", "")
		c.crash()
		time.Sleep(time.Second)
		d := newMachine(t, network, 3, 0)
		a.expect("back at its size", "n0 n1 n3", "")

		b.leave()
		d.crash()
		a.expect("after another crash", "n0", "n3")
		if err := a.Forget(t.Context(), "n0"); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("forgetting a live member got %v", err)
		}
		if err := a.Forget(t.Context(), "n3"); err != nil {
			t.Error(err)
		}
		b.start()
		b.expect("having been away when it was forgotten", "n0 n1", "")
	})
}

func TestTheReturnOfOneMemberDoesNotReplaceAnother(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		a, b, c := newMachine(t, network, 0), newMachine(t, network, 1, 0), newMachine(t, network, 2, 0)
		a.expect("at first", "n0 n1 n2", "")
		c.crash()
		a.expect("after one crash", "n0 n1", "n2")
		b.crash()
		a.expect("after another", "n0", "n1 n2")
		c.start()
		a.expect("when the first is back", "n0 n2", "n1")
	})
}

func TestAMemberThatWasForgottenAndCameBackIsMissedAgain(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		a, b, c := newMachine(t, network, 0), newMachine(t, network, 1, 0), newMachine(t, network, 2, 0)
		a.expect("at first", "n0 n1 n2", "")
		c.host.Pause()
		a.expect("during a pause", "n0 n1", "n2")
		if err := a.Forget(t.Context(), "n2"); err != nil {
			t.Fatal(err)
		}
		b.expect("when it is forgotten", "n0 n1", "")
		c.host.Resume()
		a.expect("after the pause", "n0 n1 n2", "")
		c.crash()
		time.Sleep(time.Second)
		a.expect("after a crash", "n0 n1", "n2")
	})
}

func TestAStrangerAtAMembersAddressAndNameStaysApart(t *testing.T) {
	for name, end := range map[string]func(*machine){"crash": (*machine).crash, "goodbye": (*machine).leave} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *simnet.Network) {
				a, b, other := newMachine(t, network, 0), newMachine(t, network, 1, 0), newMachine(t, network, 2)
				a.expect("at first", "n0 n1", "")
				end(b)
				time.Sleep(time.Millisecond)
				newMachine(t, network, 1, 2)
				newMachine(t, network, 3, 0)
				time.Sleep(time.Minute)
				a.expect("afterwards", "n0 n3", "")
				other.expect("afterwards", "n1 n2", "")
			})
		})
	}
}

func TestWhatAnOlderMemberLacksIsRefusedUntilItHasGone(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		nodes, _ := simulated(t, network, func(i int, _ *node.Config, env *node.Environment) {
			if i == 2 {
				env.Lacks = 1 << algo.Charge
			}
		})
		req := api.Request{Policy: "local", Key: "k", Cost: 1}
		if _, err := nodes[0].Do(t.Context(), algo.Charge, &req); !errors.Is(err, api.ErrUnavailable) || !strings.Contains(err.Error(), "older release") {
			t.Errorf("the charge got %v", err)
		}
		if res := must(nodes[0].Check(t.Context(), req)); res.Remaining != limit-1 {
			t.Errorf("the check got %+v", res)
		}
		if err := nodes[2].Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		must(nodes[0].Do(t.Context(), algo.Charge, &req))
	})
}

func TestStatelessMembersCountExactlyAndMoveNothing(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		nodes, hosts := simulated(t, network, nil)
		moves := func() (sum uint64) {
			for _, n := range nodes {
				sum += n.Status().Partitions.HandOvers + n.Status().Partitions.Takeovers
			}
			return sum
		}
		start := func(i int) (*node.Node, *simnet.Host) {
			host := network.Host(ip(10 + i))
			n := nodetest.StartIn(t, node.Environment{Host: host, Partitions: partitions},
				node.Config{Policies: nodetest.Policies(t, policies), Stateless: true, Gossip: ip(10+i) + ":7072", Join: []string{ip(0) + ":7072"}})
			<-n.Ready()
			return n, host
		}
		before, keys := moves(), placed("n1", "n2")
		for i := range limit {
			n, host := start(i)
			expect(t, n, "within the limit", keys, map[string][]string{"deny": {"allowed"}})
			host.Vanish()
		}
		n, _ := start(limit)
		time.Sleep(time.Minute)
		if s := nodes[0].Status(); moves() != before || len(s.Members) != 3 || len(s.Problems)+len(n.Status().Problems) > 0 {
			t.Errorf("%d partitions moved, and the statuses are %+v and %+v", moves()-before, s, n.Status())
		}
		// All have been idle, so their heartbeats are slow.
		hosts[1].Vanish()
		expect(t, n, "as the holder dies", keys, map[string][]string{"deny": {"over_limit"}})
	})
}

func TestABatchOutlivesItsHolderOnASlowNetwork(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		n, others := trio(t, network)
		network.SetDelay(2500*time.Microsecond, 2500*time.Microsecond)
		reqs := []api.Request{placed("n1", "n2")["local"]}
		for len(reqs) < api.MaxBatch {
			reqs = append(reqs, neighbour(reqs[len(reqs)-1]))
		}
		for i := range reqs {
			reqs[i].Cost = limit
		}
		must(n.Batch(t.Context(), reqs, false))
		others[0].Vanish()
		began := time.Now()
		results := must(n.Batch(t.Context(), reqs, false))
		wrong := slices.DeleteFunc(results, func(res api.Result) bool { return verdict(res, nil) == "over_limit" })
		if took := time.Since(began); len(wrong) > 0 || took > time.Second {
			t.Errorf("after %v, %d checks were allowed or degraded", took, len(wrong))
		}
	})
}
