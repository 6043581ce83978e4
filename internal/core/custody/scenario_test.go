package custody

import (
	"slices"
	"strings"
	"testing"
)

// These are traces at which the exploration once found an invariant broken. Each
// ends with the nodes that decide, and a fair run must then settle.
func TestScenarios(t *testing.T) {
	for _, s := range []struct{ name, running, trace, want string }{
		{
			"an old backup waits for the first report of a node that may have been given the partition", "bc",
			`c lags behind a; a starts; a looks; b looks; b sends bulk to a; b crashes; b is received late; c looks`,
			"a exact",
		},
		{
			"a report from before a node heard the holder does not say that the holder is gone", "bc",
			`a starts; c lags behind a; a looks; b looks; b sends bulk to a; b crashes; b is received late; c looks`,
			"a exact",
		},
		{
			"a disk that is behind a holder which has since crashed says so", "abc",
			`b crashes; b starts; b looks; b lags behind a; a writes strictly; a looks; a crashes; b catches up with a; c looks; b looks`,
			"b degraded",
		},
		{
			"a backup that was given up has lost usage", "ab",
			`a loses its link to b; a looks; a writes strictly; b looks; a crashes; b looks`,
			"b recovering",
		},
		{
			"a backup learns from the holder's disk that it was given up", "ab",
			`a loses its link to b; a looks; a writes strictly; a crashes; the network heals; a starts; b looks`,
			"b recovering",
		},
		{
			"a backup that is leaving may have been given up without knowing it", "ab",
			`b begins to leave; b sends bulk to a; b is received; a writes strictly; a crashes; c starts; c looks; b looks`,
			"b degraded",
		},
		{
			"a giver whose taker has crashed leaves the claim to the taker's backup", "abc",
			`a begins to leave; a sends bulk to b; a is received; b writes strictly; b looks; b sends bulk to c; b is received; b gets its receipt; b crashes; a looks; c looks; a looks; c looks`,
			"c exact",
		},
		{
			"a giver that has lost only its link to the taker goes on after a while", "abc",
			`a begins to leave; a sends bulk to b; a loses its link to b; a looks; a waits long`,
			"a exact",
		},
		{
			"a new node does not end a loss while another misses a member", "ab",
			`b begins to leave; b sends bulk to a; b is received; a writes strictly; a crashes; b gets no receipt; c starts; c looks; b looks; b sends bulk to c; b is received; c looks; b looks; c looks`,
			"c degraded",
		},
		{
			"a resignation from an earlier epoch does not end a later one", "abc",
			`b has no room; b looks; b has room again; b sends bulk to a; b is received; b gets its receipt; b looks; a looks; a sends bulk to b; a writes strictly; b sends bulk to a; a is received; b is received; a crashes; c looks; b looks`,
			"b exact",
		},
		{
			"a backup that has refused a copy knows that it is given up", "ab",
			`a writes strictly; a sends to b; a loses its connection; b has no room for backups; a sends to b; a is received; a gets its receipt; a crashes; b looks`,
			"b degraded",
		},
		{
			"a node that has only been told goodbye has not found its cluster", "ab",
			`b begins to leave; b sends bulk to a; b is received; b gets its receipt; b looks; a looks; b sends bulk to a; b is received; b gets its receipt; b looks; a begins to leave; a stops; a exits; b stops; c starts; c looks; b exits; c looks; c waits long`,
			"c degraded",
		},
		{
			"a node whose copy came after it reported the holder gone lets the old backup take over", "bc",
			`a starts; a looks; b looks; b sends bulk to a; b crashes; c looks; a lags behind c; a looks; b is received late; c looks; a looks`,
			"c exact",
		},
		{
			"a backup that was replaced without knowing it says so until the later disk is merged", "abc",
			`a writes strictly; b begins to leave; a begins to leave; a sends bulk to c; c begins to leave; a looks; a stops; a is received; a gets its receipt; a exits; c stops; c exits; a starts; a looks; a waits long; b looks`,
			"b degraded",
		},
	} {
		t.Run(s.name, func(t *testing.T) {
			c := configuration{running: s.running, lag: nodes * nodes, oneWay: true}
			for kind := range c.budget {
				c.budget[kind] = maxWrites
			}
			m := newModel(c)
			w := m.initial()
			var trace []event
			for _, text := range strings.Split(s.trace, "; ") {
				possible := m.events(&w, nil)
				i := slices.IndexFunc(possible, func(e event) bool { return e.String() == text })
				if i < 0 {
					t.Fatalf("%q cannot happen after:\n%s", text, newModel(c).narrate(trace))
				}
				trace = append(trace, possible[i])
				m.step(&w, possible[i])
				m.check(&w)
			}
			m.checkProgress(w, func(*world) {})
			if got := m.deciders(&w); got != s.want || m.violation != "" {
				t.Errorf("got %q, want %q; broken: %q\n%s", got, s.want, m.violation, newModel(c).narrate(trace))
			}
		})
	}
}

func (m *model) deciders(w *world) string {
	var all []string
	for i := range w.hosts {
		if h := &w.hosts[i]; m.decides(h) {
			all = append(all, name(i)+" "+[...]string{"exact", "degraded", "recovering"}[m.custody(h).Access(false)])
		}
	}
	return strings.Join(all, ", ")
}
