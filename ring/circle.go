package ring

import (
	"encoding/binary"
	"slices"

	"github.com/buraksezer/consistent"
	"github.com/cespare/xxhash/v2"
)

// maxCircles is how many hash circles the partitions are dealt onto. Each node
// has one point on each circle. That spreads partitions as 64 points on a single
// circle would, but only with one point a node does GetClosestN give the node
// that inherits a partition.
const maxCircles = 64

// A point is a node's place on a circle.
type point struct {
	name     string
	node     int // its index in the table's nodes
	position uint64
}

func (p *point) String() string { return p.name }

// A walk is the order in which a partition prefers the nodes: clockwise round
// its circle, from its own position.
type walk struct {
	circle   []*point // clockwise
	first    int      // the index in circle of the partition's first choice
	position uint64
}

// step returns choice i, counted from 0, and how far that node is from the partition.
func (w walk) step(i int) (node int, distance uint64) {
	p := w.circle[(w.first+i)%len(w.circle)]
	return p.node, p.position - w.position // overflow goes round the circle
}

// newWalks returns each partition's walk. There must be at least one node.
func newWalks(nodes []Node, partitions int) []walk {
	walks := make([]walk, 0, partitions)
	for left := min(partitions, maxCircles); left > 0; left-- {
		walks = appendCircle(walks, nodes, (partitions-len(walks))/left, hasher(left))
	}
	return walks
}

// appendCircle puts the nodes and some partitions on a new circle.
func appendCircle(walks []walk, nodes []Node, partitions int, hash hasher) []walk {
	members := make([]consistent.Member, len(nodes))
	for i, n := range nodes {
		members[i] = &point{name: n.Name, node: i, position: hash.Sum64([]byte(n.Name))}
	}
	ring := consistent.New(members, consistent.Config{
		Hasher:            hash,
		PartitionCount:    partitions,
		ReplicationFactor: 1,
		// GetClosestN orders nodes by the hash of the bare name, so their points must be there.
		ReplicaKey: func(name string, _ int) []byte { return []byte(name) },
		// The package's bound is the same for all nodes, so lift it: place bounds each by its memory.
		Load: float64(len(nodes)),
	})
	clockwise, _ := ring.GetClosestNForPartition(0, len(nodes)) // fails only for arguments out of range
	circle := make([]*point, len(nodes))
	for i, m := range clockwise {
		circle[i] = m.(*point)
	}
	for p := range partitions {
		walks = append(walks, walk{
			circle:   circle,
			first:    slices.Index(circle, ring.GetPartitionOwner(p).(*point)),
			position: hash.Sum64(binary.LittleEndian.AppendUint64(nil, uint64(p))), // as the package does it
		})
	}
	return walks
}

// A hasher is xxhash with a seed, which makes each circle different.
type hasher uint64

func (seed hasher) Sum64(b []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(uint64(seed))
	_, _ = d.Write(b) // never fails
	return d.Sum64()
}
