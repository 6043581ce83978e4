package cluster

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// A transport adds two things to the one that it wraps.
//
// It keeps gossip from strangers. memberlist goes on sending to a dead member's
// address, and whoever had that address next would learn of this cluster and
// merge with it. But memberlist names the node that each packet or stream is
// for. So the transport labels it with that node's boot id, and drops what
// arrives for another boot. Only a join has no label: it names no node, and any
// release must be able to read it, to say why it refuses.
//
// And its Shutdown ends the dials and connections in flight, which memberlist
// has no way to cancel.
type transport struct {
	memberlist.Transport
	dial  func(addr string, timeout time.Duration) (net.Conn, error)
	label string // this boot's

	bound, advertised netip.AddrPort
	local             map[netip.Addr]bool // this machine's IPs

	ctx       context.Context
	cancel    context.CancelFunc
	packets   chan *memberlist.Packet
	streams   chan net.Conn
	receivers sync.WaitGroup
}

// Without these methods, memberlist would silently send everything unlabelled.
var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(boot uint64) *transport {
	ctx, cancel := context.WithCancel(context.Background())
	return &transport{
		label: bootLabel(boot), ctx: ctx, cancel: cancel,
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
	}
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.advertised.Addr().AsSlice(), int(t.advertised.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	label, _ := splitGossipName(to.Name)
	packet, err := memberlist.AddLabelHeaderToPacket(packet, label)
	if err != nil {
		return time.Time{}, err
	}
	return t.WriteTo(packet, to.Addr)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.dial(to.Addr, timeout)
	if err != nil {
		return nil, err
	}
	conn = t.track(conn)
	label, _ := splitGossipName(to.Name)
	if err := memberlist.AddLabelHeaderToStream(conn, label); err != nil { // adds none for ""
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (t *transport) dialSocket(addr string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Shutdown drains the inner transport while that shuts down: it waits for its
// listeners, and they for someone to take what they have received.
func (t *transport) Shutdown() error {
	t.cancel()
	t.receivers.Wait()
	done := make(chan error)
	go func() { done <- t.Transport.Shutdown() }()
	for {
		select {
		case conn := <-t.Transport.StreamCh():
			_ = conn.Close()
		case <-t.Transport.PacketCh():
		case err := <-done:
			return err
		}
	}
}

// receive passes on to memberlist what is meant for this boot.
func (t *transport) receive() {
	for {
		select {
		case packet := <-t.Transport.PacketCh():
			t.receivePacket(packet)
		case conn := <-t.Transport.StreamCh():
			t.receivers.Go(func() { t.receiveStream(t.track(conn)) })
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) receivePacket(packet *memberlist.Packet) {
	rest, label, err := memberlist.RemoveLabelHeaderFromPacket(packet.Buf)
	if err != nil || label != t.label {
		return
	}
	packet.Buf = rest
	select {
	case t.packets <- packet:
	case <-t.ctx.Done():
	}
}

func (t *transport) receiveStream(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(streamTimeout)) // if this fails, so does the read
	rest, label, err := memberlist.RemoveLabelHeaderFromStream(conn)
	if err != nil || label != "" && label != t.label {
		_ = conn.Close()
		return
	}
	select {
	case t.streams <- rest:
	case <-t.ctx.Done():
	}
}

// track makes Shutdown close conn.
func (t *transport) track(conn net.Conn) net.Conn {
	return trackedConn{Conn: conn, forget: context.AfterFunc(t.ctx, func() { _ = conn.Close() })}
}

type trackedConn struct {
	net.Conn
	forget func() bool
}

func (c trackedConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
