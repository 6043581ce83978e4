package peer

import (
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/version"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Frame is the state of some partitions, on its way to a node.
type Frame struct {
	// Definitions are the encoded limits that the records refer to.
	Definitions []string
	Transfers   []Transfer
}

// Transfer is one partition's part of a frame.
type Transfer struct {
	Partition int
	custody.Header
	Records []byte
}

// Block is one transfer at rest: on a disk, or in a backup file.
type Block struct {
	// Written is the wall time at which it was encoded.
	Written     int64
	Definitions []string
	Transfer
}

// Append appends the block's encoding.
func (b *Block) Append(buf []byte) []byte {
	m := &pb.Block{Written: b.Written, Frame: new(pb.Frame)}
	(&Frame{b.Definitions, []Transfer{b.Transfer}}).encode(m.Frame)
	size := m.SizeVT()
	buf = append(buf, make([]byte, size)...)
	_, _ = m.MarshalToSizedBufferVT(buf[len(buf)-size:]) // fails only in a buffer that is too small
	return buf
}

// DecodeBlock is the inverse of Append.
func DecodeBlock(data []byte, partitions int) (*Block, error) {
	var (
		m pb.Block
		f Frame
	)
	if m.UnmarshalVT(data) != nil || m.Frame == nil || f.decode(m.Frame, partitions) != nil || len(f.Transfers) != 1 {
		return nil, errMalformed
	}
	return &Block{m.Written, f.Definitions, f.Transfers[0]}, nil
}

// encode writes the frame into an empty message, which then shares its records.
func (f *Frame) encode(m *pb.Frame) {
	for _, d := range f.Definitions {
		m.Definitions = append(m.Definitions, []byte(d))
	}
	for i := range f.Transfers {
		t, tm := &f.Transfers[i], grow(&m.Transfers)
		tm.Partition, tm.Kind, tm.Slot, tm.Records = uint32(t.Partition), uint32(t.Kind), uint32(t.Slot), t.Records
		tm.Count, tm.Holder, tm.Head, tm.Follows = t.Epoch.Count, uint64(t.Epoch.Holder), word(t.Version.Head), word(t.Follows)
		tm.Give, tm.Line, tm.Resign, tm.Sync = t.Give, t.Line, t.Resign, word(t.Sync)
		tm.Incomplete, tm.Recovery, tm.LostAtCount = t.Loss.Incomplete, t.Loss.Recovery, t.Loss.Epoch
		for _, s := range t.Version.Past {
			tm.Past = append(tm.Past, word(s))
		}
	}
}

// decode overwrites the frame with a message, whose records it then shares.
func (f *Frame) decode(m *pb.Frame, partitions int) error {
	f.Definitions, f.Transfers = texts(f.Definitions[:0], m.Definitions), f.Transfers[:0]
	for _, tm := range m.Transfers {
		if tm.Partition >= uint32(partitions) || tm.Kind > uint32(custody.Merge) || tm.Slot >= uint32(custody.Slots) ||
			tm.Count > maxCount || len(tm.Past) >= version.MaxLines || tm.Give && tm.Line == 0 {
			return errMalformed
		}
		h := custody.Header{
			Kind: custody.Kind(tm.Kind), Slot: custody.Slot(tm.Slot), Epoch: epoch(tm.Count, tm.Holder),
			Version: version.Vector{Head: stamp(tm.Head)}, Follows: stamp(tm.Follows),
			Loss: custody.Loss{Incomplete: tm.Incomplete, Recovery: tm.Recovery, Epoch: tm.LostAtCount},
			Give: tm.Give, Line: tm.Line, Resign: tm.Resign, Sync: stamp(tm.Sync),
		}
		for _, w := range tm.Past {
			h.Version.Past = append(h.Version.Past, stamp(w))
		}
		f.Transfers = append(f.Transfers, Transfer{int(tm.Partition), h, tm.Records})
	}
	return nil
}

func texts(to []string, from [][]byte) []string {
	for _, b := range from {
		to = append(to, string(b))
	}
	return to
}

// maxCount is the highest epoch accepted, far below where a claim could wrap.
const maxCount = 1 << 62

func word(s version.Stamp) uint64 { return uint64(s.Line)<<32 | uint64(s.Seq) }

func stamp(word uint64) version.Stamp {
	return version.Stamp{Line: uint32(word >> 32), Seq: uint32(word)}
}

func epoch(count, holder uint64) custody.Epoch {
	return custody.Epoch{Count: count, Holder: custody.ID(holder)}
}

func encodeReceipts(receipts []custody.Receipt) *pb.Receipts {
	m := new(pb.Receipts)
	for i, r := range receipts {
		if r.Verdict != custody.Accepted || r.Synced {
			m.Receipts = append(m.Receipts, &pb.Receipt{Transfer: uint32(i), Verdict: uint32(r.Verdict), Count: r.Seen.Count, Holder: uint64(r.Seen.Holder), Synced: r.Synced})
		}
	}
	return m
}

// decodeReceipts reads a verdict that it does not know as Later.
func decodeReceipts(m *pb.Receipts, receipts []custody.Receipt) error {
	clear(receipts)
	for _, r := range m.Receipts {
		if uint64(r.Transfer) >= uint64(len(receipts)) || r.Count > maxCount {
			return errMalformed
		}
		receipts[r.Transfer] = custody.Receipt{Verdict: custody.Verdict(min(r.Verdict, uint32(custody.Later))), Seen: epoch(r.Count, r.Holder), Synced: r.Synced}
	}
	return nil
}
