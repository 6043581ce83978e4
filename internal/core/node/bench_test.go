package node_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/test/nodetest"
)

const extremes = `
policies:
  allowed: {limits: [{limit: 1000000000000, per: 1h}]}
  denied: {limits: [{limit: 1, per: 1h}]}
`

// BenchmarkCheck times a local check. Use -cpu to choose how many cores share the keys.
func BenchmarkCheck(b *testing.B) {
	for _, policy := range []string{"allowed", "denied"} {
		for _, count := range []int{1, 1024} {
			b.Run(policy+"/keys="+strconv.Itoa(count), func(b *testing.B) {
				n, keys := nodetest.Start(b, extremes), make([]string, count)
				for i := range keys {
					keys[i] = "customer-" + strconv.Itoa(i)
				}
				b.ReportAllocs()
				b.ResetTimer()
				b.RunParallel(func(pb *testing.PB) {
					req := api.Request{Policy: policy}
					for i := 0; pb.Next(); i++ {
						req.Key = keys[i&(count-1)]
						if _, err := n.Do(context.Background(), algo.Check, &req); err != nil {
							b.Error(err)
						}
					}
				})
			})
		}
	}
}
