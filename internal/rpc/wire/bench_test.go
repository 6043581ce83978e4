package wire

import (
	"testing"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

// BenchmarkRoundTrip writes and reads a check, and then its reply.
func BenchmarkRoundTrip(b *testing.B) {
	call := Call{Operation: Operation(algo.Check), Requests: []api.Request{{Policy: "bench", Key: "user:00000000042"}}}
	reply := Reply{Count: 1, Result: api.Result{Allowed: true, Name: "default", Limit: 1e6, Remaining: 999_999, ResetAfter: time.Hour, At: time.Now()}}
	var (
		frame   []byte
		calls   CallReader
		replies ReplyReader
		read    Reply
	)
	for b.Loop() {
		frame = call.Append(frame[:0])
		if err := calls.Read(frame, func(*Call) {}); err != nil {
			b.Fatal(err)
		}
		frame = reply.Append(frame[:0], 100_000)
		if _, err := replies.Read(frame, func(_ uint64, r EncodedReply) { _ = read.Read(r) }); err != nil {
			b.Fatal(err)
		}
	}
}
