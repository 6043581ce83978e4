package sim

import (
	"flag"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/ring"
)

var nodes = flag.Int("nodes", 12, "the size of TestLargeCluster's cluster")

// TestLargeCluster grows a cluster under traffic, all but three nodes at once and
// those one by one, and reports what each join costs.
func TestLargeCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, *firstSeed, ring.Partitions)
		c.net.SetDelay(200*time.Microsecond, time.Millisecond)
		traffic := startTraffic(c, *firstSeed)
		growTo := func(size int) {
			began, before, from := c.now(), c.moves(), len(c.machines)
			for i := from; i < size; i++ {
				c.start(c.machine(fmt.Sprint("n", i)))
			}
			if !c.await(time.Minute, c.settled) {
				t.Errorf("%d nodes have not settled", size)
			}
			moved := float64(c.moves()-before) / ring.Partitions
			t.Logf("from %d to %d nodes: settled in %v; %.1f%% of the partitions moved, against an ideal %.1f%%",
				from, size, c.now()-began, 100*moved, 100*float64(size-from)/float64(size))
			if size == from+1 && moved > 3/float64(size) {
				t.Error("too much moved")
			}
		}
		c.start(c.machine("n0"))
		if !c.await(time.Minute, c.settled) {
			t.Error("the first node has not settled")
		}
		for size := *nodes - 3; size <= *nodes; size++ {
			growTo(size)
		}
		keys := traffic.stop()
		c.close()
		for _, violation := range violations(keys, nil) {
			t.Error(violation)
		}
	})
}
