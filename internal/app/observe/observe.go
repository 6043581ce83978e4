// Package observe records what a node decides: exact counts, and from a sample
// the latency, how close keys come to their limits, and who is denied most.
// It keeps a day of their history.
// Its memory does not depend on the keys or the inline policies that it sees.
package observe

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// Inline is the name under which all inline policies are counted.
const Inline = "(inline)"

// Observer holds one node's observations. It is safe for concurrent use.
type Observer struct {
	log     *slog.Logger
	latency histogram
	denials denials

	mu       sync.Mutex
	policies map[string]*Policy
	// What policies that are gone had counted, so that the sums never fall.
	forwarded, degraded uint64
	// mu also guards these, and each policy's history.
	recordedAt time.Time
	archive    archive
}

// New returns an Observer that logs a few of the denials.
func New(log *slog.Logger) *Observer {
	return &Observer{log: log, latency: newHistogram(latencyBounds), recordedAt: time.Now(), archive: archive{}}
}

// Track returns the counters of these policies, in order, and of the inline
// ones. A name that was tracked before keeps its counts, and any other is dropped.
func (o *Observer) Track(names []string) (named []*Policy, inline *Policy) {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := make(map[string]*Policy, len(names)+1)
	keep := func(name string) *Policy {
		name = strings.ToValidUTF8(name, "\uFFFD") // as a label must be
		if kept[name] == nil {
			if kept[name] = o.policies[name]; kept[name] == nil {
				kept[name] = &Policy{observer: o, name: name, usage: newHistogram(usageBounds)}
			}
		}
		return kept[name]
	}
	for _, name := range names {
		named = append(named, keep(name))
	}
	inline = keep(Inline)
	for name, p := range o.policies {
		if kept[name] == nil {
			gone := p.counts()
			o.forwarded, o.degraded = o.forwarded+gone.Forwarded, o.degraded+gone.Degraded
		}
	}
	o.policies = kept
	return named, inline
}

// Counts are what a node has decided under one policy since it started.
type Counts struct {
	Policy    string `json:"policy"`
	Allowed   uint64 `json:"allowed"`
	Denied    uint64 `json:"denied"`
	WouldDeny uint64 `json:"would_deny"`
	Forwarded uint64 `json:"forwarded"`
	Degraded  uint64 `json:"degraded"`
	// Usage estimates the checks that left their key in each tenth of its limit.
	Usage []uint64 `json:"usage"`
}

// Checks returns the number of decisions.
func (c *Counts) Checks() uint64 { return c.Allowed + c.Denied + c.WouldDeny }

// Counts returns those of every policy, by name.
func (o *Observer) Counts() []Counts {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := make([]Counts, 0, len(o.policies))
	for _, name := range slices.Sorted(maps.Keys(o.policies)) {
		all = append(all, o.policies[name].counts())
	}
	return all
}

// Denied returns the keys that this node has denied most in the last Window.
// One may be listed several times.
func (o *Observer) Denied() []Denial { return o.denials.list(time.Now()) }
