package grpcapi

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/front/connlimit"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestBatchesWithNoRoomAreRefusedUncharged(t *testing.T) {
	t.Parallel()
	f := start(t, open)
	release := must(f.running.Reserve((minRoom - connlimit.BatchBytes) / connlimit.CheckBytes))
	if _, err := f.Batch(t.Context(), &weirv1.BatchRequest{Checks: []*weirv1.Request{five()}}); status.Code(err) != codes.Unavailable {
		t.Errorf("unary: %v", err)
	}
	// Were each to wait its time, this would outlast the test's.
	const batches = 10_000
	stream, batch := must(f.Stream(t.Context())), one(opBatch, "five", "alice")
	replies := exchange(t, stream, append(slices.Repeat([]call{batch}, batches), one(opCheck, "five", "alice"))...)
	expectCodes(t, replies, append(slices.Repeat([]codes.Code{codes.Unavailable}, batches), codes.OK)...)
	release()
	if r := exchange(t, stream, batch)[0]; len(r.Results) != 1 || r.Results[0].Remaining != 3 {
		t.Errorf("with room again: %v", r)
	}
}
