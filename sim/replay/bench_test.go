package replay

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
)

var logLines = flag.Int("lines", 1_000_000, "the length of BenchmarkReplay's logs")

const benchPolicies = `
policies:
  site: {limits: [{limit: 60, per: 1m}]}
  search: {limits: [{algorithm: sliding_window, limit: 20, per: 1m}]}
  login: {limits: [{algorithm: sliding_log, limit: 5, per: 15m}]}
routes:
  - {match: GET /search/, checks: [{policy: search, key: ip}]}
  - {match: POST /login, checks: [{policy: login, key: ip}]}
every_request: [{policy: site, key: ip}]
`

const agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"

type writeLine func(w io.Writer, at time.Time, client, method, uri string)

func combinedLine(w io.Writer, at time.Time, client, method, uri string) {
	fmt.Fprintf(w, `%s - - [%s] "%s %s HTTP/1.1" 200 5120 "https://example.com/" "%s"`+"\n", client, at.Format(timeLayouts[0]), method, uri, agent)
}

func caddyLine(w io.Writer, at time.Time, client, method, uri string) {
	fmt.Fprintf(w, `{"level":"info","ts":%d.%06d,"logger":"http.log.access.log0","msg":"handled request","request":{"remote_ip":%q,`+
		`"remote_port":"41342","client_ip":%[3]q,"proto":"HTTP/2.0","method":%q,"host":"example.com","uri":%q,"headers":{"User-Agent":[%q],`+
		`"Accept":["*/*"],"Accept-Encoding":["gzip, deflate, br"]},"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2",`+
		`"server_name":"example.com"}},"bytes_read":0,"user_id":"","duration":0.000929675,"size":5120,"status":200,`+
		`"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html; charset=utf-8"]}}`+"\n",
		at.Unix(), at.Nanosecond()/1000, client, method, uri, agent)
}

// writeLog writes 1,000 requests a second, up to a second out of order. Half
// come from a million clients, and half from a hundred busy ones.
func writeLog(path string, line writeLine) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	w, random := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 2))
	for i := range *logLines {
		method, uri := "GET", fmt.Sprint("/items/", random.IntN(100_000))
		switch random.IntN(10) {
		case 0:
			method, uri = "POST", "/login"
		case 1, 2, 3:
			uri = fmt.Sprint("/search/?q=", random.IntN(100_000))
		}
		clients := [...]int{100, 1_000_000}[i%2]
		line(w, noon.Add(time.Duration(i+random.IntN(1000))*time.Millisecond), client(random.IntN(clients)), method, uri)
	}
	return errors.Join(w.Flush(), f.Sync()) // or the system writes it out during the replay
}

func BenchmarkReplay(b *testing.B) {
	for name, line := range map[string]writeLine{"combined": combinedLine, "caddy": caddyLine} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "access.log")
			if err := writeLog(path, line); err != nil {
				b.Fatal(err)
			}
			config := Config{Policies: nodetest.Policies(b, benchPolicies), Top: 10, Reorder: time.Minute}
			for b.Loop() {
				f, err := os.Open(path)
				if err != nil {
					b.Fatal(err)
				}
				r, err := Run(config, Log{path, f})
				if f.Close(); err != nil || r.Requests != int64(*logLines) {
					b.Fatalf("%+v, %v", r, err)
				}
				b.ReportMetric(float64(r.PeakKeys), "keys")
			}
			b.ReportMetric(float64(b.N**logLines)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
