package ring

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A shape describes a cluster. Its nodes take their zones, a letter each, and
// their memory from these lists in turn.
type shape struct {
	count int
	zones string
	mib   []int64
}

// nodes returns a cluster of this shape, with other names for each sample.
func (s shape) nodes(sample int) []Node {
	nodes := make([]Node, s.count)
	for i := range nodes {
		nodes[i] = Node{Name: fmt.Sprintf("node-%d-%d", sample, i), Memory: 512 << 20}
		if s.zones != "" {
			nodes[i].Zone = string(s.zones[i%len(s.zones)])
		}
		if s.mib != nil {
			nodes[i].Memory = s.mib[i%len(s.mib)] << 20
		}
	}
	return nodes
}

const samples = 8

// share is how many partitions n would own if they could be split.
func share(n Node, nodes []Node) float64 {
	var total int64
	for _, other := range nodes {
		total += other.Memory
	}
	return Partitions * float64(n.Memory) / float64(total)
}

func count(names []string, name string) (n float64) {
	for _, other := range names {
		if other == name {
			n++
		}
	}
	return n
}

// fullest returns the most that a node owns, and owns and backs up, over its share.
func fullest(nodes []Node) (owned, both float64) {
	table := New(Partitions).Table(nodes)
	for _, n := range nodes {
		owns, backs := count(table.owners, n.Name), count(table.backups, n.Name)
		owned, both = max(owned, owns/share(n, nodes)), max(both, (owns+backs)/2/share(n, nodes))
	}
	return owned, both
}

func TestSharesFollowMemory(t *testing.T) {
	for _, c := range []struct {
		shape
		owned, both float64
	}{
		{shape{count: 3}, 1.05, 1.05},
		{shape{count: 10}, 1.05, 1.05},
		{shape{count: 20}, 1.06, 1.06},
		{shape{count: 50}, 1.08, 1.08},
		{shape{count: 100}, 1.08, 1.08},
		{shape{count: 6, zones: "abc"}, 1.05, 1.05},
		{shape{count: 6, zones: "aaabbc"}, 1.05, 1.05},
		{shape{count: 5, zones: "abc"}, 1.05, 1.05},
		{shape{count: 100, zones: "aabbc"}, 1.08, 1.08},
		{shape{count: 4, mib: []int64{512, 512, 512, 64}}, 1.05, 1.05},
		{shape{count: 4, mib: []int64{65536, 65536, 65536, 64}}, 1.05, 1.05},
		{shape{count: 23, zones: "abc", mib: []int64{512, 64, 2048, 64}}, 1.06, 1.06},
		// With two zones, each has a replica of every partition: 1/2 over 2/5, and over 1/5.
		{shape{count: 5, zones: "aaabb"}, 1.05, 1.25 * 1.05},
		{shape{count: 5, zones: "aaaab"}, 1.05, 2.5},
	} {
		var owned, both float64
		for sample := range samples {
			o, b := fullest(c.nodes(sample))
			owned, both = max(owned, o), max(both, b)
		}
		t.Logf("%v: the fullest node owns %.3f of its share, and has %.3f with backups", c.shape, owned, both)
		if owned > c.owned || both > c.both {
			t.Errorf("%v: want at most %.3f and %.3f", c.shape, c.owned, c.both)
		}
	}
}

func TestFewPartitionsSpread(t *testing.T) {
	for n := 2; n <= 20; n++ {
		nodes := shape{count: n}.nodes(0)
		table, most := New(16).Table(nodes), math.Ceil(16/float64(n))
		for _, node := range nodes {
			// One more backup, when the only room left for it is on its owner.
			if owns, backs := count(table.owners, node.Name), count(table.backups, node.Name); owns > most || backs > most+1 {
				t.Errorf("one of %d nodes owns %v of 16 partitions and backs up %v", n, owns, backs)
			}
		}
	}
}

// A movement counts what differs between the tables with and without one node.
type movement struct {
	ideal               float64 // the node's share
	owners              float64 // partitions with another owner
	replicas            float64 // replicas to be sent to a node that has none
	inherited, eligible float64 // the node's partitions that fall to their backup, and that fall to another zone
}

func (m *movement) add(nodes []Node) {
	last, others := nodes[len(nodes)-1], nodes[:len(nodes)-1]
	with, without := New(Partitions).Table(nodes), New(Partitions).Table(others)
	m.ideal += share(last, nodes)
	for p := range Partitions {
		before, after := []string{without.Owner(p), without.Backup(p)}, []string{with.Owner(p), with.Backup(p)}
		m.replicas += 2 - count(after, before[0]) - count(after, before[1])
		if before[0] != after[0] {
			m.owners++
		}
		heir := others[slices.IndexFunc(others, func(n Node) bool { return n.Name == before[0] })]
		if after[0] == last.Name && (last.Zone == "" || heir.Zone != last.Zone) {
			m.eligible++
			m.inherited += count(after[1:], heir.Name)
		}
	}
}

// A leave is a join read backwards, and moves as much.
func TestJoinMovesLittle(t *testing.T) {
	for _, c := range []struct {
		shape
		owners, replicas, inherited float64
	}{
		{shape{count: 4}, 1.1, 1.1, 0.9},
		{shape{count: 10}, 1.3, 1.3, 0.85},
		{shape{count: 20}, 1.4, 1.4, 0.75},
		{shape{count: 50}, 2, 2.2, 0.7},
		{shape{count: 100}, 2, 2.5, 0.6},
		{shape{count: 6, zones: "abc"}, 1.2, 1.2, 0.85},
		{shape{count: 6, zones: "abcaba"}, 1.2, 1.5, 0.7},
		{shape{count: 4, mib: []int64{512, 512, 512, 64}}, 1.3, 1.3, 0.8},
		{shape{count: 8, mib: []int64{512, 64, 2048, 512}}, 1.3, 1.3, 0.75},
	} {
		var m movement
		for sample := range samples {
			m.add(c.nodes(sample))
		}
		owners, replicas, inherited := m.owners/m.ideal, m.replicas/2/m.ideal, m.inherited/m.eligible
		t.Logf("%v: owners move %.2f of the ideal and replicas %.2f; the backup inherits %.2f", c.shape, owners, replicas, inherited)
		if owners > c.owners || replicas > c.replicas || inherited < c.inherited {
			t.Errorf("%v: want at most %.2f and %.2f, and at least %.2f", c.shape, c.owners, c.replicas, c.inherited)
		}
	}
}

func TestNodeTooSmallForAPartitionMovesNothing(t *testing.T) {
	var m movement
	m.add(shape{count: 4, mib: []int64{65536, 65536, 65536, 64}}.nodes(0))
	if m.owners > 0 || m.replicas > 0 {
		t.Errorf("%v owners and %v replicas moved", m.owners, m.replicas)
	}
}

func TestAnyNodesGetASoundTable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	memory := []int64{-1, 0, 1, 64 << 20, 512 << 20, 512 << 20, 64 << 30, math.MaxInt64}
	for range 500 {
		partitions, zones := 1+rng.IntN(100), []string{"", "a", "b", "c"}[:1+rng.IntN(4)]
		nodes, zoneOf, inUse := make([]Node, 2+rng.IntN(8)), map[string]string{}, map[string]bool{}
		for i := range nodes {
			n := Node{fmt.Sprint("n", i), zones[rng.IntN(len(zones))], memory[rng.IntN(len(memory))]}
			nodes[i], zoneOf[n.Name], inUse[n.Zone] = n, n.Zone, true
		}
		table := New(partitions).Table(nodes)
		for p := range partitions {
			owner, backup := table.Owner(p), table.Backup(p)
			if owner == "" || backup == "" || owner == backup || len(inUse) > 1 && zoneOf[owner] == zoneOf[backup] {
				t.Fatalf("%v: partition %d has owner %q and backup %q", nodes, p, owner, backup)
			}
		}
		nodes = append(nodes, nodes[0])
		rng.Shuffle(len(nodes), func(a, b int) { nodes[a], nodes[b] = nodes[b], nodes[a] })
		if again := New(partitions).Table(nodes); !slices.Equal(again.owners, table.owners) || !slices.Equal(again.backups, table.backups) {
			t.Fatalf("%v: got %v, and in another order %v", nodes, table, again)
		}
	}
}

func TestEmptyAndAlone(t *testing.T) {
	for want, nodes := range map[string][]Node{"": nil, "a": {{Name: "a"}}} {
		table := New(16).Table(nodes)
		for p := range 16 {
			if table.Owner(p) != want || table.Backup(p) != "" {
				t.Fatalf("%v: partition %d has owner %q and backup %q", nodes, p, table.Owner(p), table.Backup(p))
			}
		}
	}
}

// This holds only if the consistent package puts nodes and partitions where circle.go takes them to be.
func TestWalksGoClockwise(t *testing.T) {
	nodes := shape{count: 9}.nodes(0)
	for p, w := range newWalks(nodes, Partitions) {
		var last uint64
		for i := range nodes {
			_, distance := w.step(i)
			if distance <= last {
				t.Fatalf("step %d of partition %d goes back", i, p)
			}
			last = distance
		}
	}
}

func BenchmarkTable(b *testing.B) {
	for _, c := range []struct{ partitions, nodes int }{{16, 3}, {Partitions, 3}, {Partitions, 20}, {Partitions, 100}} {
		b.Run(fmt.Sprintf("%d partitions on %d nodes", c.partitions, c.nodes), func(b *testing.B) {
			r, nodes := New(c.partitions), shape{count: c.nodes, zones: "abc"}.nodes(0)
			for b.Loop() {
				r.Table(nodes)
			}
		})
	}
}
