package peer

import (
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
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
	}, func(t testing.TB, ops []Op) []byte {
		return marshal(t, encoder.encode(ops))
	}, func(data []byte) (ops []Op, err error) {
		var usage algo.Usage
		message.data = data
		err = wire.Recv(func(op *Op) {
			if ops = append(ops, *op); op.Override == nil {
				usage.Apply(&op.Call, algo.Time{Wall: 1e18}, make([]algo.Standing, op.Call.Limits.Len()))
			}
		})
		return ops, err
	})
}

var (
	someEpoch = custody.Epoch{Count: 3, Holder: 4}
	someStamp = custody.Stamp{Line: custody.Epoch{Count: 1, Holder: 2}, Epoch: someEpoch, Seq: 5}
)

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

func FuzzFrame(f *testing.F) {
	header := custody.Header{Kind: custody.Merge, Stamp: someStamp, Prev: 6, Sources: custody.Sources{{}, someStamp}, Stored: true, Delivered: true, Lost: true, Give: true}
	survives(f, Frame{
		Definitions: []string{"limits"},
		Transfers:   []Transfer{{Partition: 7, Header: header, LostFor: time.Second, Records: []byte("records")}, {}},
	}, func(t testing.TB, frame Frame) []byte {
		var m pb.Frame
		frame.Encode(&m)
		return marshal(t, &m)
	}, func(data []byte) (frame Frame, err error) {
		var (
			m          pb.Frame
			partitions [8]custody.Partition
		)
		if err = m.UnmarshalVT(data); err == nil {
			err = frame.Decode(&m, len(partitions))
		}
		for i, t := range frame.Transfers {
			partitions[t.Partition].Admit(t.Header)
			frame.Transfers[i].Records = append([]byte(nil), t.Records...) // empty is nil
		}
		return frame, err
	})
}

func FuzzReceipts(f *testing.F) {
	type three = [3]Receipt
	survives(f, three{{}, {Verdict: custody.Stale, Seen: someEpoch}, {Missing: [][]byte{[]byte("k")}}},
		func(t testing.TB, receipts three) []byte {
			return marshal(t, encodeReceipts(receipts[:]))
		}, func(data []byte) (receipts three, err error) {
			var m pb.Receipts
			if err = m.UnmarshalVT(data); err == nil {
				err = decodeReceipts(&m, receipts[:])
			}
			for i, r := range receipts {
				if r.Verdict == custody.Accepted && len(r.Missing) == 0 {
					receipts[i] = Receipt{} // its epoch is not sent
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

func (onePong) Send(*pb.Ping) error { return nil }

func (s onePong) Recv() (*pb.Pong, error) {
	m := new(pb.Pong)
	return m, m.UnmarshalVT(s.data)
}

func FuzzReport(f *testing.F) {
	survives(f, &custody.Report{
		Version: 1, Phase: custody.Leaving, Ring: 2, Hears: []custody.ID{3, 4},
		Parts: []custody.Part{{Index: 1, Role: custody.Stored, Epoch: someEpoch, Seq: 5}, {Index: 99}},
	}, func(t testing.TB, r *custody.Report) []byte {
		return marshal(t, &pb.Pong{Report: encodeReport(r)})
	}, func(data []byte) (*custody.Report, error) {
		r, err := beat(onePong{data: data}, new(pb.Ping), nil)
		if err == nil {
			view := custody.View{Self: 1, Phase: custody.Serving, Owners: []custody.ID{1, 2}, Heirs: []custody.ID{2, 0}, Reports: map[custody.ID]*custody.Report{2: r}}
			view.Index()
			new(custody.Partition).Plan(1, &view)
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
