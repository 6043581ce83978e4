package peer

import (
	"maps"
	"slices"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Hello opens a link.
type Hello struct {
	// To is the member as the caller knows it, which may be an earlier boot.
	From, To  cluster.Member
	Cluster   string
	Stateless bool
}

// Report is the answer to a heartbeat. It is immutable.
type Report struct {
	// Version rises with each change.
	Version uint64
	Custody *custody.Report
	// Departed lists the members that nobody need wait for, for those who missed
	// their going.
	Departed []Departure
	// Policies is the fingerprint of the node's policies.
	Policies string
	// Ranges has those of the partitions that the node holds.
	Ranges Ranges
}

// Range is an override on a range of addresses.
type Range struct {
	Policy, Key string
	store.Override
}

// Ranges lists them by partition.
type Ranges map[int][]Range

// Equal reports whether both have the same, in the same order.
func (r Ranges) Equal(o Ranges) bool { return maps.EqualFunc(r, o, slices.Equal) }

// Departure is a node's last boot.
type Departure struct {
	Node uint64 `json:"node"`
	Boot uint64 `json:"boot"`
}

func encodeHello(h Hello) *pb.Hello {
	return &pb.Hello{From: encodeMember(h.From), To: encodeMember(h.To), Cluster: h.Cluster, Stateless: h.Stateless}
}

func decodeHello(m *pb.Hello) Hello {
	return Hello{decodeMember(m.GetFrom()), decodeMember(m.GetTo()), m.GetCluster(), m.GetStateless()}
}

func encodeMember(m cluster.Member) *pb.Member {
	return &pb.Member{Id: m.ID, Node: m.Node, Name: m.Name, Zone: m.Zone, Memory: m.Memory, Features: m.Features, Gossip: m.Gossip, Peer: m.Peer, Api: m.API}
}

func decodeMember(m *pb.Member) cluster.Member {
	return cluster.Member{
		ID: m.GetId(), Node: m.GetNode(), Name: m.GetName(), Zone: m.GetZone(), Memory: m.GetMemory(), Features: m.GetFeatures(),
		Gossip: m.GetGossip(), Peer: m.GetPeer(), API: m.GetApi(),
	}
}

// encodeReport is given the last report on the stream, or nil; so is decodeReport.
func encodeReport(r, last *Report) *pb.Report {
	c := r.Custody
	m := &pb.Report{
		Version: r.Version, Policies: r.Policies, Phase: uint32(c.Phase), Room: uint32(c.Room), Restarted: c.Restarted, Missing: c.Missing,
		Ring: c.Ring, Parts: make([]*pb.Part, len(c.Parts)),
	}
	for _, id := range c.Hears {
		m.Hears = append(m.Hears, uint64(id))
	}
	for _, d := range r.Departed {
		m.Departed = append(m.Departed, d.Node, d.Boot)
	}
	if m.SameRanges = last != nil && last.Ranges.Equal(r.Ranges); !m.SameRanges {
		for index, ranges := range r.Ranges {
			for _, o := range ranges {
				m.Ranges = append(m.Ranges, &pb.Range{Partition: uint32(index), Policy: []byte(o.Policy), Key: o.Key, Override: &pb.Override{Allow: o.Allow, Until: o.Until}})
			}
		}
	}
	parts := make([]pb.Part, len(c.Parts))
	for i, p := range c.Parts {
		parts[i] = pb.Part{
			Index: uint32(p.Index), Role: uint32(p.Role), Count: p.Epoch.Count, Holder: uint64(p.Epoch.Holder),
			Leftover: p.Leftover, Recovering: p.Recovering, Head: word(p.Head),
		}
		m.Parts[i] = &parts[i]
	}
	return m
}

func decodeReport(m *pb.Report, last *Report) (*Report, error) {
	if m.Phase > uint32(custody.Leaving) || m.Room > uint32(custody.RoomForBackups) || len(m.Departed)%2 != 0 {
		return nil, errMalformed
	}
	c := &custody.Report{Phase: custody.Phase(m.Phase), Room: custody.Room(m.Room), Restarted: m.Restarted, Missing: m.Missing, Ring: m.Ring, Parts: make([]custody.Part, len(m.Parts))}
	r := &Report{Version: m.Version, Custody: c, Policies: m.Policies, Ranges: make(Ranges)}
	for _, o := range m.Ranges {
		index := int(o.Partition)
		r.Ranges[index] = append(r.Ranges[index], Range{string(o.Policy), o.Key, store.Override{Allow: o.Override.GetAllow(), Until: o.Override.GetUntil()}})
	}
	if m.SameRanges && last != nil {
		r.Ranges = last.Ranges
	}
	for _, id := range m.Hears {
		c.Hears = append(c.Hears, custody.ID(id))
	}
	for pairs := m.Departed; len(pairs) > 0; pairs = pairs[2:] {
		r.Departed = append(r.Departed, Departure{pairs[0], pairs[1]})
	}
	for i, p := range m.Parts {
		if p.Role > uint32(custody.Holding) || p.Count > maxCount {
			return nil, errMalformed
		}
		c.Parts[i] = custody.Part{
			Index: int(p.Index), Role: custody.Role(p.Role), Epoch: epoch(p.Count, p.Holder),
			Leftover: p.Leftover, Recovering: p.Recovering, Head: stamp(p.Head),
		}
	}
	return r, nil
}
