package keeper

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/membership"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/ring"
)

// listen opens the peer port, unless no one will call it, and settles the name.
func (k *Keeper) listen() (net.Listener, error) {
	if k.cfg.Gossip == "" && !k.cfg.Stateless {
		k.defaultName("")
		return nil, nil
	}
	if k.cfg.Secret != "" {
		var err error
		if k.keys, err = secret.Parse(k.cfg.Secret); err != nil {
			return nil, err
		}
	}
	if k.cfg.Stateless {
		k.defaultName("-stateless")
		return nil, nil
	}
	gossip, err := k.resolve("gossip", k.cfg.Gossip)
	if err != nil {
		return nil, err
	}
	addr := *gossip
	if k.cfg.Peer != "" {
		given, err := k.resolve("peer", k.cfg.Peer)
		if err != nil {
			return nil, err
		}
		addr = *given
	} else if gossip.Port != 0 {
		addr.Port++
	}
	listener, err := k.cfg.Host.Listen(addr.String())
	if err != nil {
		return nil, fmt.Errorf("cannot listen for peers: %w; choose another address with --peer or --gossip", err)
	}
	if gossip.Port == 0 {
		// No one can know a port that was picked at random, or will call it.
		k.planner.callTicks, gossip.Port = 0, port(listener)
	}
	k.defaultName("-" + strconv.Itoa(gossip.Port))
	return listener, nil
}

// resolve reads a cluster address, and refuses one that is open to others but
// has no secret to keep them out.
func (k *Keeper) resolve(what, addr string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("the %s address %q will not do: %w; give a host and a port, such as 127.0.0.1:7072", what, addr, err)
	}
	if !resolved.IP.IsLoopback() && k.keys == nil {
		return nil, fmt.Errorf("the %s address %s is beyond loopback, so the cluster needs a secret: make one with `weir keygen`, and give it to every node with --secret", what, addr)
	}
	return resolved, nil
}

func port(l net.Listener) int { return int(netip.MustParseAddrPort(l.Addr().String()).Port()) }

func (k *Keeper) defaultName(suffix string) {
	if k.self.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			host = "weir"
		}
		k.self.Name = host[:min(len(host), maxNameBytes-len(suffix))] + suffix
	}
}

// join starts gossip, and prepares to serve and to call the members it finds.
func (k *Keeper) join(listener net.Listener, past membership.Past) error {
	if k.cfg.Gossip != "" || k.cfg.Stateless {
		if err := k.startGossip(listener); err != nil {
			return err
		}
	}
	credentials := k.keys.Credentials(k.log)
	k.roster = membership.New(membership.Config{
		Gossip: k.gossip, Past: past, Diskless: k.cfg.DataDir == "", Logger: k.log, Changed: k.memberChanged,
		Dialer: &peer.Dialer{
			Hello:       peer.Hello{From: k.self, Cluster: k.cfg.Cluster, Stateless: k.cfg.Stateless},
			Credentials: credentials, Dial: k.cfg.Host.Dial, Changed: k.planner.due.raise, MaxInFlight: k.cfg.MaxInFlight,
		},
	})
	if listener != nil {
		k.server = peer.NewServer(peer.ServerConfig{
			Self: k.self, Partitions: len(k.partitions), Definitions: k.definitions,
			Credentials: credentials, Handler: &handler{Keeper: k},
		})
	}
	return nil
}

func (k *Keeper) startGossip(listener net.Listener) error {
	transport, err := k.cfg.Host.Transport(k.cfg.Gossip)
	if err != nil {
		return err
	}
	cfg := cluster.Config{
		Self: k.self, Cluster: k.cfg.Cluster, Stateless: k.cfg.Stateless, Bind: k.cfg.Gossip, Advertise: k.cfg.Advertise, Join: k.cfg.Join,
		Keys: k.keys, Fingerprint: ring.Fingerprint(len(k.partitions)), Logger: k.log,
		Transport: transport, Changed: k.planner.due.raise,
	}
	if listener != nil {
		cfg.PeerPort = port(listener)
	}
	if k.gossip, err = cluster.Start(cfg); err == nil {
		k.self = k.gossip.Self()
	}
	return err
}

// SetSecret replaces the cluster's secrets while the node runs.
func (k *Keeper) SetSecret(text string) error {
	if k.keys == nil {
		return errors.New("the node was started without a secret; restart it to give it one")
	}
	return k.keys.Set(text)
}

// memberChanged saves a goodbye at once. If all nodes crashed before the next save,
// they would come back to wait for a member that has left.
func (k *Keeper) memberChanged(name string, change membership.Change) {
	if change == membership.Left {
		k.saver.due.raise()
	}
	if k.cfg.MemberChanged != nil {
		k.cfg.MemberChanged(name, change)
	}
}
