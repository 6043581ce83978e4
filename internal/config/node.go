// Package config describes a node, for the library and the server alike. The
// packages below it read and watch configuration files.
package config

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/policy"
)

// Node describes a node. The zero value is a limiter that runs alone, with no
// socket and no disk, under the default policy.
type Node struct {
	// Policies are the limits that requests name. Nil means one policy,
	// "default": a token bucket of 60 a minute.
	Policies *policy.Set
	// Memory is the budget in bytes for all usage, backups included. A node's
	// share of the keys follows its share of the cluster's memory. Zero means 64 MiB.
	Memory int64
	// DataDir is where usage is saved, in a folder for each node, so that it
	// outlives a restart of the whole cluster. Empty means nowhere.
	DataDir string
	// Logger receives the node's log. Nil means that there is none.
	Logger *slog.Logger
	// Registerer receives the node's metrics, until Shutdown. Nil means that
	// they are not exported. Nodes that share one need labels of their own, from
	// prometheus.WrapRegistererWith.
	Registerer prometheus.Registerer

	// Webhook is the URL to which the node posts the events of the keys that it holds,
	// so every node needs it. WebhookSecret signs them: `weir keygen` makes one, and
	// each of a comma-separated list is used.
	Webhook, WebhookSecret string

	// Gossip is the address, such as "10.0.0.5:7072", on which the node finds
	// the others. Empty means that it runs alone.
	Gossip string
	// Peer is the address on which it takes their calls. Empty means the gossip
	// address with the next port.
	Peer string
	// Advertise is the host, or host and gossip port, at which the others reach
	// it. Empty means the bound address.
	Advertise string
	// Join lists the gossip addresses or DNS names of some other nodes. They are
	// retried for ever.
	Join []string
	// Name is unique among the live nodes, and should outlast a restart. Empty
	// means the host name and the gossip port.
	Name string
	// Secret encrypts and authenticates the cluster's traffic, and is required
	// beyond loopback. `weir keygen` makes one.
	Secret string
	// Cluster keeps apart the nodes that give different names. Empty means "weir".
	Cluster string
	// Zone names the nodes that may fail together. A key's backup is in another
	// zone than its holder whenever there is one.
	Zone string
	// Stateless makes a member that holds no keys, and sends each operation straight
	// to its holder. It needs only Join and Secret: it listens on no port and uses
	// no DataDir, and its coming and going moves nothing.
	Stateless bool
	// Recovery is how long policies with on_failure: deny go on denying where
	// usage was lost, if it does not come back. Zero means a minute.
	Recovery time.Duration

	// Clock is set by package weirtest.
	Clock *Clock
}
