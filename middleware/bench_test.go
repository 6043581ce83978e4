package middleware_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/middleware"
)

// site returns a policy file with n routes, and n ranges in each of keys, exempt
// and trusted_proxies.
func site(n int) string {
	var keys, exempt, proxies, routes strings.Builder
	for i := range n {
		fmt.Fprintf(&keys, "      20.%d.%d.0/24: office\n", i/100, i%100)
		fmt.Fprintf(&exempt, "  - {from: 20.%d.%d.0/24}\n", i/100, 100+i%100)
		fmt.Fprintf(&proxies, "  - 10.%d.%d.0/24\n", i/100, i%100)
		fmt.Fprintf(&routes, "  - {match: /api/v%d/, checks: [{policy: api, key: ip}]}\n", i)
	}
	return fmt.Sprintf(`policies:
  api:
    limits: [{limit: 1, per: 1h}]
    tiers: {office: {default: {limit: 1000000000}}}
    keys:
%sexempt:
%strusted_proxies:
%sroutes:
%s`, &keys, &exempt, &proxies, &routes)
}

func BenchmarkLoadLargeSite(b *testing.B) {
	file := site(10_000)
	for b.Loop() {
		nodetest.Policies(b, file)
	}
}

// BenchmarkLargeSite sends the same requests to a site with one of everything
// and to one with 10,000, in turns, and reports the ratio of their times.
func BenchmarkLargeSite(b *testing.B) {
	var handlers [2]http.Handler
	for i, size := range []int{1, 10_000} {
		n := nodetest.Start(b, site(size))
		handlers[i] = middleware.ByRoutes(n, n.Policies).Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	}
	requests := make([]*http.Request, 256)
	for i := range requests {
		requests[i] = httptest.NewRequest(http.MethodGet, "/api/v0/users", nil)
		requests[i].RemoteAddr = "10.0.0.1:4711"
		requests[i].Header.Set("X-Forwarded-For", netip.AddrFrom4([4]byte{20, 0, 0, byte(i)}).String())
	}
	var spent [2]time.Duration
	w := httptest.NewRecorder()
	for b.Loop() {
		for i, handler := range handlers {
			start := time.Now()
			for _, r := range requests {
				handler.ServeHTTP(w, r)
			}
			spent[i] += time.Since(start)
		}
	}
	if w.Code != http.StatusOK || w.Header().Get("X-RateLimit-Limit") != "1000000000" {
		b.Fatalf("got %d %v", w.Code, w.Header())
	}
	b.ReportMetric(float64(spent[0])/float64(b.N*len(requests)), "ns/request")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
}
