package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

// BenchmarkCheck sets a check beside a handler that only reads and writes JSON,
// each with 64 callers in this process.
func BenchmarkCheck(b *testing.B) {
	s := newServer(b, Config{})
	s.mux.HandleFunc("POST /empty", func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Policy, Key string }
		if json.NewDecoder(r.Body).Decode(&in) == nil {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(struct{ Allowed bool }{true})
		}
	})
	f := serve(b, s)
	for name, path := range map[string]string{"empty": "/empty", "weir": "/v1/check"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					resp, err := f.client.Post("http://"+f.addr+path, "application/json", strings.NewReader(`{"policy":"wide","key":"alice"}`))
					if err != nil {
						b.Error(err)
						return
					}
					if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
						b.Error(resp.Status, err)
					}
					resp.Body.Close()
				}
			})
		})
	}
}
