package cli

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weir/weir/api"
)

// samplePolicies are the made-up policies that "weir dev" tries Weir on.
//
//go:embed sample.yaml
var samplePolicies []byte

const sampleTick = 50 * time.Millisecond

// A crowd sends checks at a rate that swells and ebbs.
type crowd struct {
	policy    string
	key       func() string
	perSecond float64
	period    time.Duration
}

func one(key string) func() string { return func() string { return key } }

// many picks among keys, the first ones far more often.
func many(format string, count int) func() string {
	return func() string { return fmt.Sprintf(format, int(math.Pow(float64(count), rand.Float64()))) }
}

var crowds = []crowd{
	{"api", many("customer-%d", 400), 130, 47 * time.Second},
	{"api", one("acme"), 70, 19 * time.Second},
	{"api", one("scraper"), 35, 13 * time.Second},
	{"login", func() string { return fmt.Sprint("user-", rand.IntN(400)) }, 12, 31 * time.Second},
	{"login", one("mallory"), 3, 11 * time.Second},
	{"search", many("customer-%d", 150), 70, 23 * time.Second},
}

// sendSample sends a few hundred checks a second, spread over the nodes, until ctx ends.
func sendSample(ctx context.Context, nodes []api.Limiter) {
	start, ticker := time.Now(), time.NewTicker(sampleTick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, c := range crowds {
			swell := 1 + 0.6*math.Sin(2*math.Pi*float64(time.Since(start))/float64(c.period))
			for range int(c.perSecond*swell*sampleTick.Seconds() + rand.Float64()) {
				// The nodes keep the count, and a check fails only as they stop.
				_, _ = nodes[rand.IntN(len(nodes))].Check(ctx, api.Request{Policy: c.policy, Key: c.key()})
			}
		}
	}
}
