// Package node is the one limiter behind every front door. It resolves a
// request's policy, has the keeper apply it, and turns the answer into a result.
package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/app/observe"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/core/keeper"
	"github.com/weir/weir/policy"
)

type (
	// Config describes a node.
	Config = config.Node
	// Environment is what surrounds it.
	Environment = keeper.Environment
)

// Node is a member of a cluster, or a limiter alone. It is safe for concurrent use.
type Node struct {
	keeper   *keeper.Keeper
	log      *slog.Logger
	policies atomic.Pointer[inForce]
	inline   inlineRules
	closed   atomic.Bool

	observer   *observe.Observer
	registerer prometheus.Registerer // may be nil
	// started says that keeper is set. A scrape or a question may come earlier.
	started atomic.Bool
	// setting keeps the observer tracking the policies that are in force.
	setting sync.Mutex
	tracked []string
	// scanning lets one question at a time look at every key.
	scanning sync.Mutex

	problems       problems
	policyFailures atomic.Uint64

	// What the node remembers of the last day, beside the observer's history.
	startedAt       time.Time
	events, actions eventLog
	changes         changes
	remembering     sync.WaitGroup
	stopRemembering context.CancelFunc

	shutdown    sync.Once
	shutdownErr error

	backupLogged, restoreLogged atomic.Int64 // wall times
}

// inForce is a set of policies with their counters, by a rule's Index.
type inForce struct {
	*policy.Set
	named []*observe.Policy
	// Inline policies share counters, except those that TrackInline named.
	tracked map[string]*observe.Policy
	inline  *observe.Policy
}

func (f *inForce) counters(rule *policy.Rule, name string) *observe.Policy {
	if rule.Index >= 0 {
		return f.named[rule.Index]
	}
	return cmp.Or(f.tracked[name], f.inline)
}

// Start starts a node, without waiting for it to be ready.
func Start(cfg Config) (*Node, error) { return StartIn(Environment{}, cfg) }

// StartIn is Start for a server, or for a simulation.
func StartIn(env Environment, cfg Config) (*Node, error) {
	if cfg.Policies == nil {
		cfg.Policies = policy.Default()
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	n := &Node{log: cfg.Logger, observer: observe.New(cfg.Logger), registerer: cfg.Registerer, startedAt: time.Now()}
	n.SetPolicies(cfg.Policies)
	// First, so that a node that cannot start never joins the cluster.
	if n.registerer != nil {
		if err := n.registerer.Register(n.Collector()); err != nil {
			return nil, fmt.Errorf("registering the metrics: %w; give each node its own registry, or labels by prometheus.WrapRegistererWith", err)
		}
	}
	k, err := keeper.Start(keeper.Config{Node: cfg, Environment: env, MemberChanged: n.memberChanged}, n.answer)
	if err != nil {
		n.unregister()
		return nil, err
	}
	n.keeper, n.inline = k, newInlineRules(k.Definitions())
	n.started.Store(true)
	ctx, stop := context.WithCancel(context.Background())
	n.stopRemembering = stop
	n.remembering.Go(func() { n.remember(ctx) })
	return n, nil
}

func (n *Node) unregister() {
	if n.registerer != nil {
		n.registerer.Unregister(n.Collector())
	}
}

// Ready is closed once the node has found its cluster, or has given up waiting
// for it after about 5 s. Requests made earlier wait.
func (n *Node) Ready() <-chan struct{} { return n.keeper.Ready() }

// Refused delivers an error if another live node has this one's name.
func (n *Node) Refused() <-chan error { return n.keeper.Refused() }

// Policies returns the policies in force.
func (n *Node) Policies() *policy.Set { return n.policies.Load().Set }

// SetPolicies replaces the policies. Usage is kept.
func (n *Node) SetPolicies(set *policy.Set) {
	n.setting.Lock()
	defer n.setting.Unlock()
	n.track(set)
	if n.Clear(BadPolicyFile); n.started.Load() {
		n.keeper.SetPolicies(set.Fingerprint())
		n.note(eventReload, n.Self().Name, "loaded the policies %.8s", set.Fingerprint())
	}
}

// TrackInline gives these inline policies counters of their own. The names must
// come from the operator, since each adds metric series.
func (n *Node) TrackInline(names []string) {
	n.setting.Lock()
	defer n.setting.Unlock()
	n.tracked = names
	n.track(n.Policies())
}

func (n *Node) track(set *policy.Set) {
	f := &inForce{Set: set, tracked: make(map[string]*observe.Policy)}
	f.named, f.inline = n.observer.Track(slices.Concat(set.Names(), n.tracked))
	for i, counters := range f.named[len(f.named)-len(n.tracked):] {
		f.tracked[n.tracked[i]] = counters
	}
	n.policies.Store(f)
}

// policyProblem starts the text of a BadPolicyFile.
const policyProblem = "cannot load its policies: "

// PolicyFailed records that new policies could not be loaded.
func (n *Node) PolicyFailed(err error) {
	n.Raise(BadPolicyFile, policyProblem+err.Error())
	n.policyFailures.Add(1)
	n.log.Error("cannot load the policies; the running ones stay in force", "error", err)
}

// SetSecret replaces the cluster's secrets while the node runs.
func (n *Node) SetSecret(text string) error { return n.keeper.SetSecret(text) }

// Shutdown refuses new requests, hands the node's partitions over, leaves the
// cluster and saves what is left. An ended ctx cuts the hand-over short.
func (n *Node) Shutdown(ctx context.Context) error {
	n.shutdown.Do(func() {
		n.closed.Store(true)
		n.stopRemembering()
		n.remembering.Wait()
		n.shutdownErr = n.keeper.Shutdown(ctx)
		n.unregister()
	})
	return n.shutdownErr
}
