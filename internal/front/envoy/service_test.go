package envoy_test

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir/weir/internal/app/server"
)

type descriptor = commonv3.RateLimitDescriptor

// A gateway calls a whole server with Envoy's own generated client.
type gateway struct {
	rlsv3.RateLimitServiceClient
	*server.Server
	t testing.TB
}

func start(t testing.TB, adjust ...func(*server.Config)) *gateway {
	config := server.Config{HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", EnvoyConfig: "testdata"}
	config.Node.Logger = slog.New(slog.DiscardHandler)
	for _, f := range adjust {
		f(&config)
	}
	s := must(server.Start(config))
	t.Cleanup(func() { _ = s.Shutdown() })
	return &gateway{rlsv3.NewRateLimitServiceClient(dial(t, s.GRPCAddr())), s, t}
}

func dial(t testing.TB, addr string) *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// of returns a descriptor of keys and values in turn.
func of(parts ...string) *descriptor {
	d := &descriptor{}
	for pair := range slices.Chunk(parts, 2) {
		d.Entries = append(d.Entries, &commonv3.RateLimitDescriptor_Entry{Key: pair[0], Value: pair[1]})
	}
	return d
}

func costing(hits uint64, d *descriptor) *descriptor {
	d.HitsAddend = wrapperspb.UInt64(hits)
	return d
}

func refunding(hits uint64, d *descriptor) *descriptor {
	d.IsNegativeHits = true
	return costing(hits, d)
}

func limited(requests uint32, unit typev3.RateLimitUnit, d *descriptor) *descriptor {
	d.Limit = &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: requests, Unit: unit}
	return d
}

func shop(descriptors ...*descriptor) *rlsv3.RateLimitRequest {
	return &rlsv3.RateLimitRequest{Domain: "shop", Descriptors: descriptors}
}

// ask returns the overall code, then each status as "CODE remaining/limit".
func (g *gateway) ask(in *rlsv3.RateLimitRequest) string {
	out := must(g.ShouldRateLimit(g.t.Context(), in))
	var statuses []string
	for _, st := range out.Statuses {
		limit := "none"
		if st.CurrentLimit != nil {
			limit = fmt.Sprint(st.CurrentLimit.RequestsPerUnit)
		}
		statuses = append(statuses, fmt.Sprintf("%v %d/%s", st.Code, st.LimitRemaining, limit))
	}
	return strings.ReplaceAll(fmt.Sprintf("%v: %s", out.OverallCode, strings.Join(statuses, ", ")), "OVER_LIMIT", "OVER")
}

func (g *gateway) expect(want string, descriptors ...*descriptor) {
	g.t.Helper()
	g.expectOf(want, shop(descriptors...))
}

func (g *gateway) expectOf(want string, in *rlsv3.RateLimitRequest) {
	g.t.Helper()
	if got := g.ask(in); got != want {
		g.t.Errorf("%.200v\n got %s\nwant %s", in, got, want)
	}
}

func TestMatching(t *testing.T) {
	g := start(t)
	for _, c := range []struct {
		why, want string
		entries   []string
	}{
		{"a bare key", "2/3", []string{"user", "ann"}},
		{"each value has its own counter", "2/3", []string{"user", "bob"}},
		{"an empty value", "2/3", []string{"user", ""}},
		{"unlimited", "4294967295/none", []string{"user", "admin"}},
		{"an exact value with no limit hides the bare key", "0/none", []string{"user", "free"}},
		{"no such key", "0/none", []string{"other", "x"}},
		{"no entries", "0/none", nil},
		{"the exact value before an earlier wildcard", "23/24", []string{"path", "/files/a/raw"}},
		{"wildcards in file order", "20/21", []string{"path", "/files/b/raw"}},
		{"each match has its own counter", "20/21", []string{"path", "/files/c/d/raw.txt"}},
		{"a wildcard before the bare key", "21/22", []string{"path", "/files/b"}},
		{"share_threshold", "20/22", []string{"path", "/files/"}},
		{"below a shared wildcard", "22/23", []string{"path", "/files/x", "user", "ann"}},
		{"shared there too", "21/23", []string{"path", "/files/y", "user", "ann"}},
		{"but not between users", "22/23", []string{"path", "/files/y", "user", "bob"}},
		{"the bare key last", "24/25", []string{"path", "/file"}},
		{"nested", "25/26", []string{"path", "/", "method", "GET"}},
		{"no backtracking", "0/none", []string{"path", "/files/x", "method", "GET"}},
		{"a limit above the last entry", "0/none", []string{"user", "ann", "method", "GET"}},
		{"a number", "30/31", []string{"port", "8080"}},
		{"a boolean", "31/32", []string{"port", "true"}},
		{"parts do not run together", "25/26", []string{"path", "a,method=b", "method", "c"}},
		{"so this is another counter", "25/26", []string{"path", "a", "method", "b,method=c"}},
		{"a long value", "2/3", []string{"user", strings.Repeat("x", 5000) + "1"}},
		{"is counted", "1/3", []string{"user", strings.Repeat("x", 5000) + "1"}},
		{"apart from its like", "2/3", []string{"user", strings.Repeat("x", 5000) + "2"}},
	} {
		if got := g.ask(shop(of(c.entries...))); got != "OK: OK "+c.want {
			t.Errorf("%s: got %s, want OK %s", c.why, got, c.want)
		}
	}
	g.expect("OVER: OVER 0/0", of("user", "banned"))
	g.expectOf("OK: OK 0/none, OK 0/none", &rlsv3.RateLimitRequest{Domain: "other", Descriptors: []*descriptor{
		of("user", "ann"), limited(0, typev3.RateLimitUnit_YEAR, of("user", "ann")),
	}})
}

func TestReplaces(t *testing.T) {
	g := start(t)
	g.expect("OK: OK 0/none, OK 99/100", of("user", "ann"), of("plan", "pro"))
	g.expect("OK: OK 4294967295/none, OK 0/none", of("plan", "staff"), of("user", "ann"))
	g.expect("OK: OK 2/3", of("user", "ann"))
	if name := must(g.ShouldRateLimit(t.Context(), shop(of("user", "ann")))).Statuses[0].CurrentLimit.Name; name != "per-user" {
		t.Errorf("the limit is named %q", name)
	}
}

func TestCosts(t *testing.T) {
	g := start(t)
	site := func() *descriptor { return of("site", "s") }
	g.expect("OK: OK 10/10", costing(0, site()))
	weighted := shop(site(), costing(1, of("user", "ann")))
	weighted.HitsAddend = 4
	g.expectOf("OK: OK 6/10, OK 2/3", weighted)
	g.expect("OK: OK 0/10", costing(6, site()))
	g.expect("OVER: OVER 0/10, OK 2/3", costing(0, site()), of("user", "ann"))

	// A weighted request is recorded whole, past the limit too.
	g.expect("OVER: OVER 0/10, OK 1/3", costing(5, site()), of("user", "ann"))
	g.expect("OK: OK 0/10", refunding(4, site()))
	g.expect("OK: OK 2/10", refunding(3, site()))
	g.expect("OK: OK 2/10", refunding(0, site()))
	g.expect("OK: OK 10/10", refunding(math.MaxUint64, site()))
	g.expect("OK: OK 9/10", site())
	g.expect("OVER: OVER 0/10", costing(math.MaxUint64, site()))
	g.expect("OK: OK 0/0", refunding(1, of("user", "banned")))
}

func TestADescriptorsOwnLimit(t *testing.T) {
	g := start(t)
	const year = typev3.RateLimitUnit_YEAR
	g.expect("OK: OK 0/1", limited(1, year, of("not", "in the tree")))
	g.expect("OVER: OVER 0/1", limited(1, year, of("not", "in the tree")))
	g.expect("OK: OK 2/3", of("user", "ann"))
	g.expect("OK: OK 48/50", limited(50, year, of("user", "ann"))) // a changed limit keeps the count
	g.expect("OK: OK 6/7, OK 8/9", limited(7, year, of("k", "v")), limited(9, typev3.RateLimitUnit_MONTH, of("k", "v")))

	decade := limited(5, year, of("k", "v"))
	decade.Limit.UnitMultiplier = wrapperspb.UInt32(10)
	g.expect("OK: OK 4/5", decade)
}

func TestInvalidRequestsChargeNothing(t *testing.T) {
	g := start(t)
	times := func(n uint32) *descriptor {
		d := limited(1, typev3.RateLimitUnit_YEAR, of("k", "v"))
		d.Limit.UnitMultiplier = wrapperspb.UInt32(n)
		return d
	}
	for field, requests := range map[string][]*rlsv3.RateLimitRequest{
		"domain":          {{Descriptors: []*descriptor{of("user", "ann")}}},
		"descriptors":     {shop(), shop(slices.Repeat([]*descriptor{of("user", "ann")}, 1001)...)},
		"descriptors[1]":  {shop(of("user", "ann"), limited(1, typev3.RateLimitUnit_UNKNOWN, of("k", "v")))},
		"unit_multiplier": {shop(times(0)), shop(of("user", "ann"), times(math.MaxUint32))},
	} {
		for _, in := range requests {
			if _, err := g.ShouldRateLimit(t.Context(), in); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), field) {
				t.Errorf("%.100v: got %v, want an invalid %s", in, err, field)
			}
		}
	}
	g.expect("OK: OK 2/3", of("user", "ann"))
}

func TestShadowMode(t *testing.T) {
	g := start(t)
	g.expect("OVER: OK 1/1, OVER 0/0", of("trial", "t"), of("user", "banned"))
	g.expect("OK: OK 0/1, OK 2/3", of("trial", "t"), of("user", "ann"))
	g.expect("OK: OK 0/1, OK 1/3", of("trial", "t"), of("user", "ann"))
	g.expect("OK: OK 0/1", costing(2, of("trial", "t")))
	g.expect("OK: OK 5/10", limited(10, typev3.RateLimitUnit_YEAR, of("trial", "t"))) // all four were counted
}

func TestQuotaMode(t *testing.T) {
	g := start(t)
	a, b, site := of("model", "a"), of("model", "b"), of("site", "s")
	g.expect("OK: OK 1/2", a)
	g.expect("OVER: OK 1/2, OVER 0/0", a, of("user", "banned"))
	g.expect("OK: OK 0/2, OK 1/2, OK 9/10", a, b, site)
	g.expect("OK: OVER 0/2, OK 0/2, OK 8/10", a, b, site)
	g.expect("OVER: OVER 0/2, OVER 0/2, OK 8/10, OK 0/none", a, b, site, of("other", "x"))
	g.expect("OK: OVER 0/2, OK 0/2", costing(2, of("model", "a")), costing(2, of("model", "c")))
}

func TestADeniedRequestChargesNothing(t *testing.T) {
	g := start(t)
	ann, site := of("user", "ann"), of("site", "s")
	for i := range 3 {
		g.expect(fmt.Sprintf("OK: OK %d/3, OK %d/10", 2-i, 9-i), ann, site)
	}
	for range 17 {
		g.expect("OVER: OVER 0/3, OK 7/10", ann, site)
	}
}

func TestRacingRequestsAreChargedOnlyIfAllowed(t *testing.T) {
	g := start(t)
	for round := range 20 {
		model, shared := of("model", fmt.Sprint(round)), of("path", fmt.Sprint(round))
		var allowed atomic.Int32
		var callers sync.WaitGroup
		for range 16 {
			callers.Go(func() {
				if strings.HasPrefix(g.ask(shop(model, shared)), "OK") {
					allowed.Add(1)
				}
			})
		}
		callers.Wait()
		g.expect("OK: OK 23/25", costing(0, shared))
		if allowed.Load() != 2 {
			t.Fatalf("%d allowed by a quota of 2", allowed.Load())
		}
	}
}

func TestWindowsRunFromTheEpoch(t *testing.T) {
	const day = 86400
	every := func(period int64) func(int64) int64 {
		return func(now int64) int64 { return now - now%period + period }
	}
	calendar := func(now int64) int64 {
		year, month, _ := time.Unix(now, 0).UTC().Date()
		return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC).AddDate(0, 1, 0).Unix()
	}
	for _, c := range []struct {
		unit     string
		calendar bool
		end      func(now int64) int64
	}{
		{"SECOND", false, every(1)}, {"MINUTE", false, every(60)}, {"HOUR", false, every(3600)}, {"DAY", false, every(day)},
		{"WEEK", false, every(7 * day)}, {"MONTH", false, every(30 * day)}, {"YEAR", true, every(365 * day)}, {"MONTH", true, calendar},
	} {
		dir := t.TempDir()
		write(t, dir, "a.yaml", "{domain: shop, descriptors: [{key: k, rate_limit: {requests_per_unit: 5, unit: "+c.unit+"}}]}")
		g := start(t, func(config *server.Config) { config.EnvoyConfig, config.Envoy.CalendarMonths = dir, c.calendar })
		for _, hits := range []uint64{0, 1} {
			before := time.Now().Unix()
			st := must(g.ShouldRateLimit(t.Context(), shop(costing(hits, of("k", "v"))))).Statuses[0]
			fits := false
			for now := before; now <= time.Now().Unix(); now++ {
				fits = fits || st.DurationUntilReset.Seconds == c.end(now)-now
			}
			if !fits || st.DurationUntilReset.Nanos != 0 || st.CurrentLimit.Unit.String() != c.unit {
				t.Errorf("%s, calendar %v: got %v at %d", c.unit, c.calendar, st, before)
			}
		}
	}
}

func TestRetryAfterIsWhenTheRequestCouldPass(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "shop.yaml", `
domain: shop
descriptors:
  - {key: day, rate_limit: {unit: day, requests_per_unit: 1}}
  - {key: year, rate_limit: {unit: year, requests_per_unit: 1}}
  - {key: day-quota, quota_mode: true, rate_limit: {unit: day, requests_per_unit: 1}}
  - {key: year-quota, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}`)
	g := start(t, func(c *server.Config) { c.EnvoyConfig, c.Envoy.ResponseHeaders = dir, true })
	// The first descriptor of each is the one to wait for.
	for _, keys := range [][]string{{"day"}, {"year", "day"}, {"day-quota", "year-quota"}, {"year-quota", "day"}} {
		in := shop()
		for _, key := range keys {
			in.Descriptors = append(in.Descriptors, of(key, fmt.Sprint(keys)))
		}
		if allowed := must(g.ShouldRateLimit(t.Context(), in)); len(allowed.ResponseHeadersToAdd) != 3 {
			t.Errorf("%v, allowed: %v", keys, allowed)
		}
		out := must(g.ShouldRateLimit(t.Context(), in))
		last := out.ResponseHeadersToAdd[len(out.ResponseHeadersToAdd)-1]
		if last.Key != "Retry-After" || last.Value != fmt.Sprint(out.Statuses[0].DurationUntilReset.Seconds) {
			t.Errorf("%v, denied: %v", keys, out)
		}
	}
}

func TestResponseHeaders(t *testing.T) {
	headers := func(g *gateway, descriptors ...*descriptor) string {
		var text string
		out := must(g.ShouldRateLimit(t.Context(), shop(descriptors...)))
		for _, h := range out.ResponseHeadersToAdd {
			text += h.Key + ": " + h.Value + "; "
		}
		return strings.Replace(text, fmt.Sprint("Reset: ", out.Statuses[0].DurationUntilReset.GetSeconds()), "Reset: N", 1)
	}
	if got := headers(start(t), of("user", "ann")); got != "" {
		t.Errorf("by default: %s", got)
	}
	g := start(t, func(c *server.Config) { c.Envoy.ResponseHeaders = true })
	for _, c := range []struct {
		want        string
		descriptors []*descriptor
	}{
		{"RateLimit-Limit: 3; RateLimit-Remaining: 2; RateLimit-Reset: N; ", []*descriptor{of("site", "s"), of("user", "ann")}},
		{"RateLimit-Limit: 1; RateLimit-Remaining: 0; RateLimit-Reset: N; ", []*descriptor{of("trial", "t")}},
		{"RateLimit-Limit: 0; RateLimit-Remaining: 0; RateLimit-Reset: N; ", []*descriptor{of("trial", "t"), of("user", "banned")}},
		{"", []*descriptor{of("user", "admin")}},
	} {
		if got := headers(g, c.descriptors...); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
