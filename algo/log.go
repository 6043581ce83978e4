package algo

import (
	"math/bits"
	"sort"
	"unsafe"
)

// record is one admission in a log.
type record struct {
	// mono never falls from one record to the next.
	mono int64
	// wall lets a refund find the record, on whichever node it is by then.
	wall int64
	// sum is the running total of costs up to and including this record, which
	// makes the cost of any range a subtraction. It may wrap around.
	sum int64
}

func (r *record) before(s *record) bool {
	return r.mono < s.mono || r.mono == s.mono && r.wall < s.wall
}

// log is a ring buffer of records, indexed from the oldest. Each has a cost of
// at least 1, and together they have at most maxUsed.
type log struct {
	ring    []record // its length is a power of two
	head, n int
	// base is the running total before the oldest record.
	base int64
	// synced counts the oldest records that each reader has, just as they are.
	synced [Readers]int32
	// No record's wall is after latest, or more than disorder before that of
	// an older record. That bounds the search for one when the clock has stepped.
	latest, disorder int64
}

func newLog() *log { return &log{latest: minWall} }

func (g *log) at(i int) *record { return &g.ring[(g.head+i)&(len(g.ring)-1)] }

// sumBefore returns the running total before record i, for i up to n.
func (g *log) sumBefore(i int) int64 {
	if i == 0 {
		return g.base
	}
	return g.at(i - 1).sum
}

func (g *log) cost(i int) int64 { return g.at(i).sum - g.sumBefore(i) }

// costFrom returns the cost of record i and all newer ones.
func (g *log) costFrom(i int) int64 { return g.sumBefore(g.n) - g.sumBefore(i) }

// search returns the first index at which found holds, or n. It gallops, since
// the answer is nearly always close to the oldest record.
func (g *log) search(found func(i int) bool) int {
	low, high := 0, 0
	for high < g.n && !found(high) {
		low, high = high+1, 2*high+1
	}
	high = min(high, g.n)
	if low >= high {
		return high
	}
	return low + sort.Search(high-low, func(i int) bool { return found(low + i) })
}

// firstAfter returns the index of the oldest record that is later than mono.
func (g *log) firstAfter(mono int64) int {
	for i := range min(g.n, 2) { // a busy log has seldom more than one to expire
		if g.at(i).mono > mono {
			return i
		}
	}
	return g.search(func(i int) bool { return g.at(i).mono > mono })
}

// push adds a record, no earlier than the newest.
func (g *log) push(mono, wall, cost int64) {
	if g.n == len(g.ring) {
		g.resize(g.n + 1)
	}
	sum := g.base
	if g.n > 0 {
		newest := g.at(g.n - 1)
		mono, sum = max(mono, newest.mono), newest.sum
	}
	*g.at(g.n) = record{mono, wall, sum + cost}
	g.n++
	g.latest = max(g.latest, wall)
	g.disorder = max(g.disorder, g.latest-wall)
}

// drop forgets the k oldest records.
func (g *log) drop(k int) {
	g.base = g.sumBefore(k)
	g.head = (g.head + k) & (len(g.ring) - 1)
	g.n -= k
	for r := range g.synced {
		g.synced[r] = max(g.synced[r]-int32(k), 0)
	}
}

// unsync notes that record i and the newer ones are not as the readers have them.
func (g *log) unsync(i int) {
	for r := range g.synced {
		g.synced[r] = min(g.synced[r], int32(i))
	}
}

// foldOldest moves the oldest record's cost into the next.
func (g *log) foldOldest() {
	base := g.base
	g.drop(1)
	g.base = base
}

// keepNewest forgets all but the newest amount of cost.
func (g *log) keepNewest(amount int64) {
	g.drop(g.search(func(i int) bool { return g.costFrom(i+1) < amount }))
	g.base = g.sumBefore(g.n) - min(amount, g.costFrom(0))
}

// deduct takes an amount off record i, and removes it if nothing is left. It
// takes time in proportion to the records that are newer.
func (g *log) deduct(i int, amount int64) {
	g.unsync(i)
	gone := 0
	if amount == g.cost(i) {
		gone = 1
	}
	g.n -= gone
	for ; i < g.n; i++ {
		r := *g.at(i + gone)
		r.sum -= amount
		*g.at(i) = r
	}
}

// A ring starts with room for minRing records. While in use it does not shrink
// below busyRing, so that a key which comes in bursts does not allocate in each.
const (
	minRing  = 2
	busyRing = 64
)

// shrink halves the ring, or more, once three quarters of it are empty.
func (g *log) shrink(least int) {
	if len(g.ring) > least && g.n <= len(g.ring)/4 {
		g.resize(max(2*g.n, least))
	}
}

func (g *log) resize(room int) {
	ring := make([]record, 1<<bits.Len(uint(max(room, minRing)-1)))
	copied := copy(ring[:g.n], g.ring[g.head:])
	copy(ring[copied:g.n], g.ring)
	g.ring, g.head = ring, 0
}

func (g *log) bytes() int {
	const header = (unsafe.Sizeof(log{}) + 15) &^ 15 // as the allocator rounds it
	return int(header) + len(g.ring)*int(unsafe.Sizeof(record{}))
}
