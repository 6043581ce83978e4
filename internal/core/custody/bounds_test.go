package custody

// The exploration runs every interleaving of the events in events_test.go, on one
// partition and three hosts, within the bounds of a configuration.
//
// Bounded:
//   - Writes, starts, leaves and each kind of fault, by the budget. Rounds,
//     transfers, receipts and saves are not.
//   - The links that lag at one time. Such a link shows one report for as long as
//     it likes, and then the latest. The others show a report as it is published,
//     though a node may go any time without a round.
//   - Refusals, and transfers that arrive late: one at a time from each host.
//
// Abstracted:
//   - A replica is a set of writes, and a merge is their union. Records always
//     load, and a disk never fails.
//   - Any link may call Next at any time, so wakes are not followed.
//   - Time passes only in long waits, each of which outlasts every timeout.
//   - A link is silent only if its member is down or cut off. A paused node is one
//     that is cut off and does nothing.
//   - A node knows one start of each member at a time. A missing member is never
//     forgotten or replaced.
//   - The ring prefers a to b to c. Of two ids, that of the later start is higher.
//   - Worlds are told apart by a hash of 64 bits.

// maxRefusals bounds the one loop that makes new states: until a node's report
// says why it refuses a copy, the holder may try again, each time in a new epoch.
// The world after one refusal more is checked, but leads nowhere.
const maxRefusals = 1

type disks uint8

const (
	// instantDisks save and sync after each event.
	instantDisks disks = iota
	// slowDisks do each as an event of its own.
	slowDisks
	noDisks
)

type size int

const (
	quick size = iota
	medium
	full
)

type configuration struct {
	name string
	size size
	// running names the nodes that are up at first. They have settled with one
	// write, unless they are cold.
	running string
	cold    bool
	disks   disks
	// lag is how many links may lag at one time.
	lag int
	// oneWay lets a single link be cut, as well as all of a node's.
	oneWay bool
	budget budget
}

// seeded reports whether a node is told of others to join. All are, but the one
// that began a cluster which has settled.
func (c *configuration) seeded(id boot) bool { return c.cold || id != 11+boot(c.running[0]-'a') }

// slots is the number of those in use.
func (c *configuration) slots() Slot {
	if c.budget[writesFallback] > 0 {
		return Slots
	}
	return Fallback
}

var configurations = []configuration{
	{name: "cold-start", size: quick, running: "c", cold: true, budget: budget{starts: 2, anyWrites: 1}},
	{name: "join", size: quick, running: "bc", budget: budget{starts: 1, anyWrites: 2}},
	{name: "restart", size: quick, running: "abc", budget: budget{leaves: 1, starts: 1, anyWrites: 1}},
	{name: "crash", size: quick, running: "abc", budget: budget{crashes: 1, anyWrites: 2}},
	{name: "two-crashes", size: quick, running: "abc", budget: budget{crashes: 2, anyWrites: 1}},
	{name: "no-room", size: quick, running: "abc", budget: budget{fillsUp: 1, anyWrites: 1}},
	{name: "split-of-two", size: quick, running: "ab", budget: budget{isCutOff: 1, anyWrites: 2}},
	{name: "leave-of-two-slow-disks", size: quick, running: "ab", disks: slowDisks, budget: budget{leaves: 1, anyWrites: 1}},
	{name: "fallback", size: quick, running: "ab", disks: slowDisks, budget: budget{writesFallback: 1, waits: 1}},
	{name: "lost-transfer", size: quick, running: "ab", budget: budget{leaves: 1, isLost: 1, isDelayed: 1, anyWrites: 1}},

	{name: "power-cut-of-two", size: medium, running: "ab", disks: slowDisks, budget: budget{powerFails: 1, starts: 2, anyWrites: 1}},
	{name: "late-transfer", size: medium, running: "abc", budget: budget{leaves: 1, isDelayed: 1, anyWrites: 1}},
	{name: "cold-start-lagging", size: medium, running: "c", cold: true, lag: 1, budget: budget{starts: 2}},
	{name: "join-lagging", size: medium, running: "bc", lag: 1, budget: budget{starts: 1, anyWrites: 1}},
	{name: "join-lost-transfers", size: medium, running: "bc", budget: budget{starts: 1, isLost: 1, isDelayed: 1, anyWrites: 1}},
	{name: "join-slow-disks", size: medium, running: "bc", disks: slowDisks, budget: budget{starts: 1, anyWrites: 1}},
	{name: "join-crash", size: medium, running: "bc", budget: budget{starts: 1, crashes: 1, anyWrites: 1}},
	{name: "leave-crash", size: medium, running: "abc", budget: budget{leaves: 1, crashes: 1, anyWrites: 1}},
	{name: "crash-restart", size: medium, running: "abc", budget: budget{crashes: 1, starts: 1, anyWrites: 1}},
	{name: "crash-lagging", size: medium, running: "abc", lag: 2, budget: budget{crashes: 1, anyWrites: 1}},
	{name: "no-room-crash", size: medium, running: "abc", budget: budget{fillsUp: 1, crashes: 1, anyWrites: 1}},
	{name: "fallback-crash", size: medium, running: "abc", budget: budget{writesFallback: 1, crashes: 1}},
	{name: "split", size: medium, running: "abc", oneWay: true, budget: budget{isCutOff: 1, anyWrites: 1}},

	{name: "restart-lagging", size: full, running: "abc", lag: 1, budget: budget{leaves: 1, starts: 1, anyWrites: 1}},
	{name: "leave-slow-disks", size: full, running: "abc", disks: slowDisks, budget: budget{leaves: 1, anyWrites: 1}},
	{name: "all-leave", size: full, running: "abc", budget: budget{leaves: 3, anyWrites: 1}},
	{name: "two-leave-one-starts", size: full, running: "ab", budget: budget{leaves: 2, starts: 1, anyWrites: 1}},
	{name: "join-crash-lagging", size: full, running: "bc", lag: 1, budget: budget{starts: 1, crashes: 1, anyWrites: 1}},
	{name: "two-crashes-restart", size: full, running: "abc", budget: budget{crashes: 2, starts: 1, anyWrites: 1}},
	{name: "two-crashes-no-disks", size: full, running: "abc", disks: noDisks, budget: budget{crashes: 2, starts: 1, anyWrites: 1}},
	{name: "fallback-crash-restart", size: full, running: "abc", budget: budget{writesFallback: 1, crashes: 1, starts: 1}},
	{name: "power-cut", size: full, running: "abc", budget: budget{powerFails: 1, starts: 3, waits: 1, anyWrites: 1}},
	{name: "split-crash", size: full, running: "ab", budget: budget{isCutOff: 1, crashes: 1, anyWrites: 1}},
}
