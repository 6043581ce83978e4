package client

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"
)

const (
	// routingInterval is how often routing is fetched, besides whenever a link
	// comes or goes. Stale routing costs a hop, never a wrong answer.
	routingInterval = time.Second
	// resolveInterval is how often names are resolved while there is a link.
	resolveInterval = 10 * time.Second
	lookupTimeout   = 5 * time.Second
)

// discovery is the state of the one goroutine that decides what the targets are.
type discovery struct {
	*nodes
	addrs      map[seed][]string // the latest that each seed resolved to
	resolvedAt time.Time
	// local says that the routing came from this machine, so that its loopback
	// addresses mean the same here.
	local      bool
	maintained map[target]context.CancelFunc
	lost       bool // an outage has been logged
}

// refresh asks for new routing, without waiting.
func (n *nodes) refresh() {
	select {
	case n.stale <- struct{}{}:
	default:
	}
}

// mayDiscover reports whether nodes beyond the seeds may be dialled. A token in
// clear goes only where the user sent it.
func (n *nodes) mayDiscover(authorization string) bool {
	return authorization == "" || n.tls != nil
}

func (n *nodes) discover() {
	d := discovery{nodes: n, addrs: map[seed][]string{}, maintained: map[target]context.CancelFunc{}}
	ticker := time.NewTicker(routingInterval)
	defer ticker.Stop()
	for n.ctx.Err() == nil {
		t := n.table.Load()
		if len(t.links) == 0 || time.Since(d.resolvedAt) >= resolveInterval {
			d.resolve()
		}
		if len(t.links) > 0 {
			d.fetchRouting(t.links[rand.N(len(t.links))])
		}
		d.reconcile()
		d.report(n.table.Load())
		select {
		case <-ticker.C:
		case <-n.stale:
		case <-n.ctx.Done():
		}
	}
}

// resolve looks the seeds up. A name that fails keeps its earlier addresses.
func (d *discovery) resolve() {
	d.resolvedAt = time.Now()
	for _, s := range d.seeds {
		ctx, cancel := context.WithTimeout(d.ctx, lookupTimeout)
		hosts, err := net.DefaultResolver.LookupHost(ctx, s.host)
		cancel()
		if err != nil {
			d.failed(s.host, d.currentAuthorization(), err)
			continue
		}
		d.addrs[s] = nil
		for _, host := range hosts {
			d.addrs[s] = append(d.addrs[s], net.JoinHostPort(host, s.port))
		}
		d.reconcile() // the next look-up may be slow
	}
}

// fetchRouting also keeps an idle connection in use, for the load balancers
// that close those which are not.
func (d *discovery) fetchRouting(l *link) {
	ctx, cancel := context.WithTimeout(l.ctx, routingInterval)
	defer cancel()
	routing, err := l.routing(ctx)
	if err != nil {
		return // the old routing serves until the next try
	}
	d.local = isLoopback(l.target.addr)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.routing = routing
	d.publish()
}

// reconcile starts and stops the goroutines that maintain links.
func (d *discovery) reconcile() {
	targets := d.targets()
	for t, cancel := range d.maintained {
		if targets[t.addr] != t {
			cancel()
			delete(d.maintained, t)
		}
	}
	for _, t := range targets {
		if d.maintained[t] == nil {
			ctx, cancel := context.WithCancel(d.ctx)
			d.maintained[t] = cancel
			d.running.Go(func() { d.maintain(ctx, t) })
		}
	}
}

// targets returns the seeds, and the nodes that may be dialled, by address.
// Only this goroutine writes the routing, so it reads it unlocked.
func (d *discovery) targets() map[string]target {
	targets := map[string]target{}
	if d.mayDiscover(d.currentAuthorization()) {
		for _, node := range d.routing.GetNodes() {
			if _, err := netip.ParseAddrPort(node.Address); err == nil && node.Name != "" && (d.local || !isLoopback(node.Address)) {
				targets[node.Address] = target{node.Address, d.seeds[0].authority, node.Name}
			}
		}
	}
	for _, s := range d.seeds {
		for _, addr := range d.addrs[s] {
			targets[addr] = target{addr: addr, authority: s.authority}
		}
	}
	return targets
}

// report logs an outage once it has begun to degrade answers, and its end.
func (d *discovery) report(t *table) {
	switch down := len(t.links) == 0; {
	case down && !d.lost && d.now()-t.downSince >= d.timeout:
		d.lost = true
		d.logger.Warn("no Weir node answers", "error", t.trouble)
	case !down && d.lost:
		d.lost = false
		d.logger.Info("a Weir node answers again")
	}
}

func isLoopback(addr string) bool {
	parsed, err := netip.ParseAddrPort(addr)
	return err == nil && parsed.Addr().IsLoopback()
}
