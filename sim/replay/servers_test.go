//go:build unix

package replay

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/nodetest"
	"github.com/weir/weir/internal/test/testkit"
)

const (
	nginxText = `log_format own '$msec $http_x_forwarded_for $remote_addr:$remote_port "$http_user_agent" '
		'$request_method $scheme://$host$request_uri';`
	nginxJSON = `log_format own escape=json '{"t":"$time_iso8601","ua":"$http_user_agent","for":"$http_x_forwarded_for","r":"$request"}';`

	haproxyConfig = "global\nlog stdout format rfc3164 local0\nfrontend web\nmode http\nlog global\noption httplog\ntimeout client 5s\nbind ADDRESS\n" +
		"capture request header Host len 50\ncapture request header X-Forwarded-For len 50\nhttp-request return status 200\n"
	traefikConfig = `{entryPoints: {web: {address: "ADDRESS", forwardedHeaders: {trustedIPs: [127.0.0.1]}}}, global: {checkNewVersion: false}, ` +
		`ping: {entryPoint: web}, accessLog: {format: FORMAT, addInternals: true}}`
)

func nginxConfig(format string) string {
	return "daemon off; master_process off; pid pid; events {} http { " + format + ` access_log log own;
		client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
		server { listen ADDRESS; return 200; } }`
}

// Each server is behind a balancer on loopback, and logs to the file "log".
func TestTheLogsOfRealServers(t *testing.T) {
	const nginxArgs = "-e stderr -p . -c config.yaml"
	for name, c := range map[string]struct{ args, config, format string }{
		"nginx text":     {nginxArgs, nginxConfig(nginxText), nginxText},
		"nginx JSON":     {nginxArgs, nginxConfig(nginxJSON), nginxJSON},
		"haproxy":        {"-db -f config.yaml", haproxyConfig, ""},
		"traefik JSON":   {"--configfile=config.yaml", strings.Replace(traefikConfig, "FORMAT", "json", 1), ""},
		"traefik common": {"--configfile=config.yaml", strings.Replace(traefikConfig, "FORMAT", "common", 1), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := Config{Top: 10, Policies: nodetest.Policies(t, `
policies: {p: {limits: [{limit: 0, per: 1h}]}}
routes: [{match: GET /ping, checks: [{policy: p, key: [ip, "query:q"]}]}]`)}
			if c.format != "" {
				config.Format = must(ParseFormat(c.format))
			}
			address, log := serve(t, strings.Fields(name)[0], c.args, c.config)
			req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+`/ping?q=a\b`, nil))
			req.Header, req.Close = http.Header{forwardedFor: {"192.0.2.9, 2001:db8::1"}, "User-Agent": {`a "b" {|}\`}}, true
			for deadline := time.Now().Add(30 * time.Second); !strings.Contains(read(t, log), "/ping"); time.Sleep(20 * time.Millisecond) {
				if resp, err := new(http.Transport).RoundTrip(req); err == nil {
					resp.Body.Close()
				}
				if time.Now().After(deadline) {
					t.Fatal("nothing was logged")
				}
			}
			r := must(Run(config, Log{"log", strings.NewReader(read(t, log))}))
			if top := r.Policies[0].Top; len(top) != 1 || time.Since(r.To).Abs() > time.Minute {
				t.Fatalf("%s\n%s", read(t, log), r.Text())
			}
			contains(t, r.Policies[0].Top[0].Key, "2001:db8::/64", `a\`)
		})
	}
}

// serve starts a program until the test ends.
func serve(t *testing.T, program, args, config string) (address, log string) {
	cmd := exec.CommandContext(t.Context(), testkit.Tool(t, program), strings.Fields(args)...)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address, cmd.Dir = free.Addr().String(), t.TempDir()
	free.Close()
	out := must(os.OpenFile(filepath.Join(cmd.Dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer out.Close()
	cmd.Stdout, cmd.Stderr, cmd.Env = out, t.Output(), []string{"TZ=UTC"}
	if err := os.WriteFile(filepath.Join(cmd.Dir, "config.yaml"), []byte(strings.Replace(config, "ADDRESS", address, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	return address, out.Name()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
