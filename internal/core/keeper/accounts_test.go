package keeper_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/simdisk"
	"github.com/weir/weir/internal/test/simnet"
)

var accountSeeds = flag.Int("account-seeds", 3, "how many schedules of faults each test of accounts tries")

const (
	accountPolicies = `
policies:
  strict:
    limits: [{calendar: month, timezone: Europe/Paris, limit: 10000}]
    strict: true
    on_failure: deny
  local:
    limits: [{calendar: month, timezone: Europe/Paris, limit: 10000}]
  alerts:
    limits: [{calendar: month, timezone: Europe/Paris, limit: 1000, notify: [1%, 2%]}]
  plans:
    limits: [{name: monthly, calendar: year, limit: 100}]
    tiers: {pro: {monthly: {limit: 1000}}}
`
	webhookSecret = "whsec_YSBzZWNyZXQgZm9yIFdlaXIncyBvd24gdGVzdHM="
	receiverIndex = 9
)

// In Paris, summer time began on the last day of this month.
var (
	marchStart = time.Date(2024, time.February, 29, 23, 0, 0, 0, time.UTC)
	marchEnd   = time.Date(2024, time.March, 31, 22, 0, 0, 0, time.UTC)
)

// site is three nodes with disks, and a receiver of their events.
type site struct {
	t        *testing.T
	network  *simnet.Network
	random   *rand.Rand // for the faults
	offset   time.Duration
	disks    [3]*simdisk.Disk
	hosts    [3]*simnet.Host
	nodes    [3]atomic.Pointer[node.Node]
	receiver receiver
	// splitAtTurn says that two sides may have been answering as March ended.
	splitAtTurn bool
}

// newSite sets the nodes' clocks to start, unless that is zero.
func newSite(t *testing.T, network *simnet.Network, seed uint64, start time.Time) *site {
	s := &site{t: t, network: network, random: rand.New(rand.NewPCG(seed, 0))}
	if !start.IsZero() {
		s.offset = time.Until(start)
	}
	network.SetDelay(time.Millisecond, 10*time.Millisecond)
	s.receiver = receiver{t: t, host: network.Host(ip(receiverIndex)), timely: start.IsZero(), events: map[string]event{}}
	s.receiver.start()
	for i := range s.disks {
		s.disks[i] = simdisk.New(seed)
		s.start(i)
	}
	s.settle()
	return s
}

func (s *site) start(i int) {
	cfg := node.Config{
		Policies: nodetest.Policies(s.t, accountPolicies), Name: fmt.Sprint("n", i), Gossip: ip(i) + ":7072", DataDir: "data",
		Join: []string{ip((i+1)%3) + ":7072", ip((i+2)%3) + ":7072"}, Webhook: "http://" + ip(receiverIndex) + ":80/", WebhookSecret: webhookSecret,
	}
	s.hosts[i] = s.network.Host(ip(i))
	n := must(node.StartIn(node.Environment{Host: s.hosts[i], FS: s.disks[i].FS(), Partitions: 8, Wall: s.now}, cfg))
	s.t.Cleanup(func() { _ = n.Shutdown(s.t.Context()) }) // a dead one cannot save
	s.nodes[i].Store(n)
}

func (s *site) now() time.Time { return time.Now().Add(s.offset) }

func (s *site) node(i int) *node.Node { return s.nodes[i].Load() }

func (s *site) settle() {
	s.t.Helper()
	time.Sleep(time.Second)
	nodetest.Settle(s.t, s.node(0), s.node(1), s.node(2))
}

func (s *site) kill(i int, host func(*simnet.Host), disk func(*simdisk.Disk)) {
	dead := s.nodes[i].Swap(nil)
	host(s.hosts[i])
	disk(s.disks[i])
	abandon(dead)
}

// abandon stops the goroutines of a node whose host and disk are gone.
func abandon(dead *node.Node) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	go dead.Shutdown(ended) //nolint:errcheck // It cannot save.
}

func (s *site) cutOff(i int) {
	for _, other := range []int{(i + 1) % 3, (i + 2) % 3} {
		s.network.Cut(ip(i), ip(other))
		s.network.Cut(ip(other), ip(i))
	}
}

// fault has one thing go wrong with one node, and then mends it.
func (s *site) fault() {
	i, kind := s.random.IntN(3), s.random.IntN(7)
	wait := func(most time.Duration) { time.Sleep(time.Duration(s.random.Int64N(int64(most)))) }
	s.t.Logf("fault %d at n%d", kind, i)
	inMarch := s.now().Before(marchEnd)
	switch kind {
	case 0:
		s.kill(i, (*simnet.Host).Crash, (*simdisk.Disk).Crash)
	case 1:
		s.kill(i, (*simnet.Host).Vanish, (*simdisk.Disk).PowerCut)
	case 2: // its last writes reach its disk, and neither its backups nor its callers
		doomed := s.nodes[i].Swap(nil)
		s.cutOff(i)
		time.Sleep(time.Second)
		s.hosts[i].Vanish()
		s.disks[i].Crash()
		abandon(doomed)
	case 3:
		if err := s.nodes[i].Swap(nil).Shutdown(s.t.Context()); err != nil {
			s.t.Error(err)
		}
		s.hosts[i].Crash()
	case 4:
		s.cutOff(i)
	case 5:
		s.network.Cut(ip(i), ip((i+1)%3))
	case 6:
		s.hosts[i].Pause()
	}
	wait(4 * time.Second)
	s.network.Heal()
	if s.hosts[i].Resume(); s.node(i) == nil {
		s.start(i)
	}
	s.settle()
	s.splitAtTurn = s.splitAtTurn || kind == 4 && inMarch && s.now().After(marchEnd)
}

func (s *site) powerCut() {
	for i := range s.nodes {
		s.kill(i, (*simnet.Host).Vanish, (*simdisk.Disk).PowerCut)
	}
	time.Sleep(time.Second)
	for i := range s.nodes {
		s.start(i)
	}
	s.settle()
}

// insist tries through any node until it has an answer from a node that is alive. A
// quarter of the answers are lost on their way.
func (s *site) insist(random *rand.Rand, try func(context.Context, *node.Node) error) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		i := random.IntN(3)
		n := s.node(i)
		if n == nil {
			continue
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), 300*time.Millisecond)
		err := try(ctx, n)
		if cancel(); errors.Is(err, api.ErrInvalid) || errors.Is(err, api.ErrConflict) {
			s.t.Error(err)
			return
		}
		if err == nil && s.node(i) == n && random.IntN(4) > 0 {
			return
		}
	}
}

// during runs callers, each again and again, for as long as the faults take.
func (s *site) during(faults func(), callers int, call func(random *rand.Rand, caller, turn int)) {
	var (
		over    atomic.Bool
		running sync.WaitGroup
	)
	for caller := range callers {
		random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
		running.Go(func() {
			for turn := 0; !over.Load(); turn++ {
				call(random, caller, turn)
				time.Sleep(time.Duration(random.Int64N(int64(100 * time.Millisecond))))
			}
		})
	}
	defer running.Wait()
	defer over.Store(true)
	faults()
}

// export returns what each key has used of a policy's lone limit.
func (s *site) export(policy string, window api.Window) map[string]api.Usage {
	s.t.Helper()
	rows := make(map[string]api.Usage)
	for row, err := range s.node(s.random.IntN(3)).Exporter().Usage(s.t.Context(), policy, window) {
		if _, twice := rows[row.Key]; err != nil || twice {
			s.t.Fatalf("the export gave %+v, %v", row, err)
		}
		rows[row.Key] = row
	}
	return rows
}

func eachSeed(t *testing.T, test func(*testing.T, *simnet.Network, uint64)) {
	for seed := range uint64(*accountSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, network *simnet.Network) { test(t, network, seed) })
		})
	}
}

var errNotFinal = errors.New("degraded")

func TestRetriesAreChargedOnceAndTheExportIsWhatCallersWereTold(t *testing.T) {
	eachSeed(t, func(t *testing.T, network *simnet.Network, seed uint64) {
		s := newSite(t, network, seed, marchEnd.Add(-10*time.Second))
		type usage struct {
			policy, key string
			window      api.Window
		}
		var (
			mu   sync.Mutex
			told = make(map[usage]int64)
		)
		policies := []string{"strict", "local", "alerts"}
		s.during(func() {
			for time.Sleep(3 * time.Second); s.now().Before(marchEnd.Add(8 * time.Second)); {
				s.fault()
			}
			time.Sleep(3 * time.Second)
		}, 12, func(random *rand.Rand, caller, turn int) {
			op := []algo.Op{algo.Check, algo.Charge}[random.IntN(2)]
			req := api.Request{Policy: policies[caller%3], Key: fmt.Sprint(random.IntN(3)), Cost: 1 + random.Int64N(5), ID: fmt.Sprint(caller, "-", turn)}
			var res api.Result
			s.insist(random, func(ctx context.Context, n *node.Node) (err error) {
				if res, err = n.Do(ctx, op, &req); err == nil && res.Degraded {
					return errNotFinal
				}
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			if u := (usage{req.Policy, req.Key, api.Current}); res.Allowed {
				if res.At.Before(marchEnd) {
					u.window = api.Previous
				}
				told[u] += req.Cost
			}
		})
		s.settle()

		exported := make(map[usage]int64)
		for _, policy := range policies {
			for window, start := range map[api.Window]time.Time{api.Previous: marchStart, api.Current: marchEnd} {
				for key, row := range s.export(policy, window) {
					if exported[usage{policy, key, window}] = row.Used; !row.WindowStart.Equal(start) {
						t.Errorf("%+v is not of the window from %v", row, start)
					}
				}
			}
		}
		if len(told) != 3*3*2 {
			t.Errorf("some key was not used in both months: %v", told)
		}
		if s.splitAtTurn {
			// Each side may have put an id in another month, and told its caller so.
			for _, counts := range []map[usage]int64{told, exported} {
				for u, cost := range counts {
					if u.window == api.Previous {
						counts[usage{u.policy, u.key, api.Current}] += cost
						delete(counts, u)
					}
				}
			}
		}
		if !maps.Equal(told, exported) {
			t.Errorf("callers were told\n%v, and the export is\n%v", told, exported)
		}
		time.Sleep(time.Minute)
		if ids, events := s.receiver.count(); ids != 3*2*2 || events != ids {
			t.Errorf("3 keys reached 2 thresholds in 2 windows, and there are %d ids for %d events", ids, events)
		}
	})
}

func TestNoAssignmentOrGrantThatWasAcknowledgedIsLost(t *testing.T) {
	eachSeed(t, func(t *testing.T, network *simnet.Network, seed uint64) {
		s := newSite(t, network, seed, marchEnd)
		const callers = 8
		var own, granted [callers]int64
		s.during(func() {
			for range 2 {
				s.fault()
				time.Sleep(time.Duration(s.random.Int64N(int64(time.Second))))
				s.powerCut()
			}
		}, callers, func(random *rand.Rand, caller, turn int) {
			// Each assignment has a key of its own, so that a later one hides no loss.
			a := api.Assignment{Policy: "plans", Key: fmt.Sprint(caller, "-", turn), Tier: "pro"}
			s.insist(random, func(ctx context.Context, n *node.Node) error { return n.Assign(ctx, []api.Assignment{a}, false) })
			own[caller]++
			grant := api.Request{Policy: "plans", Key: fmt.Sprint(caller), Amount: 1 + random.Int64N(9), ID: fmt.Sprint(turn)}
			s.insist(random, func(ctx context.Context, n *node.Node) error {
				_, err := n.Do(ctx, algo.Grant, &grant)
				return err
			})
			granted[caller] += grant.Amount
		})
		s.powerCut()
		for caller := range callers {
			limit := func(key string) int64 {
				return must(s.node(caller%3).Do(t.Context(), algo.Peek, &api.Request{Policy: "plans", Key: key})).Limit
			}
			if got := limit(fmt.Sprint(caller)); got != 100+granted[caller] {
				t.Errorf("key %d was granted %d, and has a limit of %d", caller, granted[caller], got)
			}
			for turn := range own[caller] {
				if got := limit(fmt.Sprint(caller, "-", turn)); got != 1000 {
					t.Errorf("assignment %d of caller %d gives a limit of %d", turn, caller, got)
				}
			}
		}
	})
}

func TestAnAssignmentIsOnTwoDisksBeforeItsAnswer(t *testing.T) {
	for lost := range 3 {
		simulate(t, func(t *testing.T, network *simnet.Network) {
			s := newSite(t, network, 0, marchEnd)
			var list []api.Assignment
			for i := range 50 {
				list = append(list, api.Assignment{Policy: "plans", Key: fmt.Sprint(i), Tier: "pro"})
			}
			if err := s.node(0).Assign(t.Context(), list, false); err != nil {
				t.Fatal(err)
			}
			s.disks[lost].PowerCut()
			s.disks[lost] = simdisk.New(1)
			s.powerCut()
			for _, a := range list {
				if res := must(s.node(0).Do(t.Context(), algo.Peek, &api.Request{Policy: a.Policy, Key: a.Key})); res.Limit != 1000 {
					t.Fatalf("after a power cut that took the disk of n%d, %s has %+v", lost, a.Key, res)
				}
			}
		})
	}
}

func TestAnAssignmentThatWaitsForTheDisksEndsWithItsNode(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s := newSite(t, network, 0, marchEnd)
		asked := s.node(0)
		s.cutOff(0)
		var assigning sync.WaitGroup
		for i := range 20 { // some of which it holds
			assigning.Go(func() {
				if asked.Assign(context.Background(), []api.Assignment{{Policy: "plans", Key: fmt.Sprint(i), Tier: "pro"}}, false) == nil {
					t.Errorf("assignment %d was acknowledged with no second disk", i)
				}
			})
		}
		time.Sleep(20 * time.Millisecond)
		abandon(asked)
		assigning.Wait()
	})
}

func TestTheLatestAssignmentWinsAfterASplitAndGrantsAddUp(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s := newSite(t, network, 0, marchEnd)
		s.cutOff(0)
		time.Sleep(3 * time.Second)
		for i, a := range []api.Assignment{{Tier: "pro"}, {}, {Limits: map[string]api.Numbers{"monthly": {Limit: new(int64(500))}}}} {
			a.Policy, a.Key = "plans", "k"
			if err := s.node(i%2).Assign(t.Context(), []api.Assignment{a}, false); err != nil {
				t.Fatal(err)
			}
			must(s.node(i%2).Do(t.Context(), algo.Grant, &api.Request{Policy: "plans", Key: "k", Amount: 1}))
			must(s.node(i%2).Do(t.Context(), algo.Grant, &api.Request{Policy: "plans", Key: "k", Amount: 10, ID: "on both sides"}))
		}
		for _, err := range s.node(1).Exporter().Usage(t.Context(), "plans", api.Current) {
			if !errors.Is(err, api.ErrIncomplete) || !strings.Contains(err.Error(), "n0 went without leaving") {
				t.Errorf("an export during the split gave %v", err)
			}
			network.Heal()
		}
		s.settle() // which it cannot, unless the export gave its error
		if res := must(s.node(2).Check(t.Context(), api.Request{Policy: "plans", Key: "k"})); res.Limit != 513 {
			t.Errorf("got %+v", res)
		}
	})
}

func TestAReceiverGetsEveryEventAfterBeingDownAndAfterACrash(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network) {
		s := newSite(t, network, 0, time.Time{})
		s.receiver.server.Close()
		const keys = 100
		for i := range keys {
			must(s.node(0).Check(t.Context(), api.Request{Policy: "alerts", Key: fmt.Sprint(i), Cost: 10}))
		}
		s.kill(1, (*simnet.Host).Vanish, (*simdisk.Disk).PowerCut)
		time.Sleep(time.Minute)
		s.receiver.start()
		time.Sleep(time.Minute)
		if ids, events := s.receiver.count(); ids != keys || events != keys || s.node(0).Status().Events.Waiting != 0 {
			t.Errorf("there are %d ids for %d events, and the status is %+v", ids, events, s.node(0).Status().Events)
		}

		s.receiver.server.Close()
		must(s.node(0).Check(t.Context(), api.Request{Policy: "alerts", Key: "0", Cost: 10}))
		time.Sleep(6 * time.Minute)
		if problems := fmt.Sprint(s.node(0).Status().Problems, s.node(2).Status().Problems); !strings.Contains(problems, string(node.EventsStuck)) {
			t.Errorf("the problems are %s", problems)
		}
	})
}

// receiver is an HTTP server that verifies events with the specification's own library.
type receiver struct {
	t      *testing.T
	host   *simnet.Host
	server *http.Server
	timely bool // its clock is the nodes'

	mu     sync.Mutex
	events map[string]event // by id
}

type event struct {
	Type string
	Data struct {
		Policy, Key string
		Percent     int
		WindowEnd   string `json:"window_end"`
	}
}

func (r *receiver) start() {
	verifier := must(standardwebhooks.NewWebhook(webhookSecret))
	verify := verifier.VerifyIgnoringTimestamp
	if r.timely {
		verify = verifier.Verify
	}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var e event
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return // its sender has died
		}
		if err := errors.Join(verify(body, req.Header), json.Unmarshal(body, &e)); err != nil || e.Type != "threshold.reached" {
			r.t.Errorf("%s: %v", body, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events[req.Header.Get("Webhook-Id")] = e
	})}
	r.server = server
	go server.Serve(must(r.host.Listen(ip(receiverIndex) + ":80"))) //nolint:errcheck // It ends when closed.
	r.t.Cleanup(func() { server.Close() })
}

// count returns the number of different ids, and of different events.
func (r *receiver) count() (ids, events int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	different := make(map[event]bool)
	for _, e := range r.events {
		different[e] = true
	}
	return len(r.events), len(different)
}
