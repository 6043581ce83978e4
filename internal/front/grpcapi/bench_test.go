package grpcapi

import (
	"context"
	"net"
	"runtime"
	"strconv"
	"testing"

	"google.golang.org/grpc"

	weirv1 "github.com/weir/weir/proto/weir/v1"
)

type emptyLimiter struct {
	weirv1.UnimplementedLimiterServer
}

func (emptyLimiter) Check(context.Context, *weirv1.Request) (*weirv1.Result, error) {
	return &weirv1.Result{Allowed: true}, nil
}

// BenchmarkUnary compares a check with an empty handler on a plain gRPC server.
func BenchmarkUnary(b *testing.B) {
	plain, listener := grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	weirv1.RegisterLimiterServer(plain, emptyLimiter{})
	go func() { _ = plain.Serve(listener) }()
	defer plain.Stop()
	for name, addr := range map[string]string{"empty": listener.Addr().String(), "weir": start(b, open).addr} {
		client := weirv1.NewLimiterClient(dial(b, addr))
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for i := 0; pb.Next(); i++ {
					must(client.Check(context.Background(), &weirv1.Request{Policy: "wide", Key: strconv.Itoa(i % 10_000)}))
				}
			})
		})
	}
}
