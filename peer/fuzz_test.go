package peer

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/account"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/core/version"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

func marshal(t testing.TB, m interface{ MarshalVT() ([]byte, error) }) []byte {
	t.Helper()
	data, err := m.MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// survives checks that a value comes through the wire as it was, and seeds the
// fuzzer with it. It then checks the same of all that decode accepts.
func survives[T any](f *testing.F, seed T, encode func(testing.TB, T) []byte, decode func([]byte) (T, error)) {
	again := func(t testing.TB, v T) {
		if got, err := decode(encode(t, v)); err != nil || !reflect.DeepEqual(got, v) {
			t.Fatalf("sent %+v\ngot  %+v, %v", v, got, err)
		}
	}
	again(f, seed)
	f.Add(encode(f, seed))
	f.Add([]byte("\x12\x00\x2a\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := decode(data); err == nil {
			again(t, v)
		}
	})
}

// oneMessage is a stream that delivers the same bytes each time.
type oneMessage struct {
	pb.Peer_ForwardServer
	data []byte
}

func (s *oneMessage) RecvMsg(m any) error { return m.(*pb.Ops).UnmarshalVT(s.data) }

func FuzzOps(f *testing.F) {
	limits, err := algo.NewLimits([]algo.Limit{
		{Name: "a", Limit: 5, Per: time.Second},
		{Name: "b", Limit: 5, Per: time.Minute, Algorithm: algo.SlidingLog},
		{Name: "c", Limit: 5, Per: time.Hour, Algorithm: algo.SlidingWindow},
		{Name: "d", Limit: 5, Calendar: algo.Month},
	}, true)
	definitions := store.New(1 << 20).Definitions()
	if err == nil {
		limits, err = definitions.Get(limits.Encoded())
	}
	if err != nil {
		f.Fatal(err)
	}
	// Both ends are reused, as on a stream, so that leftovers would show.
	var (
		encoder opsEncoder
		message oneMessage
		wire    = serverWire{stream: &message, definitions: definitions}
	)
	survives(f, []Op{
		{Policy: "p", Key: "\xff", Call: algo.Call{Limits: limits, Cost: 2, StartsOn: 31}, Detail: true, FailClosed: true, Relay: true},
		{Policy: "p", Key: "\xff", Call: algo.Call{Op: algo.Charge, Limits: limits, Cost: algo.MaxAmount}},
		{Policy: "p", Key: "\xff", Call: algo.Call{Op: algo.Refund, Limits: limits, Cost: 1, At: 1e18}},
		{Policy: "q", Key: "k", Call: algo.Call{Op: algo.Reset, Limits: limits, Name: "b"}},
		{Policy: "p", Key: "k", Override: &store.Override{Allow: true, Until: 2e18}},
		{Policy: "p", Key: "k", Call: algo.Call{Op: algo.Assign}, Assignment: "\x03pro"},
		{Policy: "p", Key: "k", Call: algo.Call{Op: algo.Refund, Limits: limits, Cost: 1}, ID: "id", Digest: 7, Undo: true, TierGiven: true},
		{Policy: "p", Key: "k", Call: algo.Call{Limits: limits, Cost: 1, Costs: map[string]int64{"tokens": 9}}, Ticket: "t", Wait: time.Second, Place: 3, Strikes: true},
	}, func(t testing.TB, ops []Op) []byte {
		return marshal(t, encoder.encode(ops))
	}, func(data []byte) (ops []Op, err error) {
		var usage algo.Usage
		message.data = data
		err = wire.Recv(func(op *Op) {
			if op == nil || op.Terms != nil { // which outlast a frame: see FuzzTerms
				return
			}
			if ops = append(ops, *op); op.Call.Limits != nil {
				usage.Apply(&op.Call, algo.Time{Wall: 1e18}, make([]algo.Standing, op.Call.Limits.Len()))
			}
		})
		return ops, err
	})
}

var (
	someEpoch = custody.Epoch{Count: 3, Holder: 4}
	someStamp = version.Stamp{Line: 3, Seq: 4}
)

func FuzzTerms(f *testing.F) {
	tier := func(limit int64) *algo.Limits {
		limits, err := algo.NewLimits([]algo.Limit{{Limit: limit, Calendar: algo.Month}}, false)
		if err != nil {
			f.Fatal(err)
		}
		return limits
	}
	base := tier(5)
	terms := &account.Terms{Tiers: map[string]*algo.Limits{"": base, "pro": tier(50)}, Thresholds: []account.Threshold{{Percent: 80}}}
	f.Add(marshal(f, new(opsEncoder).encode([]Op{{Policy: "p", Key: "k", Call: algo.Call{Limits: base, Cost: 1}, Terms: terms}})))
	definitions := store.New(1 << 20).Definitions()
	f.Fuzz(func(t *testing.T, data []byte) {
		wire := serverWire{stream: &oneMessage{data: data}, definitions: definitions}
		_ = wire.Recv(func(op *Op) { // an error delivers nothing
			if op == nil || op.Terms == nil {
				return
			}
			// The holder indexes by these without looking.
			count := op.Call.Limits.Len()
			if op.Terms.Tier("pro").Len() != count || slices.ContainsFunc(op.Terms.Thresholds, func(th account.Threshold) bool { return th.Limit >= count }) {
				t.Errorf("%+v was accepted for %d limits", op.Terms, count)
			}
		})
	})
}

func FuzzAnswer(f *testing.F) {
	standing := algo.Standing{Allowed: true, Never: true, Remaining: 1, ResetAfter: 2, RetryAfter: 3}
	survives(f, Answer{
		Status: Moved, Charged: true, Degraded: true, Blocked: true, Decision: algo.Decision{Standing: standing, Binding: 1},
		At: 4, Each: []algo.Standing{{MoreAfter: 5}, standing}, Seen: someEpoch,
	}, func(t testing.TB, a Answer) []byte {
		var m pb.Answer
		encodeAnswer(&m, 0, &a)
		return marshal(t, &m)
	}, func(data []byte) (Answer, error) {
		var m pb.Answer
		if err := m.UnmarshalVT(data); err != nil {
			return Answer{}, err
		}
		return decodeAnswer(&m), nil
	})
}

func FuzzBlock(f *testing.F) {
	header := custody.Header{
		Kind: custody.Merge, Slot: custody.Fallback, Epoch: someEpoch, Version: version.Vector{Head: someStamp, Past: []version.Stamp{{}, someStamp}},
		Loss: custody.Loss{Incomplete: true, Recovery: 5, Epoch: 6}, Follows: someStamp, Give: true, Line: 7, Resign: true,
	}
	survives(f, &Block{1e18, []string{"limits"}, Transfer{7, header, []byte("records")}},
		func(_ testing.TB, b *Block) []byte { return b.Append(nil) },
		func(data []byte) (*Block, error) {
			b, err := DecodeBlock(data, 8)
			if err == nil {
				p := custody.NewPartition(1, b.Partition, false)
				p.Receive(2, b.Header, custody.RoomForBackups)
				p.Restore(b.Header, custody.SaveChanges)
				b.Records = append([]byte(nil), b.Records...) // empty is nil
			}
			return b, err
		})
}

func FuzzReceipts(f *testing.F) {
	type three = [3]custody.Receipt
	survives(f, three{{}, {Verdict: custody.Stale, Seen: someEpoch}, {Verdict: custody.Later}},
		func(t testing.TB, receipts three) []byte {
			return marshal(t, encodeReceipts(receipts[:]))
		}, func(data []byte) (receipts three, err error) {
			var m pb.Receipts
			if err = m.UnmarshalVT(data); err == nil {
				err = decodeReceipts(&m, receipts[:])
			}
			for i, r := range receipts {
				if r.Verdict == custody.Accepted {
					receipts[i] = custody.Receipt{} // its epoch is not sent
				}
			}
			return receipts, err
		})
}

// onePong is a stream that answers a heartbeat with the given bytes.
type onePong struct {
	pb.Peer_WatchClient
	data []byte
}

func (s onePong) Recv() (*pb.Pong, error) {
	m := new(pb.Pong)
	return m, m.UnmarshalVT(s.data)
}

func FuzzReport(f *testing.F) {
	survives(f, &Report{Version: 1, Departed: []Departure{{8, 9}}, Policies: "abc", Ranges: Ranges{3: {{"p", "10.0.0.0/8", store.Override{Until: 7}}}}, Custody: &custody.Report{
		Phase: custody.Leaving, Room: custody.RoomToHold, Restarted: true, Missing: true, Ring: 2, Hears: []custody.ID{3, 4},
		Parts: []custody.Part{{Index: 0, Role: custody.Stored, Epoch: someEpoch, Leftover: true, Recovering: true, Head: someStamp}, {Index: 99}},
	}}, func(t testing.TB, r *Report) []byte {
		return marshal(t, &pb.Pong{Report: encodeReport(r, nil)})
	}, func(data []byte) (*Report, error) {
		r, err := nextReport(onePong{data: data}, nil)
		if err == nil {
			place := func(ids []custody.ID) (owners, backups []custody.ID) { return ids[:1], []custody.ID{0} }
			n, p := custody.NewNode(custody.Config{Self: 1, Partitions: 1, Place: place}), custody.NewPartition(1, 0, false)
			round := n.Begin(100, custody.Members{List: []custody.Member{{ID: 2, Name: "other", Report: r.Custody}}}, custody.Memory{})
			p.Observe(round, 0)
			n.End(round)
		}
		return r, err
	})
}

func TestFits(t *testing.T) {
	limits, err := algo.NewLimits([]algo.Limit{{Limit: 1, Per: time.Second}}, false)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		answer       Answer
		detail, want bool
	}{
		"plain":                      {Answer{}, false, true},
		"detailed":                   {Answer{Each: make([]algo.Standing, 1)}, true, true},
		"moved, so with no figures":  {Answer{Status: Moved}, true, true},
		"no detail, though asked":    {Answer{}, true, false},
		"detail of too many limits":  {Answer{Each: make([]algo.Standing, 2)}, true, false},
		"bound by a limit not there": {Answer{Decision: algo.Decision{Binding: 1}}, false, false},
	} {
		if got := c.answer.Fits(&Op{Call: algo.Call{Limits: limits}, Detail: c.detail}); got != c.want {
			t.Errorf("%s: Fits is %v", name, got)
		}
	}
}
