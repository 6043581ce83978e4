// Package simnet is an in-memory network with faults, on which real memberlist
// and real gRPC run inside a testing/synctest bubble.
//
// Whatever is sent gets its time of arrival at once, and the receiver sleeps
// until then. So nothing polls, and every wait is on a channel or a timer, which
// lets the bubble's clock advance. What was sent before a fault still arrives.
package simnet

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"
)

// retransmission is how much later a stream's lost segment arrives.
const retransmission = 200 * time.Millisecond

// A Network joins hosts. It starts with no delay, loss or cut. Make it inside
// the bubble that uses it.
type Network struct {
	// mu guards the network and all of its hosts, listeners, connections and
	// transports. Unexported methods need it held, unless they say otherwise.
	mu                 sync.Mutex
	rand               *rand.Rand
	minDelay, maxDelay time.Duration
	loss               float64
	lossGap            time.Duration
	spared             map[link]time.Time // until when a pair of hosts loses nothing
	cuts               map[link]bool
	hosts              map[netip.Addr]*Host // the latest process at each IP
	conns              map[*conn]bool       // the ends that are open
	changed            signal               // a link or a host has changed state
}

type link struct{ from, to netip.Addr }

// New returns an empty network whose delays and losses are drawn from seed.
func New(seed uint64) *Network {
	return &Network{
		rand:   rand.New(rand.NewPCG(seed, 0)),
		spared: make(map[link]time.Time),
		cuts:   make(map[link]bool),
		hosts:  make(map[netip.Addr]*Host),
		conns:  make(map[*conn]bool),
	}
}

// Cut stops all traffic from one IP to another, but not back, until Heal.
// Packets are dropped, streams are held, and dials hang in both directions.
func (n *Network) Cut(fromIP, toIP string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cuts[link{netip.MustParseAddr(fromIP), netip.MustParseAddr(toIP)}] = true
}

// Heal ends every cut. Delay and loss stay as they are.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cuts)
	n.settle()
}

// SetDelay makes each one-way trip take between least and most.
func (n *Network) SetDelay(least, most time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.minDelay, n.maxDelay = least, max(least, most)
}

// SetLoss drops that share of packets, and delays that share of stream writes by 200 ms.
func (n *Network) SetLoss(p float64) { n.SetSparseLoss(p, 0) }

// SetSparseLoss is SetLoss, but after each loss between two hosts they lose nothing
// for a gap, either way. So a stream's stalls do not add up.
func (n *Network) SetSparseLoss(p float64, gap time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.loss, n.lossGap = p, gap
}

func (n *Network) lose(l link) bool {
	if n.loss == 0 || time.Now().Before(n.spared[l]) || n.rand.Float64() >= n.loss {
		return false
	}
	until := time.Now().Add(n.lossGap)
	n.spared[l], n.spared[link{l.to, l.from}] = until, until
	return true
}

func (n *Network) delay() time.Duration {
	return n.minDelay + time.Duration(n.rand.Int64N(int64(n.maxDelay-n.minDelay)+1))
}

func (n *Network) streamDelay(l link) time.Duration {
	if n.lose(l) {
		return n.delay() + retransmission
	}
	return n.delay()
}

// settle sends what can now be sent, and has all who wait look again.
func (n *Network) settle() {
	for c := range n.conns {
		c.dispatch()
		c.wake()
	}
	n.changed.fire()
}

// wait releases the lock until s fires, cancel is closed, or until comes (if
// it is not zero). The caller must then look again at what it waits for.
func (n *Network) wait(s *signal, until time.Time, cancel <-chan struct{}) {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	fired := s.ch
	n.mu.Unlock()
	defer n.mu.Lock()
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-fired:
	case <-timeout:
	case <-cancel:
	}
}

// A signal wakes all who wait on it. It costs nothing while no one does.
type signal struct{ ch chan struct{} }

func (s *signal) fire() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// due reports whether t has come. The zero time never does.
func due(t time.Time) bool { return !t.IsZero() && !t.After(time.Now()) }

// sooner returns the first of two times, where zero means never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
