package algo

import (
	"math/bits"
	"time"
)

// Weight ranks usage by the harm in forgetting it. Above Empty come the levels
// of light usage, and then as many of protected usage. The top level has used a
// whole limit, and each level below it half as much.
type Weight uint8

const (
	// Empty means that no usage is left.
	Empty Weight = 0
	// Lightest is the least that anything worth keeping weighs.
	Lightest Weight = 1
	// Levels is the number of light weights, and of protected ones.
	Levels = 20
)

// shortLived is the longest that usage of a one-minute limit can take to drain.
const shortLived = 2 * time.Minute

// Protected reports whether there is any usage of a strict or calendar limit, or
// half of another limit is used and will take over two minutes to drain.
func (w Weight) Protected() bool { return w > Levels }

// Level returns the level, from 0. That of Empty is the lowest.
func (w Weight) Level() int { return int(max(w, Lightest)-Lightest) % Levels }

func (l *compiled) weigh(used int64, drainsIn time.Duration) Weight {
	if used == 0 {
		return Empty
	}
	// How many times used must double to fill the limit.
	doublings := max(bits.Len64(uint64(l.capacity))-bits.Len64(uint64(used)), 0)
	if used<<doublings < l.capacity {
		doublings++
	}
	w := Weight(max(Levels-doublings, 1))
	if l.precious || doublings <= 1 && drainsIn > shortLived {
		w += Levels
	}
	return w
}

func (cs cells) weigh(now Time) Weight { return cs.weighFrom(0, now) }

// weighFrom weighs the cells from index first on.
func (cs cells) weighFrom(first int, now Time) Weight {
	weight := Empty
	for i := first; i < len(cs); i++ {
		l, used := cs[i].limit, cs[i].used(now)
		var drainsIn time.Duration
		if 2*used >= l.capacity { // otherwise it does not matter
			drainsIn = l.algorithm.wait(cs[i].state, now, 0)
		}
		weight = max(weight, l.weigh(used, drainsIn))
		if i >= len(cs.current()) && cs[i].recent(now) {
			weight = max(weight, Lightest) // if the limit comes back, it must be recognised
		}
	}
	return weight
}

// Weigh returns the usage's weight at now.
func (u *Usage) Weigh(now Time) Weight {
	var room [1]cell
	return u.load(&room).weigh(now)
}

// DrainsIn returns the wait until no usage is left.
func (u *Usage) DrainsIn(now Time) (wait time.Duration) {
	var room [1]cell
	for _, c := range u.load(&room) {
		wait = max(wait, c.limit.algorithm.wait(c.state, now, 0))
	}
	return wait
}
