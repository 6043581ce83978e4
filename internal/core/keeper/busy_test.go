package keeper_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/testkit"
)

// This is in real time, since a simulated clock stands still for a busy goroutine.
func TestANodeInABusyProcessBlamesNoOneElse(t *testing.T) {
	nodes := nodetest.Cluster(t, 3, policies, nil)
	testkit.Crowd(20, func() { time.Sleep(1500 * time.Millisecond) })
	for _, n := range nodes {
		if s := n.Status(); s.Partitions.Takeovers > 0 || len(s.Members) != len(nodes) {
			t.Errorf("%s took over %d partitions, and hears %d members", s.Name, s.Partitions.Takeovers, len(s.Members))
		}
	}
}
