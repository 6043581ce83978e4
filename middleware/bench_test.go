package middleware_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/middleware"
)

// site returns a policy file with n routes, and n ranges in each of keys, exempt
// and trusted_proxies. A lone range is as wide as all of the many.
func site(n int) string {
	var keys, exempt, proxies, routes strings.Builder
	bits := 24
	if n == 1 {
		bits = 8
	}
	for i := range n {
		fmt.Fprintf(&keys, "      20.%d.%d.0/%d: office\n", i/100, i%100, bits)
		fmt.Fprintf(&exempt, "  - {from: 20.%d.%d.0/24}\n", i/100, 100+i%100)
		fmt.Fprintf(&proxies, "  - 10.%d.%d.0/%d\n", i/100, i%100, bits)
		fmt.Fprintf(&routes, "  - {match: /api/v%04d/, checks: [{policy: api, key: ip}]}\n", i)
	}
	return fmt.Sprintf(`policies:
  api:
    limits: [{limit: 1, per: 1h}]
    tiers: {office: {default: {limit: 1000000000}}}
    keys:
%sexempt:
%strusted_proxies:
  - 127.0.0.1
%sroutes:
%s`, &keys, &exempt, &proxies, &routes)
}

func BenchmarkLoadLargeSite(b *testing.B) {
	file := site(10_000)
	for b.Loop() {
		nodetest.Policies(b, file)
	}
}

// BenchmarkLargeSite serves a site with one of everything and one with 10,000, in
// turns, and reports the ratio of their median times. Both have the same 250
// clients. On the large site each has its own route, range and proxy.
func BenchmarkLargeSite(b *testing.B) {
	b.Run("over HTTP", func(b *testing.B) {
		compareSites(b, func(h http.Handler) func(*http.Request) http.Header {
			server := httptest.NewServer(h)
			b.Cleanup(server.Close)
			return func(r *http.Request) http.Header {
				r.RequestURI, r.URL.Scheme, r.URL.Host = "", "http", server.Listener.Addr().String()
				res, err := server.Client().Do(r)
				if err != nil {
					b.Fatal(err)
				}
				res.Body.Close()
				return res.Header
			}
		})
	})
	b.Run("the middleware alone", func(b *testing.B) {
		compareSites(b, func(h http.Handler) func(*http.Request) http.Header {
			w := httptest.NewRecorder()
			return func(r *http.Request) http.Header {
				h.ServeHTTP(w, r)
				return w.Header()
			}
		})
	})
}

func compareSites(b *testing.B, serve func(http.Handler) func(*http.Request) http.Header) {
	var sites [2]struct {
		send     func(*http.Request) http.Header
		requests [250]*http.Request
		rounds   []time.Duration
	}
	for i, size := range []int{1, 10_000} {
		n := nodetest.Start(b, site(size))
		sites[i].send = serve(middleware.ByRoutes(n, n.Policies).Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
		for client := range sites[i].requests {
			entry := client * 39
			r := httptest.NewRequest(http.MethodGet, fmt.Sprintf("/api/v%04d/users", entry%size), nil)
			r.RemoteAddr = "127.0.0.1:4711"
			r.Header.Set("X-Forwarded-For", fmt.Sprintf("20.%d.%d.1, 10.%[1]d.%[2]d.1", entry/100, entry%100))
			if sites[i].requests[client] = r; sites[i].send(r).Get("X-RateLimit-Limit") != "1000000000" {
				b.Fatalf("%v is not in the office's tier", r.Header)
			}
		}
	}
	const round = 10 // short, so that few rounds are interrupted
	for next := 0; b.Loop(); next = (next + round) % len(sites[0].requests) {
		for i := range sites {
			start := time.Now()
			for _, r := range sites[i].requests[next:][:round] {
				sites[i].send(r)
			}
			sites[i].rounds = append(sites[i].rounds, time.Since(start))
		}
	}
	median := func(i int) float64 { return float64(slices.Sorted(slices.Values(sites[i].rounds))[b.N/2]) }
	b.ReportMetric(median(0)/round, "ns/request")
	b.ReportMetric(median(1)/median(0), "large/small")
}
