package grpcapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/rpc/wire"
)

func TestOnlyACallWhoseRequestIsLateIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArrivals(2, 100, time.Second)
		prompt := a.expect(t.Context())
		a.arrived(prompt)
		oldest, late, newest := a.expect(t.Context()), a.expect(t.Context()), a.expect(t.Context())
		synctest.Wait()
		if oldest.Err() == nil || late.Err() != nil {
			t.Errorf("at the bound: oldest %v, next %v", oldest.Err(), late.Err())
		}
		a.arrived(newest)
		time.Sleep(time.Minute)
		if late.Err() == nil || prompt.Err() != nil || newest.Err() != nil {
			t.Errorf("later: late %v, prompt %v and %v", late.Err(), prompt.Err(), newest.Err())
		}
	})
}

func TestEachCallHasItsOwnPatienceAndBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArrivals(10, 100, time.Second)
		first := a.expect(t.Context())
		a.count(60)
		time.Sleep(time.Second / 2)
		second := a.expect(t.Context())
		if a.count(40); first.Err() != nil {
			t.Error("a call was cancelled at the bound")
		}
		if a.count(1); first.Err() == nil {
			t.Error("a call outlived the bound")
		}
		time.Sleep(time.Second - 1)
		if synctest.Wait(); second.Err() != nil {
			t.Error("the next call was cancelled early")
		}
		time.Sleep(time.Nanosecond)
		if synctest.Wait(); second.Err() == nil {
			t.Error("the next call outlived its time")
		}
	})
}

// Health needs no token, so anyone can send these.
func TestHalfSentRequestsAreNotKept(t *testing.T) {
	f := start(t, open)
	conn := must(net.Dial("tcp", f.addr))
	defer conn.Close()
	must(io.WriteString(conn, http2.ClientPreface))
	framer := http2.NewFramer(conn, conn)
	check := func(err error) { t.Helper(); must(0, err) }
	// The server has read all that came before once it acknowledges settings.
	settle := func() {
		check(framer.WriteSettings())
		for acknowledged := false; !acknowledged; {
			settings, ok := must(framer.ReadFrame()).(*http2.SettingsFrame)
			acknowledged = ok && settings.IsAck()
		}
	}
	settle()
	before, data := liveHeap(), make([]byte, 16<<10)
	binary.BigEndian.PutUint32(data[1:], wire.MaxMessageBytes)
	const calls, perCall = 256, wire.WindowBytes
	for id := uint32(1); id < 2*calls; id += 2 {
		var headers bytes.Buffer
		encoder := hpack.NewEncoder(&headers)
		for _, h := range [][2]string{
			{":method", "POST"}, {":scheme", "http"}, {":authority", "weir"},
			{":path", healthpb.Health_Check_FullMethodName}, {"content-type", "application/grpc"},
		} {
			check(encoder.WriteField(hpack.HeaderField{Name: h[0], Value: h[1], Sensitive: true}))
		}
		check(framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: headers.Bytes(), EndHeaders: true}))
		for range perCall / len(data) {
			check(framer.WriteData(id, false, data))
		}
		settle()
	}
	if grown := liveHeap() - before; grown > 2*minRoom {
		t.Errorf("%d MiB of half-sent requests hold %d MiB", calls*perCall>>20, grown>>20)
	}
	must(f.Check(t.Context(), five()))
}

func TestCallsThatNeverSendMakeWayForOthers(t *testing.T) {
	t.Parallel()
	f := start(t, open)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	watch := must(healthpb.NewHealthClient(f.conn).Watch(ctx, &healthpb.HealthCheckRequest{}))
	must(watch.Recv())
	var first grpc.ClientStream
	for range maxArriving/maxStreams + 1 {
		conn := dial(t, f.addr)
		for range maxStreams {
			silent := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, healthpb.Health_Check_FullMethodName))
			if first == nil {
				first = silent
			}
		}
	}
	if err := first.RecvMsg(&healthpb.HealthCheckResponse{}); status.Code(err) != codes.Canceled {
		t.Errorf("the oldest silent call ended with %v", err)
	}
	if _, err := f.Check(ctx, five()); err != nil {
		t.Error(err)
	}
	f.Drain()
	if got, err := watch.Recv(); got.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("the watch got %v, %v", got, err)
	}
}
