package keeper_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simnet"
)

const workPolicies = `
policies:
  model:
    limits:
      - {name: requests, limit: 1000000, calendar: year}
      - {name: tokens, unit: tokens, limit: 1000000000, calendar: year}
      - {name: streams, algorithm: concurrency, limit: 3, lease: 6s}
  login:
    limits: [{algorithm: sliding_log, limit: 1, per: 1s}]
    penalty: {block: [1h, 24h]}
  vendor:
    limits: [{limit: 10, per: 1s, burst: 1}]
`

// A rack is three machines, and the nodes on them that callers can reach.
type rack struct {
	t        *testing.T
	network  *simnet.Network
	machines []*machine

	mu sync.Mutex
	up []*node.Node
}

func newRack(t *testing.T, network *simnet.Network) *rack {
	r := &rack{t: t, network: network}
	for range 3 {
		r.add()
	}
	nodetest.Settle(t, r.up...)
	time.Sleep(time.Second)
	return r
}

func (r *rack) add() {
	m := newMachine(r.t, r.network, len(r.machines), 0, 1)
	r.machines = append(r.machines, m)
	r.offer(m)
}

func (r *rack) offer(m *machine) {
	m.SetPolicies(nodetest.Policies(r.t, workPolicies))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.up = append(r.up, m.Node)
}

func (r *rack) withdraw(m *machine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.up = slices.DeleteFunc(r.up, func(n *node.Node) bool { return n == m.Node })
}

func (r *rack) restart(m *machine) {
	m.start(0, 1)
	r.offer(m)
}

// through makes a call through some node until it succeeds. A dead machine's node
// runs on in memory, but nobody gets its answers.
func (r *rack) through(random *rand.Rand, call func(*node.Node) (ok bool)) {
	for range 1000 {
		r.mu.Lock()
		up := slices.Clone(r.up)
		r.mu.Unlock()
		if len(up) > 0 {
			if n := up[random.IntN(len(up))]; call(n) && r.isUp(n) {
				return
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	r.t.Error("a call never succeeded")
}

func (r *rack) isUp(n *node.Node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.up, n)
}

const outage = 2 * time.Second

// singleFaults each befall one machine, and return when they are over.
var singleFaults = map[string]func(r *rack, m *machine){
	"crash": func(r *rack, m *machine) {
		r.withdraw(m)
		m.crash()
		time.Sleep(outage)
		r.restart(m)
	},
	"power cut": func(r *rack, m *machine) {
		r.withdraw(m)
		m.host.Vanish()
		m.disk.PowerCut()
		time.Sleep(outage)
		r.restart(m)
	},
	"loss": func(r *rack, m *machine) {
		r.withdraw(m)
		m.host.Vanish()
		m.disk.PowerCut()
	},
	"leave": func(r *rack, m *machine) {
		r.withdraw(m)
		m.leave()
	},
	"join": func(r *rack, _ *machine) { r.add() },
	"pause": func(r *rack, m *machine) {
		r.withdraw(m)
		m.host.Pause()
		time.Sleep(outage)
		m.host.Resume()
		r.offer(m)
	},
	"cut link": func(r *rack, m *machine) {
		r.network.Cut(ip(m.index), ip((m.index+1)%3))
		time.Sleep(outage)
		r.network.Heal()
	},
	"split": func(r *rack, m *machine) {
		for _, other := range r.machines {
			if other != m {
				r.network.Cut(ip(m.index), ip(other.index))
				r.network.Cut(ip(other.index), ip(m.index))
			}
		}
		time.Sleep(outage)
		r.network.Heal()
	},
	"whole restart": func(r *rack, _ *machine) {
		for _, m := range r.machines {
			r.withdraw(m)
		}
		for _, m := range r.machines {
			m.leave()
		}
		for _, m := range r.machines {
			r.restart(m)
		}
	},
}
