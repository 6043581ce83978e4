package envoy

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	throttle "golang.org/x/time/rate"

	"github.com/weir/weir/internal/core/node"
)

const (
	// problemLasts is how long a problem stays after the last call that showed it.
	problemLasts = 5 * time.Minute
	// servedLately is how long a call that was served shows that Envoy has the token.
	servedLately = time.Minute
)

// monitor tells the operator of calls that limit nothing. Envoy lets such
// requests pass, so nobody would notice otherwise.
type monitor struct {
	node *node.Node
	log  *slog.Logger

	lastServed atomic.Int64 // in Unix seconds
	// refusing says that EnvoyRefused may be raised.
	refusing              atomic.Bool
	logRefusal, logDomain throttle.Sometimes
}

func newMonitor(n *node.Node, log *slog.Logger) *monitor {
	m := &monitor{node: n, log: log}
	m.logRefusal.Interval, m.logDomain.Interval = time.Minute, time.Minute
	return m
}

// served notes a gRPC call that had the token, or needed none.
func (m *monitor) served() {
	if now := time.Now().Unix(); m.lastServed.Load() != now {
		m.lastServed.Store(now)
	}
	if m.refusing.Load() && m.refusing.Swap(false) {
		m.node.Clear(node.EnvoyRefused)
	}
}

// refused is a problem only while no call gets through. Anyone who can reach the
// port can be refused, and must not make a working cluster unhealthy.
func (m *monitor) refused() {
	const remedy = "send the API token in the initial_metadata of Envoy's grpc_service, as authorization: Bearer TOKEN"
	m.logRefusal.Do(func() { m.log.Warn("refused a call to Envoy's rate limit service; " + remedy) })
	if time.Since(time.Unix(m.lastServed.Load(), 0)) > servedLately {
		m.node.RaiseFor(node.EnvoyRefused, "refuses every call from Envoy, for a missing or wrong token; "+remedy, problemLasts)
		m.refusing.Store(true)
	}
}

func (m *monitor) unknownDomain(name string) {
	text := fmt.Sprintf("limits nothing for Envoy's domain %.128q, which no file of --envoy-config has; add a file, or correct Envoy's filter", name)
	m.logDomain.Do(func() { m.log.Warn("this node " + text) })
	m.node.RaiseFor(node.EnvoyUnknownDomain, text, problemLasts)
}
