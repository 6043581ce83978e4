package grpcapi

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weir/weir/internal/front/connlimit"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// wordy returns limits whose detail makes an answer of about 1 KiB.
func wordy() (limits []*weirv1.Limit) {
	for i := range 10 {
		limits = append(limits, &weirv1.Limit{Name: fmt.Sprint(strings.Repeat("n", 50), i), Limit: new(int64(1e9)), Per: "1h"})
	}
	return limits
}

func wordyBatch() *weirv1.BatchRequest {
	return &weirv1.BatchRequest{Checks: slices.Repeat([]*weirv1.Request{{Policy: "p", Key: "k", Limits: wordy(), Detail: true}}, 200)}
}

func TestTheConnectionWithTheLargestBacklogIsClosed(t *testing.T) {
	const most = 2 << 20
	batch := wordyBatch()
	frame := &weirv1.StreamCalls{Calls: []call{{Operation: opBatch, Requests: slices.Repeat(
		[]*weirv1.StreamRequest{{Policy: []byte("p"), Key: []byte("k"), Limits: wordy(), Detail: true}}, 200)}}}
	// Each adds to the backlog. Errors come once the connection is closed.
	for name, burden := range map[string]func(context.Context, *grpc.ClientConn){
		"unread answers": func(ctx context.Context, conn *grpc.ClientConn) {
			if call, err := conn.NewStream(ctx, &grpc.StreamDesc{}, weirv1.Limiter_Batch_FullMethodName); err == nil {
				_ = call.SendMsg(batch)
			}
		},
		"unread replies": func(ctx context.Context, conn *grpc.ClientConn) {
			if stream, err := weirv1.NewLimiterClient(conn).Stream(ctx); err == nil {
				_ = stream.Send(frame)
			}
		},
		"open streams": func(ctx context.Context, conn *grpc.ClientConn) {
			_, _ = healthpb.NewHealthClient(conn).Watch(ctx, &healthpb.HealthCheckRequest{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, open, func(s *Server) { s.backlog = connlimit.NewBacklog(most) })
			// A client that reads may be sent any amount.
			bystander := must(f.Stream(t.Context()))
			for range 12 {
				must(f.Batch(t.Context(), batch))
				exchange(t, bystander, frame.Calls...)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			conn := dial(t, f.addr, grpc.WithStaticStreamWindowSize(64<<10))
			must(weirv1.NewLimiterClient(conn).Check(ctx, five()))
			closed := make(chan bool, 1)
			go func() { closed <- conn.WaitForStateChange(ctx, connectivity.Ready) }()
			calls := 40 // as open streams alone, these stay under the bound
			if name == "open streams" {
				calls = 200
			}
			for ; calls > 0 && len(closed) == 0; calls-- {
				burden(ctx, conn)
			}
			if !<-closed {
				t.Error("the connection stayed open")
			}
			exchange(t, bystander, frame.Calls...)
		})
	}
}

func TestAnswersThatNoOneWaitsForLeaveNoBacklog(t *testing.T) {
	f := start(t, open)
	batch := wordyBatch()
	conn := dial(t, f.addr, grpc.WithStaticStreamWindowSize(64<<10))
	ctx, leave := context.WithCancel(t.Context())
	unread := must(conn.NewStream(ctx, &grpc.StreamDesc{}, weirv1.Limiter_Batch_FullMethodName))
	must(0, unread.SendMsg(batch))
	until := func(what string, holds func(total int64) bool) {
		for deadline := time.Now().Add(time.Minute); !holds(f.backlog.Held()); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the backlog is %d, and not %s", f.backlog.Held(), what)
			}
		}
	}
	until("the answer", func(total int64) bool { return total > 200<<10 })
	must(unread.Header())
	leave()
	until("empty", func(total int64) bool { return total == 0 })
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestBatchesThatAreNeverReadAreNotKept(t *testing.T) {
	f := start(t, open)
	batch := one(opBatch, "five", "deaf")
	batch.Requests = slices.Repeat(batch.Requests, 1000)
	conn, before := dial(t, f.addr, grpc.WithStaticStreamWindowSize(64<<10)), liveHeap()
	sent := flood(must(weirv1.NewLimiterClient(conn).Stream(t.Context())), []call{batch}, 0)
	for last := int64(0); last == 0 || sent.Load() != last; time.Sleep(200 * time.Millisecond) {
		last = sent.Load()
	}
	if grown := liveHeap() - before; grown > 2*minRoom {
		t.Errorf("%d unread batches hold %d MiB", sent.Load(), grown>>20)
	}
}
