// Package cluster finds the other nodes, by gossip.
//
// It only discovers. Its list of members lags by seconds and may hold two boots
// of one name; who is alive, who is leaving and who may keep a name is for the
// layer above to decide.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/internal/rpc/secret"
)

// defaultGossipPort is the gossip port of an address that names none.
const defaultGossipPort = 7072

// Config says who a node is and where it looks for others.
type Config struct {
	ID   uint64 // boot id: not 0, and new at each start
	Name string // 1 to 255 bytes

	// Bind is the host and port to gossip on, over TCP and UDP. Port 0 picks a
	// free one. Only an empty or unspecified host means every interface.
	Bind string
	// Advertise is the host, or host and port, at which others reach Bind. Unset,
	// it is the bound address, or a private one where every interface is bound.
	Advertise string
	// PeerPort is the port of the peer service, at the advertised IP.
	PeerPort int
	// API is the ip:port of the gRPC API as bound, if any. An unspecified IP
	// becomes the advertised one; a loopback one is told only within loopback.
	API string

	Join       []string // the seeds: addresses or DNS names, retried for ever
	Remembered []string // Gossip addresses from an earlier run, retried like lost members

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

func (c *Cluster) start(cfg *Config, t *transport, log *logger) error {
	self, err := describe(cfg, t.advertised)
	if err != nil {
		return err
	}
	seeds, err := parseSeeds(cfg.Join)
	if err != nil {
		return err
	}
	c.roster = newRoster(c.closed, cfg, self, log)
	c.joiner = newJoiner(c.roster, t, cfg.Resolver, log)
	c.list, err = memberlist.Create(c.gossipConfig(cfg, t, log))
	if err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	c.joiner.start(c.list, seeds)
	return nil
}

func (c *Cluster) gossipConfig(cfg *Config, t *transport, log *logger) *memberlist.Config {
	conf := memberlist.DefaultLANConfig()
	conf.Name = gossipName(c.roster.self)
	conf.Transport = t
	conf.Keyring = cfg.Keys.Keyring()
	conf.Logger = log.standard()
	conf.Delegate, conf.Alive, conf.Events, conf.Ping = c.roster, c.roster, c.roster, c.roster
	conf.EnableCompression = false // costs more than the small messages that it shrinks

	// A member is dropped once it has missed a probe and then failed to object
	// for 2 s (longer among many, or if no one else misses it). Failover does
	// not wait for this, so patience with a busy node matters more than speed.
	conf.ProbeInterval = 500 * time.Millisecond
	conf.ProbeTimeout = 300 * time.Millisecond
	conf.SuspicionMaxTimeoutMult = 3
	conf.AwarenessMaxMultiplier = 4
	conf.GossipInterval = 100 * time.Millisecond
	conf.TCPTimeout = 3 * time.Second // a join that hangs holds up the next one to that address
	return conf
}

// Self returns this node as the others see it.
func (c *Cluster) Self() Member { return c.roster.self }

// Members returns the other nodes that gossip takes for alive, by name and then ID.
func (c *Cluster) Members() []Member { return c.roster.members() }

// Seeded reports whether Join may name another node. It is false from when Join
// is known to name no one but this node.
func (c *Cluster) Seeded() bool { return c.joiner.seeded() }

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
		c.roster.log.Debug("not every member was told of the leave", "error", err)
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
	c.joiner.wait()
	return err
}
