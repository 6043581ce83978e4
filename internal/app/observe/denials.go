package observe

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/ring"
)

const (
	// Window is how long the sketches remember denials, at most.
	Window = minutes * time.Minute

	minutes = 5
	// sketchKeys is how many keys one minute remembers. It is sure to have any
	// key with a larger share than one in so many of that minute's denials.
	sketchKeys = 128
	// linesPerMinute bounds the log of denials.
	linesPerMinute = 10
)

// Denial says how often a key was denied lately, or would have been.
type Denial struct {
	Policy string `json:"policy"`
	Key    string `json:"key"`
	// Count is exact at low rates, and otherwise an estimate.
	Count uint64 `json:"count"`
	// Limit, Reason and Shadow describe the denial at Last.
	Limit  string    `json:"limit"`
	Reason string    `json:"reason"`
	Shadow bool      `json:"shadow"`
	Last   time.Time `json:"last"`
}

// SumDenials adds up the denials of each key, and sorts them from the most.
func SumDenials(all []Denial) []Denial {
	var sums []Denial
	places := map[[2]string]int{}
	slices.SortFunc(all, func(a, b Denial) int { return b.Last.Compare(a.Last) })
	for _, d := range all {
		if i, ok := places[[2]string{d.Policy, d.Key}]; ok {
			sums[i].Count += d.Count
		} else {
			places[[2]string{d.Policy, d.Key}] = len(sums)
			sums = append(sums, d)
		}
	}
	slices.SortFunc(sums, func(a, b Denial) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Key, b.Key))
	})
	return sums
}

// denials has a sketch for each of the last minutes.
type denials struct {
	mu       sync.Mutex
	sketches [minutes]sketch
}

// sketch is the Space-Saving algorithm: a new key takes the place of the one
// with the least count, and inherits that count.
type sketch struct {
	minute int64
	logged int
	// archived says that the archive has these denials.
	archived bool
	// ranks is apart from entries, so that a scan reads few cache lines.
	ranks   []rank
	entries []entry
}

type rank struct{ hash, count uint64 }

type entry struct {
	policy, key []byte // reused, so that a flood of keys allocates nothing
	inherited   uint64
	limit       string
	reason      api.Reason
	shadow      bool
	last        time.Time
}

// add counts a denial, and reports whether to log it: it is the key's first in
// this minute, and the minute has lines left.
func (d *denials) add(now time.Time, policy, key string, res *api.Result, weight uint64) (log bool) {
	hash, minute := ring.Hash(policy, key), minuteOf(now)
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &d.sketches[minute%minutes]
	if s.minute != minute {
		*s = sketch{minute: minute}
	}
	i, known := s.place(hash)
	r, e := &s.ranks[i], &s.entries[i]
	if !known {
		r.hash, e.inherited = hash, r.count
		e.policy, e.key = append(e.policy[:0], policy...), append(e.key[:0], key...)
	}
	r.count += weight
	e.limit, e.reason, e.shadow, e.last = res.Name, res.Reason, res.WouldDeny, now
	if log = !known && s.logged < linesPerMinute; log {
		s.logged++
	}
	return log
}

func minuteOf(t time.Time) int64 { return max(t.Unix(), 0) / 60 }

// place returns the place of a hash, or else the one that it should take.
func (s *sketch) place(hash uint64) (i int, known bool) {
	least := ^uint64(0)
	for j, r := range s.ranks {
		if r.hash == hash {
			return j, true
		}
		if r.count < least {
			i, least = j, r.count
		}
	}
	if len(s.ranks) < sketchKeys {
		s.ranks, s.entries = append(s.ranks, rank{}), append(s.entries, entry{})
		return len(s.ranks) - 1, false
	}
	return i, false
}

func (d *denials) list(now time.Time) []Denial {
	return d.collect(func(s *sketch) bool { return minuteOf(now)-s.minute < minutes })
}

// takeFinished returns the denials of each minute that has ended, once.
func (d *denials) takeFinished(now time.Time) []Denial {
	return d.collect(func(s *sketch) bool {
		due := !s.archived && s.minute != minuteOf(now) && len(s.entries) > 0
		s.archived = s.archived || due
		return due
	})
}

// collect returns the denials in the sketches that wanted picks.
func (d *denials) collect(wanted func(*sketch) bool) (all []Denial) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range d.sketches {
		s := &d.sketches[i]
		if !wanted(s) {
			continue
		}
		for j, e := range s.entries {
			// A key is never blamed for what it inherited.
			all = append(all, Denial{string(e.policy), string(e.key), s.ranks[j].count - e.inherited, e.limit, e.reason.String(), e.shadow, e.last})
		}
	}
	return all
}
