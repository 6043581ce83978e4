package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"unicode/utf8"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/codec"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

var someLimits = []algo.Limit{
	{Name: "rate", Limit: 5, Burst: 50, Per: 1500 * time.Millisecond},
	{Name: "plan", Algorithm: algo.FixedWindow, Limit: 0, Calendar: algo.Month, Timezone: "Europe/Paris", StartsOn: 31},
}

func TestRequestsSurviveTheStream(t *testing.T) {
	at := time.Unix(1_800_000_000, 123)
	for _, c := range []struct {
		op         algo.Op
		sent, want api.Request
	}{
		{algo.Check, api.Request{Policy: "p", Key: "\xff\x00", Tier: "pro", Cost: 2, StartsOn: 9, Detail: true, Peek: true, Limits: someLimits},
			api.Request{Policy: "p", Key: "\xff\x00", Tier: "pro", Cost: 2, StartsOn: 9, Detail: true, Peek: true, Limits: someLimits}},
		{algo.Check, api.Request{}, api.Request{}}, // cost 0 is not a peek in Go
		{algo.Check, api.Request{Cost: -1, StartsOn: math.MaxInt}, api.Request{Cost: -1, StartsOn: math.MaxInt32}},
		{algo.Charge, api.Request{Cost: 0}, api.Request{}},
		{algo.Refund, api.Request{Cost: 1, At: at}, api.Request{Cost: 1, At: at}},
		{algo.Reset, api.Request{Name: "rate"}, api.Request{Name: "rate"}},
	} {
		var m weirv1.StreamRequest
		PutStreamRequest(&m, c.op, &c.sent)
		op, err := Op(Operation(c.op))
		if err != nil || op != c.op {
			t.Fatalf("operation %d came back as %d, %v", c.op, op, err)
		}
		got, err := StreamRequest(op, &m, new(Text))
		clear(m.Key)
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("sent %+v\n got %+v, %v", c.sent, got, err)
		}
	}
}

func TestResultsSurviveTheStream(t *testing.T) {
	want := api.Result{
		Allowed: true, Degraded: true, WouldDeny: true, Reason: api.Blocked, Name: "rate", Limit: algo.MaxAmount, Remaining: 2,
		ResetAfter: 3, RetryAfter: 4, At: time.Unix(1_800_000_000, 5),
		Limits: []api.LimitResult{{Definition: someLimits[0], Allowed: true, Limit: 6, Remaining: 7, ResetAfter: 8, RetryAfter: 9, MoreAfter: 10}, {Definition: someLimits[1]}},
	}
	for _, results := range [][]api.Result{{}, {want}, {want, {}}} {
		var m weirv1.StreamReply
		sent := NewReply(results, nil)
		sent.Put(&m)
		if got := ReadReply(&m, new(Text)); !reflect.DeepEqual(got, sent) {
			t.Errorf("sent %+v\n got %+v", sent, got)
		}
	}
}

func TestEveryOperationHasANumberOnTheStream(t *testing.T) {
	for op := range algo.Ops {
		if Operation(op) == weirv1.Operation_OPERATION_UNSPECIFIED {
			t.Errorf("limiter.proto has no operation %q", op.Traits().Name)
		}
	}
}

func TestUnaryMessagesHaveTheEncodingOfTheirTwins(t *testing.T) {
	describe := func(m proto.Message) (fields []string) {
		for all, i := m.ProtoReflect().Descriptor().Fields(), 0; i < all.Len(); i++ {
			if f := all.Get(i); f.Name() != "message" {
				kind := strings.Replace(f.Kind().String(), "string", "bytes", 1)
				fields = append(fields, fmt.Sprintln(f.Name(), f.Number(), kind, f.Cardinality(), f.HasPresence()))
			}
		}
		return fields
	}
	for unary, twin := range map[proto.Message]proto.Message{
		&weirv1.Request{}: &weirv1.StreamRequest{}, &weirv1.Result{}: &weirv1.StreamResult{},
	} {
		if a, b := describe(unary), describe(twin); !slices.Equal(a, b) {
			t.Errorf("%T has %q,\n%T has %q", unary, a, twin, b)
		}
	}
}

func TestReasonsHaveTheSameNumbersOnTheWire(t *testing.T) {
	for reason := api.Reason(1); reason.String() != "" || weirv1.Reason_name[int32(reason)] != ""; reason++ {
		if got, want := weirv1.Reason(reason).String(), "REASON_"+strings.ToUpper(reason.String()); got != want {
			t.Errorf("%s travels as %s", want, got)
		}
	}
}

func TestFarTimesDoNotWrap(t *testing.T) {
	if got := Time(UnixNano(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))); got.Year() != 2262 {
		t.Errorf("the year 9999 became %v", got)
	}
	if got := Time(UnixNano(time.Unix(0, 0))); got.IsZero() {
		t.Error("the epoch became no time at all")
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	for sent, want := range map[error]error{
		api.ErrInvalid: api.ErrInvalid, api.ErrUnknownPolicy: api.ErrUnknownPolicy, api.ErrUnavailable: api.ErrUnavailable,
		api.ErrUnknownOutcome: api.ErrUnknownOutcome, access.ErrForbidden: access.ErrForbidden, access.ErrUnauthenticated: access.ErrUnauthenticated,
		// The node's own end, or the end of its context, is not the client's.
		api.ErrClosed: api.ErrUnavailable, context.Canceled: api.ErrUnknownOutcome, errors.New("other"): api.ErrUnknownOutcome,
	} {
		got := Error(Status(fmt.Errorf("%w: \xff%s", sent, strings.Repeat("é", 5000))))
		if text := got.Error(); !errors.Is(got, want) || !strings.HasPrefix(text, sent.Error()) || !utf8.ValidString(text) || len(text) > 2*maxErrorBytes {
			t.Errorf("%v came back as %.80q, want a short, valid %v", sent, text, want)
		}
	}
}

// pipe is a stream that holds what is sent until it is received.
type pipe struct{ frames []mem.BufferSlice }

func (p *pipe) SendMsg(m any) error {
	data, err := codec.Proto.Marshal(m)
	p.frames = append(p.frames, data)
	return err
}

func (p *pipe) RecvMsg(m any) error {
	defer func() { p.frames = p.frames[1:] }()
	return codec.Proto.Unmarshal(p.frames[0], m)
}

func TestFramesAreSmallAndInOrder(t *testing.T) {
	var stream pipe
	ends := OverGRPC(&stream)
	sizes := []int{1, frameBytes / 2, frameBytes / 2, 2 * frameBytes, 1, 1}
	err := new(Outbox).Send(ends, len(sizes), func(buf []byte, i int) []byte {
		return Append(buf, &weirv1.StreamReplies{Replies: []*weirv1.StreamReply{{Id: uint64(i), Error: strings.Repeat("x", sizes[i])}}})
	})
	var (
		inbox  Inbox[weirv1.StreamReplies, *weirv1.StreamReplies]
		frames []string
	)
	for len(stream.frames) > 0 {
		ids := ""
		frame, recvErr := ends.Recv()
		err = errors.Join(err, recvErr, inbox.Each(frame, func(part *weirv1.StreamReplies) {
			if r := part.Replies[0]; len(r.Error) == sizes[r.Id] {
				ids += fmt.Sprint(r.Id)
			}
		}))
		frames = append(frames, ids)
	}
	if want := []string{"01", "2", "3", "45"}; err != nil || !slices.Equal(frames, want) {
		t.Errorf("frames %v and error %v, want %v", frames, err, want)
	}
}

// Reading a frame a part at a time must come to the same as reading it whole.
func FuzzFrame(f *testing.F) {
	check := &weirv1.StreamCall{Operation: 1, Requests: []*weirv1.StreamRequest{{Key: []byte("k"), Cost: new(int64(2))}}}
	whole := Append(nil, &weirv1.StreamCalls{Calls: []*weirv1.StreamCall{check, {Atomic: true}, check}})
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(append([]byte{9 << 3, 1}, whole...))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want weirv1.StreamCalls
		var inbox Inbox[weirv1.StreamCalls, *weirv1.StreamCalls]
		err := inbox.Each(data, func(part *weirv1.StreamCalls) { proto.Merge(&got, part) })
		wantErr := want.UnmarshalVT(data)
		if err == nil && (wantErr != nil || !proto.Equal(&got, &want)) {
			t.Fatalf("got %v; want %v, %v", &got, &want, wantErr)
		}
	})
}

// The two forms of a request have the same field numbers, so any bytes must
// read alike as either.
func FuzzRequest(f *testing.F) {
	for op := range algo.Op(len(operations)) {
		var m weirv1.StreamRequest
		PutStreamRequest(&m, op, &api.Request{Policy: "p", Key: "k", Cost: 3, Name: "n", At: time.Unix(1, 0), Limits: someLimits})
		data, _ := m.MarshalVT()
		f.Add(uint8(op), data)
	}
	f.Add(uint8(algo.Check), []byte{3 << 3, 0})
	f.Add(uint8(algo.Charge), []byte{5<<3 | 2, 0})
	f.Fuzz(func(t *testing.T, n uint8, data []byte) {
		op := algo.Op(int(n) % len(operations))
		var unary weirv1.Request
		var streamed weirv1.StreamRequest
		if unary.UnmarshalVT(data) != nil || streamed.UnmarshalVT(data) != nil {
			return
		}
		a, errA := Request(op, &unary)
		b, errB := StreamRequest(op, &streamed, new(Text))
		if fmt.Sprint(errA) != fmt.Sprint(errB) || !reflect.DeepEqual(a, b) {
			t.Fatalf("unary: %+v, %v\nstream: %+v, %v", a, errA, b, errB)
		}
		if errA != nil {
			if !errors.Is(errA, api.ErrInvalid) {
				t.Fatalf("%v is not ErrInvalid", errA)
			}
			return
		}
		if zero := unary.Cost != nil && *unary.Cost == 0; a.Peek != (unary.Peek || zero && op.Traits().Decides) || a.Cost != unary.GetCost() {
			t.Fatalf("%v was read as %+v", &unary, a)
		}
	})
}
