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
	"github.com/weir/weir/internal/core/export"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/rpc/codec"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

var someLimits = []algo.Limit{
	{Name: "rate", Limit: 5, Burst: 50, Per: 1500 * time.Millisecond},
	{Name: "plan", Algorithm: algo.FixedWindow, Limit: 0, Calendar: algo.Month, Timezone: "Europe/Paris", StartsOn: 31},
	{Name: "streams", Algorithm: algo.Concurrency, Limit: 5, Unit: "gpus", Lease: time.Minute},
}

// readCalls returns copies of the calls in a frame.
func readCalls(frame []byte) (calls []Call, _ error) {
	err := new(CallReader).Read(frame, func(c *Call) {
		calls = append(calls, *c)
		calls[len(calls)-1].Requests = slices.Clone(c.Requests)
	})
	return calls, err
}

// reread passes a frame through protobuf's own code, into m, and returns what that writes.
func reread(t *testing.T, frame []byte, m proto.Message) []byte {
	t.Helper()
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(frame, m); err != nil {
		t.Fatal(err)
	}
	frame, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// requireFull fails unless m sets every field. So a field that is added to
// limiter.proto must be added to these tests, and so to the code. Those that
// are named have a test of their own.
func requireFull(t *testing.T, m proto.Message, elsewhere ...string) {
	t.Helper()
	for all, i := m.ProtoReflect().Descriptor().Fields(), 0; i < all.Len(); i++ {
		if !m.ProtoReflect().Has(all.Get(i)) && !slices.Contains(elsewhere, string(all.Get(i).Name())) {
			t.Errorf("%s is not tested", all.Get(i).FullName())
		}
	}
}

func TestACallMeansWhatTheProtoFileSays(t *testing.T) {
	call := Call{Operation: Batch, Cancels: 8, Atomic: true, Allow: true, Until: time.Unix(7, 0), Requests: []api.Request{{
		Policy: "p", Key: strings.Repeat("k", 200), Cost: 2, Tier: "pro", Limits: someLimits[:1], StartsOn: 3,
		At: time.Unix(4, 5), Name: "rate", Detail: true, Peek: true, ID: "id", Amount: 6,
		Costs: map[string]int64{"tokens": 9, "cents": 0}, Reserve: true, Ticket: "t", Wait: 10,
	}}}
	want := &weirv1.StreamCall{Operation: Batch, Cancels: 8, Atomic: true, Allow: true, UntilUnixNs: 7e9, Requests: []*weirv1.StreamRequest{{
		Policy: []byte("p"), Key: []byte(call.Requests[0].Key), Cost: new(int64(2)), Tier: []byte("pro"),
		Limits: []*weirv1.Limit{limitMessage(someLimits[0])}, StartsOn: 3, AtUnixNs: 4e9 + 5, Name: []byte("rate"), Detail: true, Peek: true,
		Id: []byte("id"), Amount: 6, Costs: call.Requests[0].Costs, Reserve: true, Ticket: []byte("t"), WaitNs: 10,
	}}}
	requireFull(t, want, "export", "assign")
	requireFull(t, want.Requests[0])
	var m weirv1.StreamCalls
	got, err := readCalls(reread(t, call.Append(nil), &m))
	if !proto.Equal(m.Calls[0], want) || err != nil || !reflect.DeepEqual(got, []Call{call}) {
		t.Errorf("it was written as %v,\nand read as %+v, %v", &m, got, err)
	}
}

func TestAssignmentsSurviveTheStream(t *testing.T) {
	call := Call{Operation: Operation(algo.Assign), Op: algo.Assign, DryRun: true, Assignments: []api.Assignment{
		{Policy: "p", Key: "k", Tier: "pro", Limits: map[string]api.Numbers{"rate": {Limit: new(int64(0)), Burst: new(int64(2))}}}, {Key: "removed"},
	}}
	var m weirv1.StreamCalls
	got, err := readCalls(reread(t, call.Append(nil), &m))
	requireFull(t, m.Calls[0].Assign)
	requireFull(t, m.Calls[0].Assign.Assignments[0])
	if err != nil || !reflect.DeepEqual(got, []Call{call}) {
		t.Errorf("it was read as %+v, %v", got, err)
	}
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
		frame := (&Call{Operation: Operation(c.op), Op: c.op, Requests: []api.Request{c.sent}}).Append(nil)
		got, err := readCalls(frame)
		clear(frame)
		if err != nil || got[0].Err != nil || got[0].Op != c.op || !reflect.DeepEqual(got[0].Requests[0], c.want) {
			t.Errorf("sent %+v\n got %+v, %v", c.sent, got, err)
		}
	}
}

var fullResult = api.Result{
	Allowed: true, Degraded: true, WouldDeny: true, Reason: api.Blocked, Name: "rate", Limit: algo.MaxAmount, Remaining: 2,
	Used: 11, Repeated: true, Ticket: "t", ResetAfter: 3, RetryAfter: 4, At: time.Unix(1_800_000_000, 5),
	Limits: []api.LimitResult{{Definition: someLimits[0], Allowed: true, Limit: 6, Remaining: 7, Used: 12, ResetAfter: 8, RetryAfter: 9, MoreAfter: 10}, {Definition: someLimits[1]}},
}

func TestAResultMeansWhatTheProtoFileSays(t *testing.T) {
	got := Result(fullResult, true)
	requireFull(t, got)
	requireFull(t, got.Limits[0])
	want := &weirv1.Result{
		Allowed: true, Degraded: true, WouldDeny: true, Reason: weirv1.Reason_REASON_BLOCKED, Name: "rate", Limit: algo.MaxAmount, Remaining: 2,
		Used: 11, Repeated: true, Ticket: "t", ResetAfterNs: 3, RetryAfterNs: 4, AtUnixNs: 1_800_000_000e9 + 5, Message: got.Message, Limits: []*weirv1.LimitResult{
			{Definition: limitMessage(someLimits[0]), Allowed: true, Limit: 6, Remaining: 7, Used: 12, ResetAfterNs: 8, RetryAfterNs: 9, MoreAfterNs: 10},
			{Definition: limitMessage(someLimits[1])},
		},
	}
	if !proto.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func decoded(encoded EncodedReply) (r Reply) {
	_ = r.Read(encoded) // which is r.Err
	return r
}

func TestRepliesSurviveTheStream(t *testing.T) {
	sent := []Reply{
		{}, NewReply([]api.Result{fullResult}, nil), NewReply([]api.Result{fullResult, {}}, nil),
		{Routing: &weirv1.RoutingResponse{Name: "n0"}}, {Err: Error(Status(api.ErrUnknownPolicy))},
	}
	frame := Draining()
	for id := range sent {
		frame = sent[id].Append(frame, uint64(id))
	}
	var got []Reply
	draining, err := new(ReplyReader).Read(reread(t, frame, new(weirv1.StreamReplies)), func(id uint64, encoded EncodedReply) {
		r := decoded(encoded)
		if r.Count > 1 {
			results := make([]api.Result, r.Count)
			r = NewReply(results, r.ReadBatch(&Call{}, results))
		}
		if id == uint64(len(got)) {
			got = append(got, r)
		}
	})
	if !draining || err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("sent %+v\n got %+v, draining %v, error %v", sent, got, draining, err)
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
	if got := Time(unixNano(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))); got.Year() != 2262 {
		t.Errorf("the year 9999 became %v", got)
	}
	if got := Time(unixNano(time.Unix(0, 0))); got.IsZero() {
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
		return (&Reply{Count: 1, Result: api.Result{Name: strings.Repeat("x", sizes[i])}}).Append(buf, uint64(i))
	})
	var frames []string
	for len(stream.frames) > 0 {
		ids := ""
		frame, recvErr := ends.Recv()
		_, readErr := new(ReplyReader).Read(frame, func(id uint64, encoded EncodedReply) {
			r := decoded(encoded)
			if len(r.Result.Name) == sizes[id] {
				ids += fmt.Sprint(id)
			}
		})
		err = errors.Join(err, recvErr, readErr)
		frames = append(frames, ids)
	}
	if want := []string{"01", "2", "3", "45"}; err != nil || !slices.Equal(frames, want) {
		t.Errorf("frames %v and error %v, want %v", frames, err, want)
	}
}

// Any frame that protobuf's own code can read must mean the same here, however it
// is spelled: fields may be repeated, unknown, padded or in any order.
func FuzzCalls(f *testing.F) {
	var all []byte
	for op := range algo.Ops {
		reqs := []api.Request{{Policy: "p", Key: "k", Cost: 3, Name: "n", At: time.Unix(1, 0), Limits: someLimits}}
		all = (&Call{Operation: Operation(op), Op: op, Requests: reqs}).Append(all)
		f.Add((&Call{Operation: Batch, Requests: slices.Repeat(reqs, int(op))}).Append(nil))
	}
	f.Add(all)
	f.Add((&Call{Requests: []api.Request{{Policy: "p", Key: "k", ID: "id", Costs: map[string]int64{"tokens": 9}, Reserve: true, Wait: time.Second}}, Operation: Operation(algo.Check)}).Append(nil))
	f.Add((&Call{Operation: Operation(algo.Assign), Op: algo.Assign, Assignments: []api.Assignment{{Policy: "p", Key: "k", Limits: map[string]api.Numbers{"n": {Limit: new(int64(5))}}}}}).Append(nil))
	f.Add((&Call{Operation: Export, Export: &export.Request{Policy: "p", Subject: export.Assignments, Page: "\x00\x01k"}}).Append(nil))
	f.Add(all[:len(all)-1])
	f.Add(append([]byte{9 << 3, 1}, all...))
	f.Add([]byte{1<<3 | 2, 6, 2<<3 | 2, 2, 3 << 3, 0, 1 << 3, 1}) // a cost of 0, and then the operation
	f.Fuzz(func(t *testing.T, frame []byte) {
		got, err := readCalls(frame)
		var m weirv1.StreamCalls
		if proto.Unmarshal(frame, &m) != nil {
			return
		}
		want, wantErr := readCalls(reread(t, frame, &m))
		if err != nil || wantErr != nil || len(got) != len(m.Calls) {
			t.Fatalf("%v was read as %+v, with errors %v and %v", &m, got, err, wantErr)
		}
		for i, c := range got {
			if c.Err != nil && !errors.Is(c.Err, api.ErrInvalid) {
				t.Fatalf("%v is not ErrInvalid", c.Err)
			}
			// A limit is read by vtprotobuf, which refuses a known field of the wrong type.
			if errors.Is(c.Err, errMalformed) {
				continue
			}
			if (c.Err == nil) != (want[i].Err == nil) || c.Err == nil && !reflect.DeepEqual(c, want[i]) {
				t.Fatalf(" got %+v\nwant %+v", c, want[i])
			}
			for j, req := range c.Requests {
				sent := m.Calls[i].Requests[j]
				if zero := sent.Cost != nil && *sent.Cost == 0; c.Err == nil && req.Peek != (sent.Peek || zero && c.Op.Traits().Decides) {
					t.Fatalf("%v was read as %+v", sent, req)
				}
			}
		}
	})
}

func FuzzReplies(f *testing.F) {
	f.Add((&Reply{Count: 1, Result: fullResult}).Append(Draining(), 300))
	f.Add((&Reply{results: []api.Result{{}, fullResult}}).Append(nil, 0))
	f.Add((&Reply{Err: api.ErrInvalid}).Append(nil, 1))
	f.Add((&Reply{Page: PageMessage(&export.Page{Usage: []api.Usage{{Key: "k", Used: 1}}, Next: "\x00\x01"})}).Append(nil, 2))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var ids, want []uint64
		draining, err := new(ReplyReader).Read(frame, func(id uint64, encoded EncodedReply) {
			r := decoded(encoded)
			ids = append(ids, id)
			// It may refuse a result, but must not write past those that it counted.
			_ = r.ReadBatch(&Call{}, make([]api.Result, r.Count))
		})
		var m weirv1.StreamReplies
		if err != nil || proto.Unmarshal(frame, &m) != nil {
			return
		}
		for _, r := range m.Replies {
			want = append(want, r.Id)
		}
		if draining != m.Draining || !slices.Equal(ids, want) {
			t.Errorf("%v was read as %v, draining %v", &m, ids, draining)
		}
	})
}
