package simnet

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/hashicorp/memberlist"
)

// maxPackets bounds each queue of packets; more are dropped.
const maxPackets = 256

type packet struct {
	data     []byte
	from, to netip.AddrPort
	at       time.Time
}

// A transport carries memberlist's packets and streams on one port.
type transport struct {
	host     *Host
	listener *listener
	packets  chan *memberlist.Packet
	streams  chan net.Conn
	ctx      context.Context // ends at shutdown
	cancel   context.CancelFunc

	inbox   []packet // by time of arrival
	arrived signal
}

// Transport listens for gossip at addr, as Listen does. Its two goroutines end
// with its Shutdown or the host's death.
//
// A memberlist that is shut down while it probes a silent member keeps a
// goroutine until the probe times out, so sleep a few seconds before leaving the bubble.
func (h *Host) Transport(addr string) (memberlist.Transport, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	l, err := h.listen(addr)
	if err != nil {
		return nil, err
	}
	t := &transport{host: h, listener: l, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	h.transports[l.addr.Port()] = t
	go t.deliverPackets()
	go t.deliverStreams()
	return t, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

// FinalAdvertiseAddr is always the address that is bound: there is no NAT here.
func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.host.ip.AsSlice(), int(t.listener.addr.Port()), nil
}

// WriteTo reports no loss, since memberlist abandons a probe that it cannot
// write, and would never suspect anyone.
func (t *transport) WriteTo(b []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return time.Time{}, err
	}
	h, p := t.host, packet{data: bytes.Clone(b), from: t.listener.addr, to: to}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	switch {
	case t.listener.closed:
	case h.state == running:
		h.net.route(p)
	case len(h.unsent) < maxPackets:
		h.unsent = append(h.unsent, p)
	}
	return time.Now(), nil
}

func (n *Network) route(p packet) {
	host, l := n.hosts[p.to.Addr()], link{p.from.Addr(), p.to.Addr()}
	if host == nil || n.cuts[l] || n.lose(l) {
		return
	}
	t := host.transports[p.to.Port()]
	if t == nil || len(t.inbox) == maxPackets {
		return
	}
	p.at = time.Now().Add(n.delay())
	i := sort.Search(len(t.inbox), func(i int) bool { return t.inbox[i].at.After(p.at) })
	t.inbox = slices.Insert(t.inbox, i, p)
	if i == 0 {
		t.arrived.fire()
	}
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return t.host.Dial(ctx, addr)
}

func (t *transport) Shutdown() error {
	t.host.net.mu.Lock()
	defer t.host.net.mu.Unlock()
	t.shutdown()
	return nil
}

func (t *transport) shutdown() {
	if t.listener.closed {
		return // the port may be another's by now
	}
	delete(t.host.transports, t.listener.addr.Port())
	t.listener.close()
	t.cancel()
	t.arrived.fire()
}

// deliverPackets runs without the lock.
func (t *transport) deliverPackets() {
	for p := t.receive(); p != nil; p = t.receive() {
		select {
		case t.packets <- p:
		case <-t.ctx.Done():
		}
	}
}

// receive takes the lock, and waits for a packet. It returns nil after shutdown.
func (t *transport) receive() *memberlist.Packet {
	n := t.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for !t.listener.closed {
		var next time.Time
		if len(t.inbox) > 0 && t.host.state == running {
			next = t.inbox[0].at
		}
		if due(next) {
			p := t.inbox[0]
			t.inbox = slices.Delete(t.inbox, 0, 1)
			return &memberlist.Packet{Buf: p.data, From: net.UDPAddrFromAddrPort(p.from), Timestamp: time.Now()}
		}
		n.wait(&t.arrived, next, nil)
	}
	return nil
}

// deliverStreams runs without the lock.
func (t *transport) deliverStreams() {
	for {
		c, err := t.listener.Accept()
		if err != nil {
			return
		}
		select {
		case t.streams <- c:
		case <-t.ctx.Done():
			_ = c.Close()
		}
	}
}
