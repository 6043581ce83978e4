package custody

import (
	"flag"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"testing"
	"time"
)

var depth = flag.String("explore", "quick", "how much TestExplore covers: quick, medium or full")

// TestExplore is described in bounds_test.go.
func TestExplore(t *testing.T) {
	most := slices.Index([]string{"quick", "medium", "full"}, *depth)
	if most < 0 {
		t.Fatalf("-explore is %q, and should be quick, medium or full", *depth)
	}
	for _, c := range configurations {
		if c.size > size(most) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			began, m := time.Now(), newModel(c)
			states, transitions, trace := m.explore()
			if m.violation != "" {
				t.Fatalf("broken: %s\n%s", m.violation, newModel(c).narrate(trace))
			}
			t.Logf("%d states, %d transitions, %v", states, transitions, time.Since(began).Round(time.Millisecond))
		})
	}
}

var seed = maphash.MakeSeed()

func (w *world) hash() uint64 { return maphash.Comparable(seed, *w) }

// initial returns a world in which the first nodes have settled, with one write.
func (m *model) initial() (w world) {
	for i := range w.hosts {
		w.hosts[i].room = RoomForBackups
	}
	for _, letter := range m.running {
		m.happen(&w, event{kind: starts, host: uint8(letter - 'a')})
	}
	settle := func() {
		for range maxTurns {
			m.turn(&w)
		}
	}
	if !m.cold {
		settle()
		m.happen(&w, event{kind: writesStrictly, host: m.running[0] - 'a'})
		settle()
	}
	return w
}

// explore visits every world that can be reached, breadth first, so the trace
// that it returns for a violation is a shortest one.
func (m *model) explore() (states, transitions int, trace []event) {
	first := m.initial()
	parents := map[uint64]uint64{first.hash(): 0}
	var events []event
	var next world
	for level := []world{first}; len(level) > 0; {
		var deeper []world
		for i := range level {
			w, from := &level[i], level[i].hash()
			if m.check(w); m.violation == "" {
				m.checkProgress(*w, func(*world) {})
			}
			if m.violation != "" {
				return len(parents), transitions, m.trace(first, parents, from)
			}
			if w.refusals > maxRefusals {
				continue
			}
			events = m.events(w, events[:0])
			for _, e := range events {
				next = *w
				if m.step(&next, e); m.violation != "" {
					return len(parents), transitions, append(m.trace(first, parents, from), e)
				}
				if next == *w {
					continue
				}
				transitions++
				to := next.hash()
				if _, seen := parents[to]; !seen {
					parents[to], deeper = from, append(deeper, next)
				}
			}
		}
		level = deeper
	}
	return len(parents), transitions, nil
}

// trace finds the events that led to a world again, from its ancestors' hashes.
func (m *model) trace(first world, parents map[uint64]uint64, to uint64) (trace []event) {
	var path []uint64
	for ; parents[to] != 0; to = parents[to] {
		path = append(path, to)
	}
	w := first
	for _, hash := range slices.Backward(path) {
		for _, e := range m.events(&w, nil) {
			next := w
			if m.step(&next, e); next.hash() == hash {
				w, trace = next, append(trace, e)
				break
			}
		}
	}
	return trace
}

// narrate replays a trace, and the fair run after it, up to the first violation.
func (m *model) narrate(trace []event) string {
	var story strings.Builder
	w, last := m.initial(), ""
	say := func(what string, w *world) {
		state := m.describe(w)
		if state == last {
			fmt.Fprintln(&story, what)
		} else {
			fmt.Fprintf(&story, "%-24s%s\n", what, state)
		}
		last = state
	}
	say("(at first)", &w)
	for _, e := range trace {
		m.step(&w, e)
		m.check(&w)
		say(e.String(), &w)
	}
	if m.violation == "" {
		m.checkProgress(w, func(w *world) { say("(a fair turn)", w) })
	}
	return story.String()
}
