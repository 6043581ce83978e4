package simnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"
)

const firstEphemeral = 32768

type state uint8

const (
	running state = iota
	paused
	crashed
	vanished
)

// A Host is one process, alone at its IP.
type Host struct {
	net        *Network
	ip         netip.Addr
	state      state
	lastPort   uint16
	listeners  map[uint16]*listener
	transports map[uint16]*transport
	unsent     []packet // written while paused
}

// Host starts a process at ip. An earlier one there must have crashed or
// vanished, and connections to it are now reset.
func (n *Network) Host(ip string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := &Host{net: n, ip: netip.MustParseAddr(ip), listeners: make(map[uint16]*listener), transports: make(map[uint16]*transport)}
	if old := n.hosts[h.ip]; old != nil {
		if !old.dead() {
			panic("simnet: a host is still running at " + ip)
		}
		old.die(crashed)
	}
	n.hosts[h.ip] = h
	n.changed.fire()
	return h
}

// Crash is kill -9: peers' connections are reset and their dials refused. The
// host's own calls fail, and nothing that it has yet to send goes anywhere.
func (h *Host) Crash() { h.kill(crashed) }

// Vanish is a power cut: like Crash, but peers' connections and dials hang.
func (h *Host) Vanish() { h.kill(vanished) }

func (h *Host) kill(how state) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if !h.dead() {
		h.die(how)
	}
}

// Pause is SIGSTOP: the host reads, accepts and dials nothing, and what it writes
// stays with it, until Resume. Dials to it succeed, and data for it queues.
// Its goroutines and timers run on, unless they call WaitAwake.
func (h *Host) Pause() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if h.state == running {
		h.state = paused
	}
}

// Resume ends a pause.
func (h *Host) Resume() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if h.state != paused {
		return
	}
	h.state = running
	for _, p := range h.unsent {
		h.net.route(p)
	}
	h.unsent = nil
	for _, l := range h.listeners {
		l.ready.fire()
	}
	for _, t := range h.transports {
		t.arrived.fire()
	}
	h.net.settle()
}

// WaitAwake blocks while the host is paused. Its death ends the wait too.
func (h *Host) WaitAwake() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	for h.state == paused {
		h.net.wait(&h.net.changed, time.Time{}, nil)
	}
}

func (h *Host) dead() bool { return h.state == crashed || h.state == vanished }

func (h *Host) die(how state) {
	h.state, h.unsent = how, nil
	for c := range h.net.conns {
		switch {
		case c.host == h:
			c.drop()
		case c.peer.host == h:
			c.orphan(how == crashed)
		}
	}
	for _, t := range h.transports {
		t.shutdown()
	}
	for _, l := range h.listeners {
		l.close()
	}
	h.net.settle()
}

// Dial connects to an ip:port, which takes a round trip. It hangs while there is
// a cut in either direction, or no machine at that IP.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, opError("dial", err)
	}
	n := h.net
	n.mu.Lock()
	defer n.mu.Unlock()
	answered := time.Now().Add(n.streamDelay(link{h.ip, to.Addr()}) + n.streamDelay(link{to.Addr(), h.ip}))
	for {
		switch {
		case h.dead():
			return nil, opError("dial", net.ErrClosed)
		case ctx.Err() != nil:
			return nil, opError("dial", ctx.Err())
		case !due(answered):
			n.wait(&n.changed, answered, ctx.Done())
		case !h.reaches(to.Addr()):
			n.wait(&n.changed, time.Time{}, ctx.Done())
		default:
			return h.connect(to)
		}
	}
}

func (h *Host) reaches(ip netip.Addr) bool {
	other, cuts := h.net.hosts[ip], h.net.cuts
	return h.state == running && other != nil && other.state != vanished && !cuts[link{h.ip, ip}] && !cuts[link{ip, h.ip}]
}

func (h *Host) connect(to netip.AddrPort) (net.Conn, error) {
	l := h.net.hosts[to.Addr()].listeners[to.Port()]
	if l == nil || len(l.backlog) == maxBacklog {
		return nil, opError("dial", syscall.ECONNREFUSED)
	}
	near := &conn{host: h, addr: netip.AddrPortFrom(h.ip, h.freePort())}
	far := &conn{host: l.host, addr: to, peer: near}
	near.peer = far
	h.net.conns[near], h.net.conns[far] = true, true
	l.backlog = append(l.backlog, far)
	l.ready.fire()
	return near, nil
}

func (h *Host) freePort() uint16 {
	for {
		h.lastPort = max(h.lastPort+1, firstEphemeral)
		if h.listeners[h.lastPort] == nil {
			return h.lastPort
		}
	}
}

// Listen accepts streams at addr, whose IP is the host's, unspecified or left
// out. Port 0 picks a free one.
func (h *Host) Listen(addr string) (net.Listener, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	l, err := h.listen(addr)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (h *Host) listen(addr string) (*listener, error) {
	if len(addr) > 0 && addr[0] == ':' {
		addr = "0.0.0.0" + addr
	}
	at, err := netip.ParseAddrPort(addr)
	port := at.Port()
	switch {
	case err != nil:
		return nil, opError("listen", fmt.Errorf("%q: %w", addr, err))
	case h.dead():
		return nil, opError("listen", net.ErrClosed)
	case at.Addr() != h.ip && !at.Addr().IsUnspecified():
		return nil, opError("listen", syscall.EADDRNOTAVAIL)
	case h.listeners[port] != nil:
		return nil, opError("listen", syscall.EADDRINUSE)
	case port == 0:
		port = h.freePort()
	}
	l := &listener{host: h, addr: netip.AddrPortFrom(h.ip, port)}
	h.listeners[port] = l
	return l, nil
}

func opError(op string, err error) error { return &net.OpError{Op: op, Net: "tcp", Err: err} }
