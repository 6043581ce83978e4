package grpcapi

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/test/nodetest"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

const (
	opCheck    = weirv1.Operation_OPERATION_CHECK
	opCharge   = weirv1.Operation_OPERATION_CHARGE
	opReset    = weirv1.Operation_OPERATION_RESET
	opOverride = weirv1.Operation_OPERATION_OVERRIDE
	opBatch    = weirv1.Operation_OPERATION_BATCH
	opPing     = weirv1.Operation_OPERATION_PING
)

type call = *weirv1.StreamCall

func one(op weirv1.Operation, policy, key string) call {
	return &weirv1.StreamCall{Operation: op, Requests: []*weirv1.StreamRequest{{Policy: []byte(policy), Key: []byte(key)}}}
}

// exchange sends calls in one frame, and returns their replies in order.
func exchange(t *testing.T, stream clientStream, calls ...call) []*weirv1.StreamReply {
	t.Helper()
	if err := stream.Send(&weirv1.StreamCalls{Calls: calls}); err != nil {
		t.Fatal(err)
	}
	byID := map[uint64]*weirv1.StreamReply{}
	for len(byID) < len(calls) {
		for _, r := range must(stream.Recv()).Replies {
			byID[r.Id] = r
		}
	}
	var replies []*weirv1.StreamReply
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		replies = append(replies, byID[id])
	}
	return replies
}

func expectCodes(t *testing.T, replies []*weirv1.StreamReply, want ...codes.Code) {
	t.Helper()
	for i, r := range replies {
		if codes.Code(r.Code) != want[i] {
			t.Errorf("call %d: got %v, want %v", i, r, want[i])
		}
	}
}

func TestABadCallFailsOnlyItself(t *testing.T) {
	stream := must(start(t, open).Stream(t.Context()))
	replies := exchange(t, stream,
		one(opCheck, "five", "\xff\xfe"),
		one(opCheck, "\xff", "k"),
		one(opCheck, "five", ""),
		one(opCharge, "five", "k"),
		one(0, "five", "k"),
		one(99, "five", "k"),
		&weirv1.StreamCall{Operation: opCheck},
		&weirv1.StreamCall{Operation: opOverride},
		one(opBatch, "five", ""),
		one(opCheck, "five", "\xff\xfe"),
	)
	bad := codes.InvalidArgument
	expectCodes(t, replies, codes.OK, codes.NotFound, bad, bad, bad, bad, bad, bad, bad, codes.OK)
	if last := replies[9]; last.Id != 9 || last.Results[0].Remaining != 3 {
		t.Errorf("got %v", last)
	}
}

func TestAReusedFrameKeepsNothingOfTheLast(t *testing.T) {
	stream := must(start(t, open).Stream(t.Context()))
	first := one(opCheck, "five", "a long key")
	first.Requests[0].Cost, first.Requests[0].Detail = new(int64(0)), true
	exchange(t, stream, first)
	if res := exchange(t, stream, one(opCheck, "five", "k"))[0].Results[0]; res.Remaining != 4 || len(res.Limits) != 0 {
		t.Errorf("got %v", res)
	}
}

func TestLargeRepliesFitADefaultClient(t *testing.T) {
	stream := must(start(t, open).Stream(t.Context()))
	batch := one(opBatch, "wide", "k")
	batch.Requests[0].Detail = true
	batch.Requests = slices.Repeat(batch.Requests, api.MaxBatch)
	for _, r := range exchange(t, stream, slices.Repeat([]call{batch}, 50)...) { // some 5 MB of results
		if len(r.Results) != api.MaxBatch {
			t.Fatalf("%d results, error %q", len(r.Results), r.Error)
		}
	}
}

func TestAStreamWithoutTheTokenIsRefused(t *testing.T) {
	f := start(t, access.Config{APIToken: "api"})
	if _, err := must(f.Stream(t.Context())).Recv(); status.Code(err) != codes.Unauthenticated {
		t.Errorf("got %v", err)
	}
}

func TestTokensOnAStream(t *testing.T) { overBoth(t, testTokens) }

func testTokens(t *testing.T, openStream opener) {
	f := start(t, access.Config{APIToken: "old", AdminToken: "admin"})
	calls := []call{one(opCheck, "five", "k"), one(opReset, "five", "k"), one(opOverride, "five", "k")}
	user, admin := openStream(t, f, "old"), openStream(t, f, "admin")
	expectCodes(t, exchange(t, user, calls...), codes.OK, codes.PermissionDenied, codes.PermissionDenied)
	expectCodes(t, exchange(t, admin, calls...), codes.OK, codes.OK, codes.OK)

	if err := errors.Join(f.guard.SetAPIToken("new admin"), f.guard.SetAdminToken("root")); err != nil {
		t.Fatal(err)
	}
	expectCodes(t, exchange(t, user, calls...), codes.Unauthenticated, codes.Unauthenticated, codes.Unauthenticated)
	expectCodes(t, exchange(t, admin, calls...), codes.OK, codes.PermissionDenied, codes.PermissionDenied)
}

// flood sends checks until the stream ends, and counts them.
func flood(stream clientStream, calls []call, pause time.Duration) *atomic.Int64 {
	sent := new(atomic.Int64)
	go func() {
		for stream.Send(&weirv1.StreamCalls{Calls: calls}) == nil {
			sent.Add(int64(len(calls)))
			time.Sleep(pause)
		}
	}()
	return sent
}

func TestAClientThatNeverReadsStallsOnlyItself(t *testing.T) { overBoth(t, testNeverReading) }

func testNeverReading(t *testing.T, openStream opener) {
	t.Parallel()
	f := start(t, open)
	sent := flood(openStream(t, f, ""), slices.Repeat([]call{one(opCheck, "five", "deaf")}, 500), 0)
	for before := int64(0); before == 0 || sent.Load() != before; time.Sleep(100 * time.Millisecond) {
		if before = sent.Load(); before > 1e6 {
			t.Fatal("the server goes on reading from a client that takes no replies")
		}
	}
	expectCodes(t, exchange(t, must(f.Stream(t.Context())), one(opCheck, "five", "k")), codes.OK)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := f.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shutdown: %v", err)
	}
}

// The client here ignores the notice to drain, and sends to the very end.
func TestShutdownAnswersExactlyWhatItApplied(t *testing.T) { overBoth(t, testShutdown) }

func testShutdown(t *testing.T, openStream opener) {
	t.Parallel()
	nodes := nodetest.Cluster(t, 2, policies, nil)
	f := serve(t, nodes[0], open)
	keys := []string{"a", "b", "c", "d", "e", "f", "g", "h"} // some on each node
	var calls []call
	for _, key := range keys {
		calls = append(calls, one(opCheck, "wide", key), one(opBatch, "wide", key))
	}
	stream := openStream(t, f, "")
	flood(stream, calls, time.Millisecond)

	var allowed, used int64
	warned := false
	frame, err := stream.Recv()
	go func() { _ = f.Shutdown(context.Background()) }()
	for ; err == nil; frame, err = stream.Recv() {
		warned = warned || frame.Draining
		for _, r := range frame.Replies {
			if len(r.Results) == 1 && r.Results[0].Allowed {
				allowed++
			}
		}
	}
	for _, key := range keys {
		res := must(nodes[1].Check(t.Context(), api.Request{Policy: "wide", Key: key, Peek: true}))
		used += res.Limit - res.Remaining
	}
	if !warned || !errors.Is(err, io.EOF) || allowed != used {
		t.Errorf("warned %v, ended with %v, %d allowed and %d charged", warned, err, allowed, used)
	}
}
