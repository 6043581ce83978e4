package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/memberlist"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/core/disk"
	"github.com/weir/weir/internal/core/membership"
	"github.com/weir/weir/internal/rpc/socket"
	"github.com/weir/weir/peer"
	"github.com/weir/weir/policy"
	"github.com/weir/weir/ring"
)

const (
	defaultMemory   = 64 << 20
	minMemory       = 1 << 20
	defaultRecovery = time.Minute
	defaultCluster  = "weir"
	maxInFlight     = 1 << 14
	maxLabelBytes   = 63
	maxNameBytes    = 80 // three times this must fit in a folder's name
)

// Config describes a keeper.
type Config struct {
	config.Node
	Environment
	// MemberChanged, if set, is told as members come and go. It must not block.
	MemberChanged func(name string, change membership.Change)
}

// Environment is what surrounds a node. A server gives API, and only tests
// replace the rest.
type Environment struct {
	// API is the address of the node's gRPC API as bound, for clients to route by.
	API string

	Host       Host
	FS         disk.FS
	Wall       func() time.Time
	Partitions int // a power of two
	// MaxInFlight bounds the operations on their way to one member.
	MaxInFlight int
	// Lacks has the node say that it lacks these, as an older release would.
	Lacks peer.Features
}

// Host is the machine that a node runs on.
type Host interface {
	Listen(addr string) (net.Listener, error)
	Dial(ctx context.Context, addr string) (net.Conn, error)
	// Transport carries gossip; nil means real sockets.
	Transport(addr string) (memberlist.Transport, error)
	// WaitAwake blocks while the machine is paused.
	WaitAwake()
}

type realHost struct{}

func (realHost) Listen(addr string) (net.Listener, error) { return socket.Listen(addr) }

func (realHost) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return socket.Dial(ctx, addr)
}

func (realHost) Transport(string) (memberlist.Transport, error) { return nil, nil }

func (realHost) WaitAwake() {}

// complete fills in the defaults, and validates.
func (c *Config) complete() error {
	c.Memory = cmp.Or(c.Memory, defaultMemory)
	c.Recovery = cmp.Or(c.Recovery, defaultRecovery)
	c.Partitions = cmp.Or(c.Partitions, ring.Partitions)
	c.Cluster = cmp.Or(c.Cluster, defaultCluster)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, maxInFlight)
	if c.Stateless {
		c.DataDir = ""
	}
	c.Policies = cmp.Or(c.Policies, policy.Default())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Host == nil {
		c.Host = realHost{}
	}
	if c.Wall == nil {
		c.Wall = time.Now
	}
	switch {
	case c.Memory < minMemory:
		return fmt.Errorf("the memory budget is %d bytes; give at least 1MiB", c.Memory)
	case c.Recovery < 0:
		return errors.New("the recovery time is negative; give a time such as 1m")
	case c.Gossip == "" && !c.Stateless && (len(c.Join) > 0 || c.Peer != "" || c.Advertise != ""):
		return errors.New("a node with no gossip address runs alone; give it one, such as 127.0.0.1:7072, to be part of a cluster")
	case c.Stateless && len(c.Join) == 0:
		return errors.New("a stateless member holds nothing, so it needs others; name them with --join")
	case !printable(c.Cluster, maxLabelBytes):
		return fmt.Errorf("the cluster name %.100q will not do; give up to %d bytes of printable text", c.Cluster, maxLabelBytes)
	case !printable(c.Zone, maxLabelBytes):
		return fmt.Errorf("the zone %.100q will not do; give up to %d bytes of printable text", c.Zone, maxLabelBytes)
	case !printable(c.Name, maxNameBytes) || strings.HasPrefix(c.Name, "."):
		return fmt.Errorf("the name %q will not do; give up to %d bytes of printable text that do not start with a dot", c.Name, maxNameBytes)
	}
	return nil
}

func printable(text string, maxBytes int) bool {
	return len(text) <= maxBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
