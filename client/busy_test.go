package client

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/test/testkit"
)

func TestABusyProcessDoesNotTakeItsNodeForHung(t *testing.T) {
	m := new(cluster).start(t, 1).members[0]
	c := connect(t, Config{Addrs: []string{m.addr}})
	eventually(t, "the node answers", func() bool { return c.Ready(t.Context()) == nil })
	links := c.nodes.table.Load().links
	testkit.Crowd(24, func() {
		for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
			must(c.Check(t.Context(), Request{Policy: "count", Key: "k"}))
		}
	})
	for _, l := range links {
		select {
		case <-l.retired:
			t.Errorf("the link to %s was given up", l.target.addr)
		default:
		}
	}
}
