// Package replay tries a policy file on access logs, and reports who would have
// been limited. It uses the routes and the algorithms of a live node, on the
// logs' own clock.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/weir/weir/policy"
)

// Config describes a replay.
type Config struct {
	// Policies are tried through their routes. If they have none, each policy is
	// tried by itself on every request, with the client's address as the key.
	Policies *policy.Set
	// Format, if not nil, is that of every line. Otherwise each line may be in any
	// of the usual formats of nginx, Apache, Caddy, Traefik, HAProxy, Envoy and AWS ALB.
	Format *Format
	// Top is how many of each policy's most limited keys to list, up to MaxTop.
	Top int
	// Reorder is how far out of order a line may be and still be put in its place.
	Reorder time.Duration
	// Progress, if not nil, is called often with what has been read so far.
	Progress func(lines, bytes int64)
}

// Log is an access log. It may be gzipped.
type Log struct {
	Name   string
	Reader io.Reader
}

// replay is the part of the work that is done in order.
type replay struct {
	Config
	plan    *plan
	remarks remarks
	bytes   atomic.Int64
	limiter limiter

	start, now      int64
	late, unchecked int64
	total           timeline
	tallies         []*tally // by policy; nil until it is checked
}

// Run replays the logs, merged by time. Lines that cannot be read are in the
// report, and are an error only if no line held a request.
func Run(config Config, logs ...Log) (*Report, error) {
	plan, err := newPlan(config.Policies, config.Format)
	if err != nil {
		return nil, err
	}
	policies := len(config.Policies.Names())
	r := &replay{Config: config, plan: plan, tallies: make([]*tally, policies)}
	r.limiter.usage, r.remarks.missing = make([]map[string]*state, policies), make([]int64, len(plan.headers))

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	sources := make([]*source, len(logs))
	for i, log := range logs {
		sources[i] = &source{Log: log, plan: plan, blocks: make(chan *block, blocksAhead), bytes: &r.bytes}
		go sources[i].run(ctx)
	}
	if err := r.merge(sources); err != nil {
		return nil, err
	}
	if r.start == 0 {
		return nil, r.nothingRead()
	}
	return r.report(), nil
}

// merge plays the earliest of the sources' next events, until none has any.
func (r *replay) merge(sources []*source) error {
	order := sorter{window: r.Reorder, deliver: r.play}
	for {
		var next *source
		for _, s := range sources {
			if err := r.refill(s); err != nil {
				return err
			}
			if len(s.events) > 0 && (next == nil || s.events[0].at < next.events[0].at) {
				next = s
			}
		}
		if next == nil {
			order.finish()
			return nil
		}
		order.add(next.events[0])
		next.events = next.events[1:]
	}
}

// refill leaves s without events only at its end.
func (r *replay) refill(s *source) error {
	for len(s.events) == 0 && !s.ended {
		b, more := <-s.blocks
		if s.ended = !more; s.ended {
			break
		}
		if <-b.done; b.err != nil {
			return b.err
		}
		s.events = b.events
		r.remarks.add(&b.remarks)
		if r.Progress != nil {
			r.Progress(r.remarks.lines, r.bytes.Load())
		}
	}
	return nil
}

func (r *replay) play(e *event) {
	if r.start == 0 {
		r.start, r.total = e.at, newTimeline(e.at)
	}
	if e.at < r.now {
		r.late++
	}
	r.now = max(r.now, e.at)
	if len(e.checks) == 0 {
		r.unchecked++
	}
	request := Counts{Requests: 1}
	verdicts := r.limiter.decide(e.checks, len(r.plan.separate) == 0, r.now)
	for i := range verdicts {
		v := &verdicts[i]
		if r.tallies[v.rule.Index] == nil {
			r.tallies[v.rule.Index] = newTally(r.start)
		}
		r.tallies[v.rule.Index].count(v, e.serial, r.now)
		if v.denies() {
			request.Denied = 1
		}
	}
	r.total.at(r.now).add(request)
}

func (r *replay) nothingRead() error {
	const remedy = "give an access log of nginx, Apache, Caddy, Traefik, HAProxy, Envoy or AWS ALB, " +
		"with --log-format if its format is your own, and pipe in any compression but gzip"
	if first := r.remarks.unreadable.First; len(first) > 0 {
		return fmt.Errorf("no line could be read (%s); %s", first[0], remedy)
	}
	return errors.New("the log has no requests; " + remedy)
}
