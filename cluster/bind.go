package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/hashicorp/memberlist"
)

// openTransport binds the gossip address and settles the one to advertise.
// A stateless member only dials, and has neither.
func openTransport(cfg *Config, log *logger) (*transport, error) {
	t := newTransport(cfg.Self.ID)
	if cfg.Stateless {
		t.Transport = cmp.Or[memberlist.Transport](cfg.Transport, noSockets{t.dialSocket})
		t.dial = t.DialTimeout
		t.advertised = netip.AddrPortFrom(netip.IPv4Unspecified(), 0) // memberlist needs one
		return t, nil
	}
	if err := t.bind(cfg, log); err != nil {
		return nil, fmt.Errorf("gossip address %q: %w", cfg.Bind, err)
	}
	if err := t.advertise(cfg); err != nil {
		return nil, errors.Join(err, t.Shutdown())
	}
	t.receivers.Go(t.receive)
	return t, nil
}

func (t *transport) bind(cfg *Config, log *logger) (err error) {
	if cfg.Transport != nil {
		t.Transport, t.dial = cfg.Transport, cfg.Transport.DialTimeout
		t.bound, err = t.defaultAddress()
		return err
	}
	addr, err := resolveBind(cfg.Bind, cfg.Resolver)
	if err != nil {
		return err
	}
	sockets, err := listen(addr, log)
	if err != nil {
		return err
	}
	t.Transport, t.dial = sockets, t.dialSocket
	t.bound = netip.AddrPortFrom(addr.Addr(), uint16(sockets.GetAutoBindPort()))
	t.local = interfaceIPs()
	return nil
}

// resolveBind gives an IP, since memberlist takes anything else to mean every interface.
func resolveBind(bind string, resolver *net.Resolver) (netip.AddrPort, error) {
	if strings.TrimSpace(bind) == "" {
		return netip.AddrPort{}, fmt.Errorf("give a host and port, such as 127.0.0.1:%d", defaultGossipPort)
	}
	a, err := parseAddress(bind, defaultGossipPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if ip, _ := netip.ParseAddr(a.host); a.host == "" || ip.Unmap().IsUnspecified() {
		// This binds IPv6 too, and is the one spelling that memberlist will not advertise as it is.
		return netip.AddrPortFrom(netip.IPv4Unspecified(), a.port), nil
	}
	return resolveOne(a, resolver)
}

// resolveOne gives one specific IP.
func resolveOne(a address, resolver *net.Resolver) (netip.AddrPort, error) {
	addrs, err := a.resolve(context.Background(), resolver)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%w; correct the name, or give an IP address", err)
	}
	if ip := addrs[0].Addr(); ip.IsUnspecified() || ip.Zone() != "" {
		return netip.AddrPort{}, fmt.Errorf("other nodes cannot reach %s; give an IP address that they can", ip)
	}
	return addrs[0], nil
}

func listen(addr netip.AddrPort, log *logger) (*memberlist.NetTransport, error) {
	config := &memberlist.NetTransportConfig{BindAddrs: []string{addr.Addr().String()}, BindPort: int(addr.Port()), Logger: log.standard()}
	for tries := 1; ; tries++ {
		sockets, err := memberlist.NewNetTransport(config)
		switch {
		case err == nil:
			return sockets, nil
		case !strings.Contains(err.Error(), syscall.EADDRINUSE.Error()): // the cause is flattened to text
			return nil, fmt.Errorf("%w; give an address of this machine, and a port that this user may bind", err)
		case addr.Port() != 0 || tries == 10: // a port that was picked as free for TCP may be taken for UDP
			return nil, fmt.Errorf("%w; stop what is using the port, or pick another", syscall.EADDRINUSE)
		}
	}
}

func (t *transport) advertise(cfg *Config) (err error) {
	if cfg.Advertise == "" {
		if t.advertised, err = t.defaultAddress(); err != nil {
			return fmt.Errorf("nothing to advertise for gossip address %q (%w): set the advertise address to where other nodes reach this one", cfg.Bind, err)
		}
		return nil
	}
	a, err := parseReachable(cfg.Advertise, t.bound.Port())
	if err == nil {
		t.advertised, err = resolveOne(a, cfg.Resolver)
	}
	if err != nil {
		return fmt.Errorf("advertise address %q: %w", cfg.Advertise, err)
	}
	return nil
}

// defaultAddress is the bound address, or a private one if every interface is bound.
func (t *transport) defaultAddress() (netip.AddrPort, error) {
	ip, port, err := t.Transport.FinalAdvertiseAddr("", 0)
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), err
}

// interfaceIPs is empty where the system will not tell. The node may then mistake
// one of its own addresses for a seed, and keep trying to join it.
func interfaceIPs() map[netip.Addr]bool {
	addrs, _ := net.InterfaceAddrs()
	ips := make(map[netip.Addr]bool)
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			ips[prefix.Addr()] = true
		}
	}
	return ips
}

// isSelf reports whether addr means this node.
func (t *transport) isSelf(addr netip.AddrPort) bool {
	if addr == t.advertised || addr == t.bound {
		return true
	}
	// A name of this machine, like localhost, gives an address of each family,
	// of which only one is bound.
	ip, bound := addr.Addr(), t.bound.Addr()
	return addr.Port() == t.bound.Port() && (t.local[ip] || ip.IsLoopback()) &&
		(bound.IsUnspecified() || ip.Is4() != bound.Is4())
}
