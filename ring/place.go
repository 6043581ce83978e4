package ring

import (
	"cmp"
	"slices"
	"sort"
)

// sparePercent is how much more room the nodes have than the partitions need,
// and so how much fuller than the mean a node can be, before rounding. With
// less, a displaced partition displaces more others before one finds room.
const sparePercent = 4

// A rule says whether a node may take partition p. It must allow each partition some node.
type rule func(p, node int) bool

// place returns a node for each partition, in proportion to the nodes' memory as
// far as the rule allows. What it does not allow is shared out again, among the
// nodes that may take it: a small zone gets more than its share of backups when
// those of a large one have nowhere else to go.
func place(nodes []Node, walks []walk, allowed rule) []int {
	m := matching{walks: walks, allowed: allowed, placed: make([]int, len(walks))}
	unplaced := make([]int, len(walks))
	for p := range unplaced {
		unplaced[p] = p
	}
	for len(unplaced) > 0 {
		memory := make([]float64, len(nodes))
		for i, n := range nodes {
			if slices.ContainsFunc(unplaced, func(p int) bool { return allowed(p, i) }) {
				memory[i] = float64(n.Memory)
			}
		}
		unplaced = m.fill(unplaced, shares(memory, len(unplaced)*(100+sparePercent)/100))
	}
	return m.placed
}

// shares gives each node the least room, in proportion to its memory, that adds
// up to total or more. It rounds down, so a node too small for one partition gets none.
func shares(memory []float64, total int) []int {
	room, most := make([]int, len(memory)), slices.Max(memory)
	enough := func(roomOfLargest int) bool {
		sum := 0
		for i, m := range memory {
			room[i] = int(m / most * float64(roomOfLargest)) // no addition to fuse, so all CPUs agree
			sum += room[i]
		}
		return sum >= total
	}
	enough(sort.Search(total, enough))
	return room
}

// A matching pairs partitions with nodes by deferred acceptance: a partition
// asks the nodes along its walk, and a node that is over its room turns away the
// farthest partition that it has, which walks on. The result does not depend on
// who asked first, so a join or a leave changes little of it.
type matching struct {
	walks   []walk
	allowed rule
	placed  []int // each partition's node
}

// A request is a partition that asks a node for room.
type request struct {
	partition int
	steps     int    // how many nodes it has asked
	lap       int    // of its circle: 0 or 1
	distance  uint64 // from the partition to the node
}

// compareRequests puts first the request that a node would rather keep. One that
// every node has turned away goes round again, and then comes before the others,
// which may still find room on a node that its rule forbids it.
func compareRequests(a, b request) int {
	return cmp.Or(cmp.Compare(b.lap, a.lap), cmp.Compare(a.distance, b.distance))
}

// fill places partitions in the given room, and returns those that do not fit.
func (m *matching) fill(partitions, room []int) (unplaced []int) {
	kept := make([][]request, len(room)) // by node, sorted
	for _, p := range partitions {
		if last, ok := m.settle(request{partition: p}, kept, room); !ok {
			unplaced = append(unplaced, last)
		}
	}
	return unplaced
}

// settle follows r, and each request that it displaces, until one finds free
// room or has gone round twice. It returns that request's partition.
func (m *matching) settle(r request, kept [][]request, room []int) (partition int, ok bool) {
	for r.steps < 2*len(room) {
		node, distance := m.walks[r.partition].step(r.steps)
		r.lap, r.distance = r.steps/len(room), distance
		r.steps++
		if !m.allowed(r.partition, node) {
			continue
		}
		m.placed[r.partition] = node
		i, _ := slices.BinarySearchFunc(kept[node], r, compareRequests)
		kept[node] = slices.Insert(kept[node], i, r)
		if len(kept[node]) <= room[node] {
			return r.partition, true
		}
		kept[node], r = kept[node][:room[node]], kept[node][room[node]]
	}
	return r.partition, false
}
