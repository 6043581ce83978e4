package membership

import (
	"strings"
	"testing"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/peer"
)

func TestDoubt(t *testing.T) {
	// A beat comes on time (.) or after a pause (P). Just before it, the node
	// answers (-) or doubts (d).
	for name, c := range map[string]struct{ beats, want string }{
		"before the first beat":   {"P...", "ddd-"},
		"one pause":               {"..P....", "--ddd--"},
		"a second soon after":     {"..P..P...", "--dddddd-"},
		"a second within a doubt": {"..P.P...", "--ddddd-"},
		"starved, and recovered":  {".PPPPPPPPP..P...", "-ddddddd----ddd-"},
		"starved every other":     {".P.P.P.P.P.", "-ddddddd---"},
	} {
		var w PauseWatch
		var now algo.Time
		var got strings.Builder
		w.Start(now)
		for _, beat := range c.beats {
			if now.Mono += int64(peer.Beat); beat == 'P' {
				now.Mono += int64(safeGap)
			}
			got.WriteByte(map[bool]byte{false: '-', true: 'd'}[w.Doubts(now)])
			w.Beat(now)
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, got.String(), c.want)
		}
	}
}
