package keeper_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/simnet"
)

var workSeeds = flag.Uint64("work.seeds", 1, "how many runs of each fault the tests of slots and waiting make")

// These are as in workPolicies.
const (
	slots = 3
	lease = 6 * time.Second
	// reserved is the tokens that each check asks for.
	reserved = 1000
	// mergeTime is how long the sides of a split may take to merge.
	mergeTime = 2 * time.Second
	// roundTrip is the most that a denial takes if it is sent only once.
	roundTrip = 10 * time.Millisecond
)

// eachFault runs a test for each single fault and seed. It brings the fault about by calling befall.
func eachFault(t *testing.T, test func(r *rack, fault string, seed uint64, befall func())) {
	for name, fault := range singleFaults {
		for seed := range *workSeeds {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				simulate(t, func(t *testing.T, network *simnet.Network) {
					network.SetDelay(time.Millisecond, 5*time.Millisecond)
					r := newRack(t, network)
					test(r, name, seed, func() { fault(r, r.machines[seed%3]) })
				})
			})
		}
	}
}

// A tenure is a slot as its caller saw it. It was surely held from taken to
// released, and can have been only from asked to freed.
type tenure struct {
	asked, taken, released, freed time.Time
	// givenBack is the tokens by which settling lowered its cost.
	givenBack int64
}

// A customer is one key's callers, and what they know that it has used.
type customer struct {
	*rack
	key string

	mu               sync.Mutex
	tenures          []tenure
	requests, tokens int64
}

func (c *customer) do(random *rand.Rand, op algo.Op, req api.Request) (res api.Result, err error) {
	c.through(random, func(n *node.Node) bool {
		res, err = n.Do(c.t.Context(), op, &req)
		return err == nil || op == algo.Renew && errors.Is(err, api.ErrConflict)
	})
	return res, err
}

// stream takes a slot, and then abandons it, or settles twice after perhaps renewing it.
func (c *customer) stream(random *rand.Rand) {
	pause := func() { time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond)))) }
	pause()
	held, tokens := tenure{asked: time.Now()}, int64(reserved)
	res, _ := c.do(random, algo.Check, api.Request{Policy: "model", Key: c.key, Costs: map[string]int64{"tokens": tokens}, ID: fmt.Sprint(random.Uint64())})
	held.taken, held.released, held.freed = time.Now(), held.asked.Add(lease), time.Now().Add(lease)
	if !res.Allowed {
		c.note(tenure{asked: held.asked, freed: held.taken}, 0, 0)
		return
	}
	if pause(); random.IntN(3) == 0 {
		asked := time.Now()
		if _, err := c.do(random, algo.Renew, api.Request{Ticket: res.Ticket}); err == nil {
			held.released = asked.Add(lease)
		}
		held.freed = time.Now().Add(lease)
	}
	if random.IntN(20) > 0 {
		if tokens = random.Int64N(2000); time.Now().Before(held.released) {
			held.released = time.Now()
		}
		c.do(random, algo.Settle, api.Request{Ticket: res.Ticket, Costs: map[string]int64{"tokens": tokens}}) //nolint:errcheck // It tries until it succeeds.
		held.freed, held.givenBack = time.Now(), max(reserved-tokens, 0)
		c.do(random, algo.Settle, api.Request{Ticket: res.Ticket, Costs: map[string]int64{"tokens": tokens}}) //nolint:errcheck // Likewise.
	}
	c.note(held, 1, tokens)
}

func (c *customer) note(held tenure, requests, tokens int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tenures, c.requests, c.tokens = append(c.tenures, held), c.requests+requests, c.tokens+tokens
}

// count returns how many tenures a span of time falls into.
func (c *customer) count(covers func(tenure) bool) (n int64) {
	for _, held := range c.tenures {
		if covers(held) {
			n++
		}
	}
	return n
}

func (c *customer) peek(random *rand.Rand) []api.LimitResult {
	res, _ := c.do(random, algo.Peek, api.Request{Policy: "model", Key: c.key, Detail: true})
	return res.Limits
}

// A sighting is how many slots the cluster said were held, at some time in a span.
type sighting struct {
	from, to time.Time
	slots    int64
}

func (c *customer) run(seed uint64, until time.Time) (seen []sighting) {
	var callers sync.WaitGroup
	defer callers.Wait()
	for i := range uint64(slots + 1) {
		callers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, i)); time.Now().Before(until); {
				c.stream(random)
			}
		})
	}
	for random := rand.New(rand.NewPCG(seed, 99)); time.Now().Before(until); time.Sleep(200 * time.Millisecond) {
		from := time.Now()
		used := c.peek(random)[2].Used
		seen = append(seen, sighting{from, time.Now(), used})
	}
	return seen
}

// judge allows each side of a split, which lasts over a span, its own slots.
func (c *customer) judge(seen []sighting, splitFrom, splitTo time.Time) {
	apart := func(at time.Time) bool { return !at.Before(splitFrom) && at.Before(splitTo) }
	for _, held := range c.tenures {
		at, most := held.taken, int64(slots)
		if apart(at) {
			most *= 2
		}
		if n := c.count(func(h tenure) bool { return !h.taken.After(at) && h.released.After(at) }); n > most {
			c.t.Errorf("key %s held %d slots at %s", c.key, n, at.Format(time.StampMilli))
		}
	}
	// A check that is in flight as the split begins or heals may be allowed by one
	// holder, unheard, and then denied by the other. It stays counted, and its slot
	// lasts until its lease ends.
	var unheard int64
	for i := range c.tenures {
		held := &c.tenures[i]
		begins := !held.asked.After(splitFrom) && held.freed.After(splitFrom)
		heals := apart(held.freed) && held.freed.After(splitTo.Add(-mergeTime)) && held.freed.Sub(held.asked) > roundTrip
		if denied := held.taken.IsZero(); denied && !splitTo.IsZero() && (begins || heals) {
			unheard, held.freed = unheard+1, held.freed.Add(lease)
		}
	}
	for _, s := range seen {
		least := c.count(func(h tenure) bool { return h.taken.Before(s.from) && h.released.After(s.to) })
		most := c.count(func(h tenure) bool { return !h.asked.After(s.to) && !h.freed.Before(s.from) })
		if (s.slots < least || s.slots > most) && !apart(s.from) && !apart(s.to) {
			c.t.Errorf("key %s showed %d slots at %s, and had %d to %d", c.key, s.slots, s.from.Format(time.StampMilli), least, most)
		}
	}
	// Where both sides of a split give back what was charged before it, a merge keeps
	// only one side's. That errs on the high side, as with any refund.
	var kept int64
	for _, held := range c.tenures {
		if held.asked.Before(splitFrom.Add(time.Second)) && apart(held.freed) {
			kept += held.givenBack
		}
	}
	l := c.peek(rand.New(rand.NewPCG(0, 0)))
	extra := l[0].Used - c.requests
	if tokens := c.tokens + extra*reserved; extra < 0 || extra > unheard || l[1].Used < tokens || l[1].Used > tokens+kept || l[2].Used != 0 || c.requests < slots {
		c.t.Errorf("key %s ends with %d requests, %d tokens and %d slots, want %d, %d and 0", c.key, l[0].Used, l[1].Used, l[2].Used, c.requests, c.tokens)
	}
}

func TestSlotsAndSettlingAreExactThroughEverySingleFault(t *testing.T) {
	eachFault(t, func(r *rack, fault string, seed uint64, befall func()) {
		var running sync.WaitGroup
		customers, seen := make([]*customer, 6), make([][]sighting, 6)
		for i := range customers {
			customers[i] = &customer{rack: r, key: fmt.Sprint(seed, "-", i)}
			running.Go(func() { seen[i] = customers[i].run(seed<<8|uint64(i), time.Now().Add(6*time.Second)) })
		}
		time.Sleep(time.Second + time.Duration(seed)*37*time.Millisecond)
		splitFrom, splitTo := time.Now(), time.Time{}
		if befall(); fault == "split" {
			splitTo = time.Now().Add(mergeTime)
		}
		running.Wait()
		time.Sleep(lease)
		for i, c := range customers {
			c.judge(seen[i], splitFrom, splitTo)
		}
	})
}

func TestABlockOutlivesEverySingleFault(t *testing.T) {
	eachFault(t, func(r *rack, _ string, seed uint64, befall func()) {
		random := rand.New(rand.NewPCG(seed, 0))
		expect := func(reason api.Reason, retry time.Duration) {
			var checks sync.WaitGroup
			for i := range 12 {
				random := rand.New(rand.NewPCG(random.Uint64(), 0))
				checks.Go(func() {
					c := customer{rack: r}
					res, _ := c.do(random, algo.Check, api.Request{Policy: "login", Key: fmt.Sprint(i)})
					if res.Reason != reason || res.RetryAfter.Round(time.Hour) != retry {
						r.t.Errorf("key %d got %+v, want %q for %v", i, res, reason, retry)
					}
				})
			}
			checks.Wait()
		}
		expect(0, 0)
		expect(api.OverLimit, time.Hour)
		befall()
		time.Sleep(2 * time.Second)
		expect(api.Penalty, time.Hour)
	})
}
