package sim

import (
	"maps"
	"math"
	"slices"
	"time"
)

// forever is later than the end of any run.
const forever = time.Duration(math.MaxInt64 / 2)

// span is a stretch of a run's time, with both of its ends.
type span struct{ from, to time.Duration }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }

func (s span) contains(at time.Duration) bool { return s.from <= at && at <= s.to }

type faultKind int

const (
	kill     faultKind = iota // a node, or a whole zone at once, dies
	hang                      // a node is paused
	stop                      // a node stops gracefully, as part of a stop of all
	cut                       // one link fails one way
	split                     // all links between some sides fail
	loss                      // all links lose enough to stall
	overload                  // queues are full
)

type fault struct {
	kind faultKind
	at   time.Duration
	// unsaved is the time from which a killed node's disk may lack usage.
	unsaved time.Duration
}

// episode is the time from a fault, or from a killed node's return, until the
// cluster has settled again.
type episode struct {
	span
	faults []fault
	healed time.Duration
	sides  map[string]int // of a split, by machine
	// holders ran when it began. processes ran at some time in it, stateless or not.
	holders, processes int
	churned            time.Duration // when some node first started or left, or forever
	noHolderLeft       bool
	hub                bool // some holder has no link cut, and can relay for all others

	// away has the machines that went down, until they start again with their disks.
	away map[*machine]bool
	// absence lasts from when the cluster may stop waiting for those disks until
	// they are all back. The cluster is then excused for what only they have.
	absence span
	// returns are the later episodes in which one of them came back.
	returns []*episode
}

// promise is what the guarantees say of an episode. The later, the weaker.
type promise int

const (
	// exact: a healthy cluster, with any joins, leaves, restarts, floods and deaths
	// of stateless members, on a network that never stalls for half a second.
	exact promise = iota
	// overloaded: the excess is answered by on_failure. The rest is exact.
	overloaded
	// oneDown: a key regains at most its slack, and what was in flight may count twice.
	oneDown
	// relayed: links are cut, but one holder reaches all others. So no node is
	// taken for gone, and there is still one limit.
	relayed
	// plainSplit: each side enforces the limit, and their usage then adds up.
	plainSplit
	// severalFaults: all else. An answer that may lack usage says so. With the disks
	// and the network back, only the last 2 s before a death may be missing.
	severalFaults
)

func (ep *episode) promise() promise {
	switch {
	case ep == nil || len(ep.faults) == 0:
		return exact
	case ep.only(overload):
		return overloaded
	case len(ep.faults) == 1 && ep.only(kill, hang) && !ep.noHolderLeft:
		return oneDown
	case ep.only(cut) && ep.hub && ep.churned == forever:
		return relayed
	case len(ep.faults) == 1 && ep.only(split) && ep.churned == forever:
		return plainSplit
	}
	return severalFaults
}

func (ep *episode) only(kinds ...faultKind) bool {
	return !slices.ContainsFunc(ep.faults, func(f fault) bool { return !slices.Contains(kinds, f.kind) })
}

// apart reports whether a key may have several holders, or none.
func (ep *episode) apart() bool { return ep.promise() >= plainSplit }

// during returns the episode that a span overlaps, or nil. An operation that is
// in flight from one into the next has the weaker of their promises.
func during(episodes []*episode, s span) (found *episode) {
	for _, ep := range episodes {
		if ep.overlaps(s) && ep.promise() >= found.promise() {
			found = ep
		}
	}
	return found
}

const (
	// silence is the least time in which a link can fall silent.
	silence = 300 * time.Millisecond
	// viewsSettle is how long each side may take to agree on who is there.
	viewsSettle = 1500 * time.Millisecond
)

// repeats returns how many more times than once an operation may have counted.
func (ep *episode) repeats(e *event) int {
	if ep.promise() <= overloaded {
		return 0
	}
	inFlight := slices.ContainsFunc(ep.faults, func(f fault) bool {
		// A link fails for its users only when it is found silent.
		hungUp := (f.kind == cut || f.kind == split) && e.to > e.from && span{f.at + silence, f.at + 2*silence}.contains(e.to)
		return e.contains(f.at) || hungUp
	})
	slow := e.to-e.from > silence
	switch p := ep.promise(); {
	case p == oneDown && inFlight:
		return 1
	case p == relayed && (inFlight || slow):
		return len(ep.faults)
	case p <= relayed:
		return 0
	case inFlight || slow:
		// It may have been sent again, directly and by relay, as each link fell silent.
		return ep.processes
	case p == plainSplit && e.to < ep.healed:
		// As three or more sides meet, one's usage can arrive by way of each other.
		// That cannot be known, and errs on the high side.
		return slices.Max(slices.Collect(maps.Values(ep.sides))) - 1
	case ep.only(kill, stop):
		return 1
	}
	// Each side's holder may count it, and step down before it can answer.
	return ep.holders
}

// side returns the side of a plain split on which an operation began and ended.
func (ep *episode) side(e *event) (side int, ok bool) {
	if ep.promise() != plainSplit || e.from <= ep.from || e.to >= ep.healed {
		return 0, false
	}
	side, ok = ep.sides[e.via]
	return side, ok
}
