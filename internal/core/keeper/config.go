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

	"github.com/weir/weir/ring"
)

const (
	defaultMemory   = 64 << 20
	minMemory       = 1 << 20
	defaultRecovery = time.Minute
	maxNameBytes    = 80 // three times this must fit in a folder's name
)

// Config describes a keeper. Package weir documents the common fields.
type Config struct {
	Name, Gossip, Peer, Advertise, API string

	Join     []string
	Secret   string
	Memory   int64
	DataDir  string
	Recovery time.Duration
	Logger   *slog.Logger
	// Answer replies to a question that some node put to AskAll. It may be
	// called before Start returns.
	Answer func(k *Keeper, question []byte) ([]byte, error)

	Environment
}

// Environment is what a simulation replaces. The zero value is the real thing.
type Environment struct {
	Host       Host
	Wall       func() time.Time
	Partitions int // a power of two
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

func (realHost) Listen(addr string) (net.Listener, error) { return net.Listen("tcp", addr) }

func (realHost) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (realHost) Transport(string) (memberlist.Transport, error) { return nil, nil }

func (realHost) WaitAwake() {}

// complete fills in the defaults, and validates.
func (c *Config) complete() error {
	c.Memory = cmp.Or(c.Memory, defaultMemory)
	c.Recovery = cmp.Or(c.Recovery, defaultRecovery)
	c.Partitions = cmp.Or(c.Partitions, ring.Partitions)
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
	case c.Gossip == "" && (len(c.Join) > 0 || c.Peer != "" || c.Advertise != ""):
		return errors.New("a node with no gossip address runs alone; give it one, such as 127.0.0.1:7072, to be part of a cluster")
	case len(c.Name) > maxNameBytes || !utf8.ValidString(c.Name) || strings.HasPrefix(c.Name, ".") ||
		strings.ContainsFunc(c.Name, unicode.IsControl):
		return fmt.Errorf("the name %q will not do; give up to %d bytes of printable text that do not start with a dot", c.Name, maxNameBytes)
	}
	return nil
}
