// Package ring maps keys to partitions, and each partition to an owner and a
// backup, by consistent hashing with bounded loads.
//
// The consistent package puts the nodes in an order for each partition. The
// partition goes to the first of them that has room for it, and its backup to
// the first of the others that has room and is in another zone. So the backup is
// mostly the node that would own the partition if the owner went. A node's room
// is in proportion to its memory.
//
// A table depends only on the set of nodes, so nodes that see the same members
// build the same table.
package ring

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Partitions is the number of partitions in a production cluster.
const Partitions = 1024

// layout must grow with any other change to Hash or to the tables, an upgrade
// of the consistent package included. The golden tests notice one.
const layout = 2

// Hash places a key: its partition is the result modulo the number of partitions.
func Hash(policy, key string) uint64 {
	// Hashing the two apart keeps their boundary; rotating one keeps their order.
	return bits.RotateLeft64(xxhash.Sum64String(policy), 31) + xxhash.Sum64String(key)
}

// Fingerprint identifies the ring's settings. Nodes whose fingerprints differ
// would disagree on where keys live, and must not share a cluster.
func Fingerprint(partitions int) uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "%d %d %d %d", layout, partitions, maxCircles, sparePercent))
}

// A Node is a member that can hold partitions.
type Node struct {
	Name, Zone string // the empty zone is a zone like any other
	Memory     int64  // in bytes; less than 1 counts as 1
}

// A Ring builds tables. It is safe for concurrent use.
type Ring struct{ partitions int }

// New returns a ring of the given number of partitions, which must be positive.
func New(partitions int) *Ring { return &Ring{partitions} }

// Table places the partitions on nodes, whose order does not matter. Of nodes
// with one name, one counts.
func (r *Ring) Table(nodes []Node) *Table {
	t := &Table{owners: make([]string, r.partitions), backups: make([]string, r.partitions)}
	nodes = normalize(nodes)
	if len(nodes) == 0 {
		return t
	}
	walks := newWalks(nodes, r.partitions)
	owners := place(nodes, walks, func(_, _ int) bool { return true })
	for p, owner := range owners {
		t.owners[p] = nodes[owner].Name
	}
	if len(nodes) == 1 {
		return t
	}
	oneZone := !slices.ContainsFunc(nodes, func(n Node) bool { return n.Zone != nodes[0].Zone })
	backups := place(nodes, walks, func(p, node int) bool {
		return node != owners[p] && (oneZone || nodes[node].Zone != nodes[owners[p]].Zone)
	})
	for p, backup := range backups {
		t.backups[p] = nodes[backup].Name
	}
	return t
}

// normalize returns a sorted copy, with distinct names and positive memory.
func normalize(nodes []Node) []Node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Memory = max(nodes[i].Memory, 1)
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Memory, b.Memory))
	})
	return slices.CompactFunc(nodes, func(a, b Node) bool { return a.Name == b.Name })
}

// A Table says where each partition should be. It is immutable.
type Table struct {
	owners, backups []string
}

// Owner returns the node that should own partition p, or "" if there are no nodes.
func (t *Table) Owner(p int) string { return t.owners[p] }

// Backup returns the node that should back up partition p, or "" if there is no
// node but its owner. It is in another zone whenever there is one.
func (t *Table) Backup(p int) string { return t.backups[p] }
