package weir_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/test/nodetest"
)

// These are for profiling. The module in bench/ has the comparisons.

func BenchmarkAlone(b *testing.B) {
	benchmarkChecks(b, 1, start(b, weir.Config{}))
}

func BenchmarkThreeNodes(b *testing.B) {
	nodes := startCluster(b, 3, "")
	nodetest.Settle(b, nodes...)
	benchmarkChecks(b, 32, nodes...)
}

func benchmarkChecks(b *testing.B, callersPerCore int, nodes ...*weir.Node) {
	keys := make([]string, 10_000)
	for i := range keys {
		keys[i] = "user-" + strconv.Itoa(i)
	}
	var callers atomic.Int64
	b.SetParallelism(callersPerCore)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		caller := int(callers.Add(1))
		ctx := context.Background()
		for i := caller * 997; pb.Next(); i += 7 {
			if res, err := nodes[i/7%len(nodes)].Check(ctx, weir.Request{Policy: "wide", Key: keys[i%len(keys)]}); err != nil || !res.Allowed {
				b.Errorf("%+v, %v", res, err)
				return
			}
		}
	})
}
