package peer

import (
	"time"

	"github.com/weir/weir/internal/core/custody"
	pb "github.com/weir/weir/proto/weir/peer/v1"
)

// Frame is the state of some partitions, on its way to a node or a snapshot.
type Frame struct {
	// Definitions are the encoded limits that the records refer to.
	Definitions []string
	Transfers   []Transfer
}

// Transfer is one partition's part of a frame.
type Transfer struct {
	Partition int
	custody.Header
	// LostFor is how much longer a lost partition stays degraded.
	LostFor time.Duration
	Records []byte
}

// Receipt answers a transfer. The zero value accepts it.
type Receipt struct {
	Verdict custody.Verdict
	Seen    custody.Epoch
	// Missing lists the keys that must be sent again whole.
	Missing [][]byte
}

// Encode writes the frame into an empty message, which then shares its records.
func (f *Frame) Encode(m *pb.Frame) {
	for _, d := range f.Definitions {
		m.Definitions = append(m.Definitions, []byte(d))
	}
	for i := range f.Transfers {
		t, tm := &f.Transfers[i], grow(&m.Transfers)
		tm.Partition, tm.Kind, tm.Prev, tm.Give = uint32(t.Partition), uint32(t.Kind), t.Prev, t.Give
		tm.LostFor, tm.Records, tm.Stored, tm.Delivered = int64(t.LostFor), t.Records, t.Stored, t.Delivered
		tm.Stamp = appendStamp(tm.Stamp, t.Stamp)
		for _, s := range t.Sources {
			tm.Sources = appendStamp(tm.Sources, s)
		}
	}
}

// Decode overwrites the frame with a message, whose records it then shares.
func (f *Frame) Decode(m *pb.Frame, partitions int) error {
	f.Definitions, f.Transfers = texts(f.Definitions[:0], m.Definitions), f.Transfers[:0]
	for _, tm := range m.Transfers {
		if tm.Partition >= uint32(partitions) || tm.Kind > uint32(custody.Merge) ||
			len(tm.Stamp) != stampWords || len(tm.Sources)%stampWords != 0 || stamp(tm.Stamp).Epoch.Count > maxCount {
			return errMalformed
		}
		h := custody.Header{
			Kind: custody.Kind(tm.Kind), Stamp: stamp(tm.Stamp), Prev: tm.Prev,
			Stored: tm.Stored, Delivered: tm.Delivered, Lost: tm.LostFor > 0, Give: tm.Give,
		}
		for words := tm.Sources; len(words) > 0; words = words[stampWords:] {
			h.Sources = append(h.Sources, stamp(words))
		}
		f.Transfers = append(f.Transfers, Transfer{int(tm.Partition), h, time.Duration(tm.LostFor), tm.Records})
	}
	return nil
}

func texts(to []string, from [][]byte) []string {
	for _, b := range from {
		to = append(to, string(b))
	}
	return to
}

const (
	stampWords = 5
	// maxCount is the highest epoch accepted, far below where a claim could wrap.
	maxCount = 1 << 62
)

func appendStamp(words []uint64, s custody.Stamp) []uint64 {
	return append(words, s.Line.Count, uint64(s.Line.Holder), s.Epoch.Count, uint64(s.Epoch.Holder), s.Seq)
}

func stamp(words []uint64) custody.Stamp {
	return custody.Stamp{Line: epoch(words[0], words[1]), Epoch: epoch(words[2], words[3]), Seq: words[4]}
}

func epoch(count, holder uint64) custody.Epoch {
	return custody.Epoch{Count: count, Holder: custody.ID(holder)}
}

func encodeReceipts(receipts []Receipt) *pb.Receipts {
	m := new(pb.Receipts)
	for i, r := range receipts {
		if r.Verdict != custody.Accepted || len(r.Missing) > 0 {
			m.Receipts = append(m.Receipts, &pb.Receipt{
				Transfer: uint32(i), Verdict: uint32(r.Verdict), Missing: r.Missing,
				Count: r.Seen.Count, Holder: uint64(r.Seen.Holder),
			})
		}
	}
	return m
}

func decodeReceipts(m *pb.Receipts, receipts []Receipt) error {
	clear(receipts)
	for _, r := range m.Receipts {
		if uint64(r.Transfer) >= uint64(len(receipts)) || r.Verdict > uint32(custody.Later) || r.Count > maxCount {
			return errMalformed
		}
		receipts[r.Transfer] = Receipt{custody.Verdict(r.Verdict), epoch(r.Count, r.Holder), r.Missing}
	}
	return nil
}
