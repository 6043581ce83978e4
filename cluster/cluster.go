// Package cluster finds the other nodes, by gossip.
//
// It only discovers. Its list of members gains a node within a second, but keeps
// a crashed one for ten seconds or more, and may hold two boots of one name. Who
// is alive, who is leaving and who may keep a name is for the layer above to
// decide, and so is dialling a lost member again.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/internal/rpc/secret"
)

const (
	// defaultGossipPort is the gossip port of an address that names none.
	defaultGossipPort = 7072

	// streamTimeout bounds a dial, and each half of an exchange of members.
	streamTimeout = 3 * time.Second
)

// Config says who a node is and where it looks for others.
type Config struct {
	// Self is this node, less Gossip and Peer. Its API is the ip:port of the gRPC
	// API as bound, if any. An unspecified IP becomes the advertised one; a
	// loopback one is told only within loopback.
	Self Member
	// Cluster is the cluster's name. Nodes with another are kept out.
	Cluster string
	// Stateless makes a member that learns of the holders and is listed by no
	// one. It binds no port: Bind, Advertise and PeerPort are not used.
	Stateless bool

	// Bind is the host and port to gossip on, over TCP and UDP. Port 0 picks a
	// free one. Only an empty or unspecified host means every interface.
	Bind string
	// Advertise is the host, or host and port, at which others reach Bind. Unset,
	// it is the bound address, or a private one where every interface is bound.
	Advertise string
	// PeerPort is the port of the peer service, at the advertised IP.
	PeerPort int

	Join []string // the seeds: addresses or DNS names, retried for ever

	Keys        *secret.Keys // nil: gossip is neither encrypted nor authenticated
	Fingerprint uint64       // of the settings that all members must share
	Logger      *slog.Logger // nil: no log

	// Transport replaces the real sockets, and Bind. The Cluster shuts it down,
	// which must end its dials.
	Transport memberlist.Transport
	Resolver  *net.Resolver // nil: the system's

	// Changed is called after Members or Seeded change, perhaps before Start
	// returns. It may call those two, but must not block.
	Changed func()
}

// A Cluster is one node's part in the gossip. It is safe for concurrent use.
type Cluster struct {
	self   identity
	roster *roster
	joiner *joiner
	list   *memberlist.Memberlist

	// ending admits one Leave or Close at a time, since memberlist panics at a
	// leave after its shutdown. It is a channel because it is held while
	// waiting, and a simulated clock stands still while anyone waits for a mutex.
	ending chan struct{}
	closed context.Context
	close  context.CancelFunc
}

// Start binds the gossip address and returns. Joining goes on in the background
// until Leave or Close.
func Start(cfg Config) (*Cluster, error) {
	ctx, cancel := context.WithCancel(context.Background())
	log := newLogger(ctx, cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)))
	t, err := openTransport(&cfg, log)
	if err != nil {
		cancel()
		return nil, err
	}
	c := &Cluster{ending: make(chan struct{}, 1), closed: ctx, close: cancel}
	if err := c.start(&cfg, t, log); err != nil {
		cancel()
		return nil, errors.Join(err, t.Shutdown())
	}
	return c, nil
}

func (c *Cluster) start(cfg *Config, t *transport, log *logger) (err error) {
	if c.self, err = describe(cfg, t.advertised); err != nil {
		return err
	}
	seeds, err := parseSeeds(cfg.Join)
	if err != nil {
		return err
	}
	c.roster = newRoster(func() {
		// memberlist's timers go on declaring suspects dead after its shutdown.
		if cfg.Changed != nil && c.closed.Err() == nil {
			cfg.Changed()
		}
	})
	d := &delegate{self: c.self, roster: c.roster, log: log, outOfStep: make(chan Member, 1)}
	if c.list, err = memberlist.Create(gossipConfig(cfg, t, d)); err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	c.joiner = &joiner{roster: c.roster, transport: t, resolver: cfg.Resolver, log: log}
	c.joiner.start(c.list, seeds)
	if cfg.Stateless {
		c.joiner.wg.Go(c.joiner.refresh)
	} else {
		c.joiner.wg.Go(func() { c.joiner.repair(d.outOfStep) })
	}
	return nil
}

func gossipConfig(cfg *Config, t *transport, d *delegate) *memberlist.Config {
	conf := memberlist.DefaultLANConfig()
	conf.Name = gossipName(cfg.Self)
	conf.Transport = t
	conf.Keyring = cfg.Keys.Keyring()
	conf.Logger = d.log.standard()
	conf.Delegate, conf.Alive = d, d
	conf.EnableCompression = false // costs more than the small messages that it shrinks
	conf.TCPTimeout = streamTimeout
	if cfg.Stateless {
		conf.Merge = d
		conf.ProbeInterval, conf.GossipInterval, conf.PushPullInterval = 0, 0, 0 // never
		return conf
	}
	conf.Events, conf.Ping = d, d

	// Failover does not wait for gossip, so probes can be rare. A member is
	// dropped once it has missed one and then failed to object for 6 s (longer
	// among many, or if no one else misses it).
	conf.ProbeInterval = 2 * time.Second
	conf.SuspicionMult, conf.SuspicionMaxTimeoutMult = 3, 2
	conf.AwarenessMaxMultiplier = 1 // a longer probe would outlive Close for longer

	// The gossip timer wakes even an idle node, which then sends nothing. So
	// news goes out in few rounds, each to many members.
	conf.GossipInterval, conf.GossipNodes = 200*time.Millisecond, 8
	conf.PushPullInterval = 2 * time.Minute // needed only where UDP is blocked: see NotifyPingComplete
	return conf
}

// Self returns this node as the others see it.
func (c *Cluster) Self() Member { return c.self.Member }

// Members returns the other nodes that gossip takes for alive, by name and then
// ID. None of them is stateless.
func (c *Cluster) Members() []Member { return c.roster.members() }

// Seeded reports whether Join may name another node. It is false from when Join
// is known to name no one but this node.
func (c *Cluster) Seeded() bool { return c.joiner.others.Load() > 0 }

// Meet exchanges members with the node at a gossip address, in the background,
// unless that is under way. It joins whoever is there, so the caller must know
// who that is. Nodes that took each other for dead need more than one exchange:
// call it again, every so often, until Members has the node.
func (c *Cluster) Meet(addr string) {
	if _, err := netip.ParseAddrPort(addr); err == nil { // memberlist would look up a name, with no deadline
		c.joiner.try(addr, false, nil)
	}
}

// Lost says that the member with this boot id has stopped answering, which gossip
// takes many seconds to find out. If it is a seed, it is retried from now on, so
// that it is met as soon as it restarts. Members does not change.
func (c *Cluster) Lost(id uint64) { c.roster.doubt(id) }

// Leave stops joining and tells the others that this node is going, waiting at
// most timeout for the word to go out. Those who miss it find out by probing.
func (c *Cluster) Leave(timeout time.Duration) {
	c.ending <- struct{}{}
	defer func() { <-c.ending }()
	if c.closed.Err() != nil {
		return
	}
	c.joiner.stop()
	// To memberlist, 0 means for ever.
	if err := c.list.Leave(max(timeout, time.Nanosecond)); err != nil {
		c.joiner.log.Debug("not every member was told of the leave", "error", err)
	}
}

// Close frees the sockets and ends all joins, without telling anyone. If memberlist
// is probing a silent member, that one goroutine ends by itself within 2 s.
func (c *Cluster) Close() error {
	c.ending <- struct{}{}
	defer func() { <-c.ending }()
	c.close()
	c.joiner.stop()
	err := c.list.Shutdown()
	c.joiner.wg.Wait()
	return err
}
