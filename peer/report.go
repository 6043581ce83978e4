package peer

import (
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	pb "github.com/weir/weir/proto/weir/peer/v1"
)

// EncodeMember returns a member as a message.
func EncodeMember(m cluster.Member) *pb.Member {
	return &pb.Member{Id: m.ID, Name: m.Name, Gossip: m.Gossip, Peer: m.Peer, Api: m.API}
}

// DecodeMember is the inverse of EncodeMember.
func DecodeMember(m *pb.Member) cluster.Member {
	return cluster.Member{ID: m.GetId(), Name: m.GetName(), Gossip: m.GetGossip(), Peer: m.GetPeer(), API: m.GetApi()}
}

func encodeReport(r *custody.Report) *pb.Report {
	m := &pb.Report{Version: r.Version, Phase: uint32(r.Phase), Ring: r.Ring, Parts: make([]*pb.Part, len(r.Parts))}
	for _, id := range r.Hears {
		m.Hears = append(m.Hears, uint64(id))
	}
	parts := make([]pb.Part, len(r.Parts))
	for i, p := range r.Parts {
		parts[i] = pb.Part{Index: uint32(p.Index), Role: uint32(p.Role), Count: p.Epoch.Count, Holder: uint64(p.Epoch.Holder), Seq: p.Seq}
		m.Parts[i] = &parts[i]
	}
	return m
}

func decodeReport(m *pb.Report) (*custody.Report, error) {
	if m.Phase > uint32(custody.Leaving) {
		return nil, errMalformed
	}
	r := &custody.Report{Version: m.Version, Phase: custody.Phase(m.Phase), Ring: m.Ring, Parts: make([]custody.Part, len(m.Parts))}
	for _, id := range m.Hears {
		r.Hears = append(r.Hears, custody.ID(id))
	}
	for i, p := range m.Parts {
		if p.Role > uint32(custody.Holding) || p.Count > maxCount {
			return nil, errMalformed
		}
		r.Parts[i] = custody.Part{Index: int(p.Index), Role: custody.Role(p.Role), Epoch: epoch(p.Count, p.Holder), Seq: p.Seq}
	}
	return r, nil
}
