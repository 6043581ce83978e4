package keeper_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simnet"
	"github.com/weir/weir/ring"
)

const (
	partitions = 32
	recovery   = 5 * time.Second
	limit      = 3
	policies   = `
policies:
  local:  {limits: [{limit: 3, per: 30d}], on_failure: local}
  allow:  {limits: [{limit: 3, per: 30d}], on_failure: allow}
  deny:   {limits: [{limit: 3, per: 30d}], on_failure: deny}
  shadow: {limits: [{limit: 3, per: 30d}], on_failure: deny, shadow: true}
`
)

var modes = []string{"local", "allow", "deny", "shadow"}

// simulate runs a test on a simulated network and clock.
func simulate(t *testing.T, test func(*testing.T, *simnet.Network)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(5 * time.Second) }) // memberlist's last probes
		test(t, simnet.New(1))
	})
}

func ip(i int) string { return fmt.Sprint("127.0.0.", i+1) }

// simulated starts the nodes n0, n1 and n2, and returns them with their hosts.
func simulated(t *testing.T, network *simnet.Network, configure func(int, *node.Config, *node.Environment)) ([]*node.Node, []*simnet.Host) {
	var hosts []*simnet.Host
	nodes := nodetest.ClusterIn(t, 3, policies, func(i int, c *node.Config, env *node.Environment) {
		hosts = append(hosts, network.Host(ip(i)))
		c.Gossip, c.Secret, c.Recovery = ip(i)+":7072", "", recovery
		if *env = (node.Environment{Host: hosts[i], Partitions: partitions}); configure != nil {
			configure(i, c, env)
		}
	})
	return nodes, hosts
}

// trio starts three nodes, and returns the first with the others' hosts.
func trio(t *testing.T, network *simnet.Network) (*node.Node, []*simnet.Host) {
	nodes, hosts := simulated(t, network, nil)
	return nodes[0], hosts[1:]
}

// neighbour returns a request for the next key in the same partition.
func neighbour(req api.Request) api.Request {
	partition := ring.Hash(req.Policy, req.Key) % partitions
	for i := must(strconv.Atoi(req.Key)) + 1; ; i++ {
		if req.Key = strconv.Itoa(i); ring.Hash(req.Policy, req.Key)%partitions == partition {
			return req
		}
	}
}

// fillQueue fills the queue to a key's holder, which must be paused.
func fillQueue(n *node.Node, filler api.Request) {
	for range 20_000 {
		_, _ = n.Begin(algo.Peek, &filler, node.Usual, new(api.Result))
	}
}

// placed returns, for each failure mode, a request whose key has this owner and backup.
func placed(owner, backup string) map[string]api.Request {
	table, reqs := ring.New(partitions).Table([]ring.Node{{Name: "n0", Memory: 64 << 20}, {Name: "n1", Memory: 64 << 20}, {Name: "n2", Memory: 64 << 20}}), make(map[string]api.Request)
	for i := 0; len(reqs) < len(modes); i++ {
		mode, key := modes[len(reqs)], fmt.Sprint(i)
		if p := int(ring.Hash(mode, key) % partitions); table.Owner(p) == owner && table.Backup(p) == backup {
			reqs[mode] = api.Request{Policy: mode, Key: key}
		}
	}
	return reqs
}

// verdict puts a result in a word, with a question mark if it is degraded.
func verdict(res api.Result, err error) string {
	word := "allowed"
	switch {
	case err != nil:
		return err.Error()
	case res.Allowed && res.WouldDeny:
		word = "shadowed"
	case !res.Allowed:
		word = res.Reason.String()
	}
	if res.Degraded {
		word += "?"
	}
	return word
}

// expect checks each mode's key once for each verdict wanted, the modes side by side.
func expect(t *testing.T, n *node.Node, when string, reqs map[string]api.Request, want map[string][]string) {
	var callers sync.WaitGroup
	for mode, want := range want {
		callers.Go(func() {
			var got []string
			for range want {
				began := time.Now()
				if got = append(got, verdict(n.Check(t.Context(), reqs[mode]))); time.Since(began) > time.Second {
					t.Errorf("%s, %s: a check took %v of simulated time", when, mode, time.Since(began))
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, %s: got %q; want %q", when, mode, got, want)
			}
		})
	}
	callers.Wait()
}

// If the holder died now, its backup would have neither the reset nor the refund.
func TestARefundWithNothingToGiveBackStillWaitsForTheBackup(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		n, others := trio(t, network)
		req := placed("n0", "n1")["local"]
		req.Cost = 1
		must(n.Do(t.Context(), algo.Check, &req))
		others[0].Pause()
		defer others[0].Resume()
		for _, op := range []algo.Op{algo.Reset, algo.Refund} {
			if pending := must(n.Begin(op, &req, node.Usual, new(api.Result))); pending == nil {
				t.Errorf("the %s was answered while the backup was paused", op.Traits().Name)
			}
		}
	})
}

func TestOwnerAndBackupBothGone(t *testing.T) {
	for name, fault := range map[string]func(*simnet.Host){"killed": (*simnet.Host).Crash, "powered off": (*simnet.Host).Vanish} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, network *simnet.Network) {
				n, others := trio(t, network)
				lost, backed := placed("n1", "n2"), placed("n1", "n0")
				spend := slices.Repeat([]string{"allowed"}, limit)
				for _, reqs := range []map[string]api.Request{lost, backed} {
					expect(t, n, "at first", reqs, map[string][]string{"local": spend, "allow": spend, "deny": spend, "shadow": spend})
				}
				fault(others[0])
				fault(others[1])
				expect(t, n, "at once", lost, map[string][]string{
					"local": {"allowed?", "allowed?", "allowed?", "over_limit?"}, "allow": {"allowed?"},
					"deny": {"unavailable?"}, "shadow": {"shadowed?"},
				})
				over := []string{"over_limit"}
				expect(t, n, "with the backup here", backed, map[string][]string{"local": over, "allow": over, "deny": over, "shadow": {"shadowed"}})

				time.Sleep(recovery - time.Second)
				if s := n.Status(); !s.Degraded || s.Partitions.Lost == 0 {
					t.Errorf("the status is %+v", s)
				}
				expect(t, n, "before the recovery time", lost, map[string][]string{
					"local": {"over_limit?"}, "allow": {"allowed?"}, "deny": {"unavailable?"}, "shadow": {"shadowed?"},
				})
				time.Sleep(3 * time.Second)
				expect(t, n, "after it, with members missing", lost, map[string][]string{"local": {"over_limit?"}, "deny": {"allowed?"}})
				for _, name := range []string{"n1", "n2"} {
					if err := n.Forget(t.Context(), name); err != nil {
						t.Error(err)
					}
				}
				time.Sleep(time.Second)
				expect(t, n, "once they are forgotten", lost, map[string][]string{
					"local": over, "allow": {"allowed"}, "deny": append(spend[1:], "over_limit"), "shadow": {"allowed"},
				})
				if s := n.Status(); s.Degraded || !s.Settled {
					t.Errorf("the status is %+v", s)
				}
			})
		})
	}
}

func TestOverloadIsAnsweredAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		n, others := trio(t, network)
		stuck, healthy := placed("n1", "n2"), placed("n2", "n0")
		others[0].Pause()
		began := time.Now()

		// No simulated time passes, so none of these is answered or expires.
		queued, filler := make([]*node.Pending, 20_000), stuck["allow"]
		filler.Peek = true
		for i := range queued {
			queued[i], _ = n.Begin(algo.Check, &filler, node.Usual, new(api.Result))
		}
		expect(t, n, "with the queue full", stuck, map[string][]string{
			"local": {"allowed?", "allowed?", "allowed?", "over_limit?"}, "allow": slices.Repeat([]string{"allowed?"}, limit+1),
			"deny": {"unavailable?"}, "shadow": {"shadowed?"},
		})
		if _, err := n.Do(t.Context(), algo.Reset, new(stuck["local"])); !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("a reset got %v", err)
		}
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the excess waited %v", waited)
		}
		expect(t, n, "at another holder", healthy, map[string][]string{"deny": {"allowed"}})

		for _, p := range queued {
			if res, err := p.Wait(t.Context()); err != nil || !res.Allowed || time.Since(began) > time.Second {
				t.Fatalf("after %v a queued call got %+v, %v", time.Since(began), res, err)
			}
		}
		others[0].Resume()
		time.Sleep(3 * time.Second)
		expect(t, n, "afterwards", stuck, map[string][]string{"local": {"over_limit"}, "deny": {"allowed"}})
	})
}
