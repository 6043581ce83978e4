package connlimit

import (
	"math"
	"sync"
)

// process is the pool of every Table, since the limit on file descriptors is
// the whole process's.
var process = newPool(callersShare(descriptorLimit()))

// callersShare returns how many of the process's descriptors callers may hold.
// The rest are for the data folder, configuration files and the other nodes: a quarter,
// but from 64 to 2,048, and never more than half.
func callersShare(limit uint64) int {
	reserve := min(max(limit/4, 64), 2048, limit/2)
	return int(max(min(limit-reserve, math.MaxInt32), 1))
}

// A pool bounds the connections of several tables together. Any one table may
// use all of it while the others have no need.
type pool struct {
	most int

	// mu is held to add or remove a connection, and is taken before a Table's.
	mu    sync.Mutex
	total int
	held  map[*Table]int // only tables that have connections
}

func newPool(most int) *pool { return &pool{most: most, held: map[*Table]int{}} }

func (p *pool) count(t *Table, change int) {
	p.total += change
	if p.held[t] += change; p.held[t] == 0 {
		delete(p.held, t)
	}
}

// largest returns the table that must give way, so that idle callers of one API
// cannot close the few connections of another.
func (p *pool) largest() (largest *Table) {
	for t, n := range p.held {
		if n > p.held[largest] {
			largest = t
		}
	}
	return largest
}
