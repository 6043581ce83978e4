package observe

import (
	"crypto/sha256"
	"math/bits"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/route"
)

const (
	stripeBits = 6
	// golden is 2^64 over the golden ratio. Its multiples spread evenly, and fall
	// in step with no pattern in the traffic.
	golden = 0x9e3779b97f4a7c15
	// In each second a counter samples its first 2^exactBits checks, then half as
	// many with each doubling, down to one in 2^maxShift.
	exactBits = 6
	maxShift  = 9
)

// Policy counts the checks of one policy.
type Policy struct {
	stripes  [1 << stripeBits]atomic.Pointer[Stripe]
	observer *Observer
	name     string
	usage    histogram
	history  history
}

// Stripe is the share of a policy's counts that one goroutine writes, so that
// cores do not fight over a cache line.
type Stripe struct {
	// timing is the weight of a sample whose latency is still to be taken.
	timing                     atomic.Uint64
	allowed, denied, wouldDeny counter
	forwarded, degraded        atomic.Uint64
	policy                     *Policy
	_                          [24]byte // to 128, which the allocator aligns
}

// Stripe returns the calling goroutine's stripe, which it tells by the address
// of its stack. Any stripe would count as well, only more slowly.
func (p *Policy) Stripe() *Stripe {
	var onStack byte
	slot := &p.stripes[uint64(uintptr(unsafe.Pointer(&onStack))>>11)*golden>>(64-stripeBits)]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &Stripe{policy: p})
	}
	return slot.Load()
}

func (p *Policy) counts() Counts {
	c := Counts{Policy: p.name, Usage: p.usage.buckets()[:len(usageBounds)]}
	for i := range p.stripes {
		if s := p.stripes[i].Load(); s != nil {
			c.Allowed += s.allowed.total.Load()
			c.Denied += s.denied.total.Load()
			c.WouldDeny += s.wouldDeny.total.Load()
			c.Forwarded += s.forwarded.Load()
			c.Degraded += s.degraded.Load()
		}
	}
	return c
}

// counter counts exactly, and picks a sample that thins out as the rate rises.
type counter struct {
	total atomic.Uint64
	// The present second began at start, when the total was base.
	start atomic.Int64
	base  atomic.Uint64
}

// add counts a check made at a wall time. It returns how many checks this one
// stands for in the sample, which is zero for most.
func (c *counter) add(at int64) (weight uint64) {
	n := c.total.Add(1)
	// A clock that steps back also starts a new second.
	if since := at - c.start.Load(); since > int64(time.Second) || since < -int64(time.Second) {
		c.start.Store(at)
		c.base.Store(n)
	}
	shift := min(bits.Len64((n-c.base.Load())>>exactBits), maxShift)
	if n*golden > ^uint64(0)>>shift {
		return 0
	}
	return 1 << shift
}

// Forwarded counts an operation whose key another node holds.
func (s *Stripe) Forwarded() { s.forwarded.Add(1) }

// Decided counts a check that was made at a wall time. It keeps neither string.
func (s *Stripe) Decided(policy, key string, at int64, res *api.Result) {
	c := &s.allowed
	if !res.Allowed {
		c = &s.denied
	} else if res.WouldDeny {
		c = &s.wouldDeny
	}
	if res.Degraded {
		s.degraded.Add(1)
	}
	if weight := c.add(at); weight > 0 {
		s.sample(policy, key, res, weight)
	}
}

func (s *Stripe) sample(policy, key string, res *api.Result, weight uint64) {
	s.timing.Add(weight)
	if res.Limit > 0 && res.Reason != api.Blocked && res.Reason != api.Unavailable {
		s.policy.usage.add(float64(res.Limit-res.Remaining)/float64(res.Limit), weight)
	}
	if o := s.policy.observer; res.Reason != 0 && o.denials.add(time.Now(), policy, key, res, weight) {
		o.log.Info("denied", "policy", strings.Clone(policy), "key", Digest(key), "limit", res.Name,
			"reason", res.Reason.String(), "retry_after", res.RetryAfter, "shadow", res.WouldDeny)
	}
}

// Digest returns a key as logs show it, since a key may be a credential.
func Digest(key string) string {
	if len(key) == len(route.DigestPrefix)+2*sha256.Size && strings.HasPrefix(key, route.DigestPrefix) {
		return strings.Clone(key)
	}
	return route.Digest(key)
}

// Timer times a check for the sample.
type Timer struct {
	start  time.Time
	weight uint64
	into   *histogram
}

// Due reports whether to time the next check. That must be known before the
// check starts, so it is the one after each sampled check.
func (s *Stripe) Due() bool { return s.timing.Load() != 0 }

// Start starts to time a check that is Due.
func (s *Stripe) Start() Timer {
	return Timer{time.Now(), s.timing.Swap(0), &s.policy.observer.latency}
}

// Stop records the time. It does nothing to the zero Timer.
func (t *Timer) Stop() {
	if t.weight > 0 {
		t.into.add(time.Since(t.start).Seconds(), t.weight)
	}
}
