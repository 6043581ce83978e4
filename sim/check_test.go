package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

type faultKind int

const (
	down faultKind = iota // a node crashes or hangs
	cut                   // the network fails
)

// episode is the time from a fault until the cluster has settled again.
type episode struct {
	from, healed, to time.Duration
	nodes            int
	downs            []time.Duration
	cuts             int
	sides            map[string]int // of a split
	started          bool           // some node started meanwhile, perhaps from a snapshot
}

// promise is a row of the guarantees.
type promise int

const (
	// exact: a healthy cluster, with any joins, leaves and graceful restarts.
	exact promise = iota
	// slack: one node is down. A key regains at most its slack, and what was in
	// flight may count twice.
	slack
	// split: a limit for each node, later for each side; then the larger usage.
	split
	// lost: several are down. Usage may be gone, but none is invented.
	lost
)

func (ep *episode) promise() promise {
	switch {
	case ep == nil:
		return exact
	case len(ep.downs) == 0:
		return split
	case len(ep.downs) == 1 && ep.cuts == 0:
		return slack
	}
	return lost
}

// during returns the episode that an event overlaps, or nil. One that is in
// flight from one episode into the next has the weaker of their promises.
func during(episodes []*episode, e event) (found *episode) {
	for _, ep := range episodes {
		if e.end >= ep.from && e.start <= ep.to && ep.promise() >= found.promise() {
			found = ep
		}
	}
	return found
}

// inFlight reports whether a node went down during the event.
func (ep *episode) inFlight(e event) bool {
	return ep != nil && slices.ContainsFunc(ep.downs, func(at time.Duration) bool { return e.start <= at && at <= e.end })
}

// model follows one key, and says what is wrong with each event, if anything.
type model interface {
	apply(e event, ep *episode) string
}

// check returns the first broken promise of each key.
func check(keys []*history, episodes []*episode) (violations []string) {
	for _, h := range keys {
		var m model = &quota{subject: h.subject, episodes: episodes}
		if h.gate {
			m = &gate{episodes: episodes}
		} else if h.per != quotaPeriod {
			m = &pace{subject: h.subject, episodes: episodes}
		}
		if len(h.events) == 0 {
			violations = append(violations, h.name+": no traffic got through")
		}
		for i, e := range h.events {
			ep := during(episodes, e)
			problem := checkService(e, ep)
			if problem == "" {
				problem = m.apply(e, ep)
			}
			if problem != "" {
				violations = append(violations, fmt.Sprintf("%s: %s, in the last of:\n%s", h.name, problem, list(h.events[max(0, i-12):i+1])))
				break
			}
		}
	}
	return violations
}

func list(events []event) string {
	var b strings.Builder
	for _, e := range events {
		fmt.Fprintln(&b, e)
	}
	return b.String()
}

// checkService holds an event to what is promised of errors and of time.
func checkService(e event, ep *episode) string {
	givesBack := e.action >= action(algo.Refund)
	switch p := ep.promise(); {
	case e.orphaned:
	case e.err != nil && (p == exact || !givesBack):
		return "an error"
	case e.err != nil && !errors.Is(e.err, api.ErrUnknownOutcome) && (p == slack || !errors.Is(e.err, api.ErrUnavailable)):
		return "an error of the wrong kind"
	case e.result.Degraded && p <= slack:
		return "a degraded answer"
	case e.end-e.start > time.Second && p <= slack && !e.stalled:
		return "an answer slower than 1 s"
	}
	return ""
}

// quota follows usage that does not drain. The true usage lies between
// used-loss and used+gain; a calm cluster's answer narrows that to a point.
type quota struct {
	subject
	episodes []*episode // those still to begin

	used, loss, gain int64
	peak             int64 // the most that a snapshot could bring back
	rift             *rift
}

// rift follows a key through a split or a loss, when it has no one usage.
type rift struct {
	*episode
	admitted int64
	bySide   map[int]int64
	// The usage afterwards is at least floor, and at most ceiling.
	floor, ceiling int64
	// givenBack is the most that refunds and resets have taken off one copy.
	givenBack int64
}

func (q *quota) apply(e event, ep *episode) string {
	for ; len(q.episodes) > 0 && q.episodes[0].from <= e.end; q.episodes = q.episodes[1:] {
		q.begin(q.episodes[0])
	}
	if q.rift != nil && e.start <= q.rift.to {
		return q.applyInRift(e)
	}
	q.endRift()
	problem := q.applyWhole(e, ep)
	q.peak = max(q.peak, q.used+q.gain)
	return problem
}

func (q *quota) begin(ep *episode) {
	q.endRift()
	q.loss += q.slack
	if ep.promise() == slack {
		return
	}
	q.rift = &rift{episode: ep, bySide: make(map[int]int64), floor: q.used - q.loss, ceiling: q.used + q.gain}
	if ep.promise() == lost {
		q.rift.floor = 0
	}
	if ep.promise() == lost || ep.started {
		q.rift.ceiling = q.peak
	}
}

func (q *quota) endRift() {
	if q.rift != nil {
		q.used, q.loss, q.gain = q.rift.ceiling, q.rift.ceiling-q.rift.floor, 0
		q.peak, q.rift = max(q.peak, q.used), nil
	}
}

func (q *quota) applyWhole(e event, ep *episode) string {
	op, known := algo.Op(e.action), e.err == nil && !e.orphaned
	least, most := q.used-q.loss, q.used+q.gain
	if ep.inFlight(e) && (op == algo.Check || op == algo.Charge) {
		q.gain += e.cost
		most += e.cost
	}
	switch {
	case !known && op == algo.Reset:
		q.loss += q.used
	case !known && op == algo.Refund:
		q.loss += e.cost
	case !known && op != algo.Peek:
		q.gain += e.cost
	case !known:
	case op == algo.Reset:
		q.used = 0
	case op == algo.Refund:
		q.used = max(0, q.used-e.cost)
	case op == algo.Charge:
		q.used += e.cost
	case e.result.Allowed && least+e.cost > q.limit:
		return fmt.Sprintf("too much: allowed with at least %d of %d used", least, q.limit)
	case !e.result.Allowed && most+e.cost <= q.limit:
		return fmt.Sprintf("too little: denied with at most %d of %d used", most, q.limit)
	case op == algo.Check && e.result.Allowed:
		q.used += e.cost
	}
	if !known || ep != nil {
		return ""
	}
	// No remaining means the limit or, after a charge, more.
	seen := q.limit - e.result.Remaining
	if seen > q.used+q.gain || seen < q.used-q.loss && e.result.Remaining > 0 {
		return fmt.Sprintf("the usage is %d, not within %d to %d", seen, q.used-q.loss, q.used+q.gain)
	}
	if e.result.Remaining > 0 {
		q.used, q.loss, q.gain = seen, 0, 0
	}
	return ""
}

const (
	// silence is the least time in which a link can fall silent.
	silence = 300 * time.Millisecond
	// viewsSettle is how long each side may take to agree on who is there.
	viewsSettle = 1500 * time.Millisecond
)

func (q *quota) applyInRift(e event) string {
	r, op := q.rift, algo.Op(e.action)
	switch {
	case op == algo.Refund || op == algo.Reset:
		// Each copy that it reached has room again.
		r.admitted, r.floor = 0, 0
		clear(r.bySide)
		if r.givenBack += e.cost; op == algo.Reset {
			r.givenBack = q.limit
		}
		return ""
	case op != algo.Peek && e.end-e.start > silence:
		// It may have been sent again, directly and by relay, as each link fell silent.
		r.ceiling += int64(r.nodes+1) * e.cost
	case op != algo.Peek && e.end > r.healed && len(r.sides) > 0:
		// Each side's holder may count it, and step down before it can answer.
		r.ceiling += int64(1+slices.Max(slices.Collect(maps.Values(r.sides)))) * e.cost
	case op != algo.Peek:
		r.ceiling += 2 * e.cost
	}
	if e.orphaned {
		return ""
	}
	if !e.result.Allowed && r.ceiling+e.cost <= q.limit {
		return fmt.Sprintf("too little: denied with at most %d of %d used", r.ceiling, q.limit)
	}
	if r.promise() == split {
		// The answer may show usage that the other side has since given back. That
		// stays given back, unless this side has added what a merge must keep.
		kept := q.limit - e.result.Remaining - q.slack
		if added := op == algo.Charge || op == algo.Check && e.result.Allowed; !added || e.cost <= q.slack {
			kept -= r.givenBack
		}
		r.floor = max(r.floor, kept)
	}
	if op != algo.Check || !e.result.Allowed {
		return ""
	}
	if r.admitted += e.cost; r.admitted > int64(r.nodes)*q.limit {
		return fmt.Sprintf("too much: %d admitted by %d nodes", r.admitted, r.nodes)
	}
	if side, ok := r.sides[e.via]; ok && r.promise() == split && e.start > r.from+viewsSettle && e.end < r.healed {
		if r.bySide[side] += e.cost; r.bySide[side] > q.limit {
			return fmt.Sprintf("too much: %d admitted on one side", r.bySide[side])
		}
	}
	return ""
}

// pace follows a key that may be admitted limit times in any period. It shows
// that moves, crashes and clock steps neither mint time nor lose much of it.
type pace struct {
	subject
	episodes []*episode
	admitted []event // for certain, since the last rift
	counted  []event // perhaps
}

// travel is how much older than it is usage may seem, after moving between
// nodes whose messages take time.
const travel = time.Second

func (p *pace) apply(e event, ep *episode) string {
	if ep.promise() >= split {
		p.admitted = nil
	}
	if e.result.Allowed || e.orphaned || ep.inFlight(e) {
		p.counted = append(p.counted, e)
	}
	if e.result.Allowed && ep.inFlight(e) {
		p.counted = append(p.counted, e)
	}
	lately := func(ep *episode) bool {
		return ep.promise() >= split && ep.from <= e.end && e.start-p.per-travel <= ep.to
	}
	if e.orphaned || slices.ContainsFunc(p.episodes, lately) {
		return ""
	}
	n := int(p.limit)
	if !e.result.Allowed {
		if len(p.counted) < n || p.counted[len(p.counted)-n].end+p.per+travel < e.start {
			return "too little: denied with room to spare"
		}
		return ""
	}
	if p.admitted = append(p.admitted, e); len(p.admitted) > n && e.end-p.admitted[len(p.admitted)-1-n].start < p.per {
		return fmt.Sprintf("too much: more than %d in %v", n, p.per)
	}
	return ""
}

// gate follows a key's override.
type gate struct {
	episodes        []*episode // those still to begin
	blocked, unsure bool
}

func (g *gate) apply(e event, ep *episode) string {
	for ; len(g.episodes) > 0 && g.episodes[0].from <= e.end; g.episodes = g.episodes[1:] {
		g.unsure = g.unsure || g.episodes[0].promise() == lost
	}
	switch {
	case e.action >= block:
		g.blocked, g.unsure = e.action == block, e.err != nil || e.orphaned || ep.promise() >= split
	case e.orphaned || ep.promise() >= split:
	case !g.unsure && e.result.Allowed == g.blocked:
		return fmt.Sprintf("the override is not in force: blocked should be %v", g.blocked)
	}
	return ""
}
