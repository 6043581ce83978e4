package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// The wait between rounds of a seed grows from minRetry to maxRetry, or to
	// idleRetry while every node that the seed names is a member.
	minRetry  = 50 * time.Millisecond
	maxRetry  = 2 * time.Second
	idleRetry = 30 * time.Second

	// For urgentFor after a member is lost, an absent seed is tried every
	// urgentRetry (250 ms at most, with jitter). It may be restarting, with no
	// seeds of its own, and then waits only half a second before it serves alone.
	urgentFor   = 30 * time.Second
	urgentRetry = 200 * time.Millisecond

	// patience is how long seeds may be absent without a warning: nodes that
	// are started together are not up at the same instant.
	patience = 3 * time.Second

	perRound   = 16 // the most addresses that one round tries
	maxOverlap = 32 // an urgent try does not wait for the last, unless this many are under way
)

// A joiner exchanges lists of members with other nodes. It never stops trying
// the seeds, because memberlist does not: to it, a lost node is dead for good.
//
// A seed is joined whoever is at its address. So the joiner dials no other
// address unless it is asked to, or names the boot that it expects there.
type joiner struct {
	roster    *roster
	transport *transport
	resolver  *net.Resolver
	log       *logger
	list      *memberlist.Memberlist
	started   time.Time

	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	others atomic.Int64 // seeds not known to name only this node

	mu     sync.Mutex
	trying []string // the target of each exchange under way
}

func (j *joiner) start(list *memberlist.Memberlist, seeds []address) {
	j.list, j.started = list, time.Now()
	j.ctx, j.cancel = context.WithCancel(context.Background())
	seeds = slices.DeleteFunc(seeds, func(seed address) bool {
		addr, err := netip.ParseAddrPort(seed.String())
		return err == nil && j.transport.isSelf(addr)
	})
	j.others.Store(int64(len(seeds)))
	for _, seed := range seeds {
		j.wg.Go(func() { j.followSeed(seed) })
	}
}

// stop takes the lock so that no exchange starts after it returns.
func (j *joiner) stop() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.cancel()
}

func (j *joiner) followSeed(seed address) {
	onlySelf := sync.OnceFunc(func() {
		if j.others.Add(-1) == 0 {
			j.roster.changed()
		}
	})
	for {
		lostAt, nextLoss := j.roster.losses()
		addrs, err := j.lookUp(seed)
		if err != nil {
			j.report("cannot resolve a name to join, and will keep trying", seed.String(), err)
		} else if len(addrs) == 0 {
			onlySelf()
		}
		absent, urgent := j.roster.absent(addrs), time.Since(lostAt) < urgentFor
		for _, addr := range sample(absent, perRound) {
			j.try(addr, urgent, func(err error) { j.report("cannot join a node, and will keep trying", addr, err) })
		}
		longest := maxRetry
		if len(addrs) > 0 && len(absent) == 0 {
			longest = idleRetry
		} else if urgent {
			longest = urgentRetry
		}
		// An eighth of the time spent trying, so a seed that is a little late is met very soon.
		wait := min(time.Since(j.started), time.Since(lostAt)) / 8
		// A burst of losses makes one round, not one each.
		if !j.sleep(minRetry/2, nil) || !j.sleep(jitter(min(max(wait, minRetry), longest))-minRetry/2, nextLoss) {
			return
		}
	}
}

// lookUp returns the seed's addresses, less this node's.
func (j *joiner) lookUp(seed address) ([]string, error) {
	resolved, err := seed.resolve(j.ctx, j.resolver)
	var addrs []string
	for _, addr := range resolved {
		if !j.transport.isSelf(addr) {
			addrs = append(addrs, addr.String())
		}
	}
	return addrs, err
}

// repair exchanges members with those whose lists differ from this node's.
func (j *joiner) repair(outOfStep <-chan Member) {
	for {
		select {
		case m := <-outOfStep:
			j.try(onlyBoot(m), false, nil)
		case <-j.ctx.Done():
			return
		}
	}
}

// onlyBoot is a target that reaches m, and no other node that has its address by now.
func onlyBoot(m Member) string { return bootLabel(m.ID) + "/" + m.Gossip }

// try runs an exchange in the background, unless one with target is under way.
// An urgent one overlaps it, since a dial to a host that is down hangs for seconds.
func (j *joiner) try(target string, urgent bool, failed func(error)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	overlap := urgent && len(j.trying) < maxOverlap
	if j.ctx.Err() != nil || !overlap && slices.Contains(j.trying, target) {
		return
	}
	j.trying = append(j.trying, target)
	j.wg.Go(func() {
		if err := j.exchange(target); err != nil && failed != nil {
			failed(err)
		}
		j.mu.Lock()
		defer j.mu.Unlock()
		i := slices.Index(j.trying, target)
		j.trying = slices.Delete(j.trying, i, i+1)
	})
}

// exchange swaps lists of members with target: an ip:port, or the result of
// onlyBoot. Success does not make it a member: it may be kept out, or be this node.
func (j *joiner) exchange(target string) error {
	if _, err := j.list.Join([]string{target}); err != nil {
		return errors.Unwrap(err) // the one error in a list
	}
	j.roster.answered(target)
	return nil
}

// report warns of a seed only while that leaves the node alone.
func (j *joiner) report(msg, seed string, err error) {
	if time.Since(j.started) > patience && j.ctx.Err() == nil && len(j.roster.members()) == 0 {
		j.log.warn(msg, "address", seed, "error", err)
	}
}

// sleep waits for d, or until wake is closed. It reports whether the joiner is still running.
func (j *joiner) sleep(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-j.ctx.Done():
	}
	return j.ctx.Err() == nil
}

// jitter returns d, give or take a quarter.
func jitter(d time.Duration) time.Duration { return d*3/4 + rand.N(d/2) }

// sample shuffles items and returns at most n of them.
func sample[T any](items []T, n int) []T {
	rand.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
	return items[:min(n, len(items))]
}
