package gatewaytest

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/test/testkit"
)

// proxy says how to run a program on the files in the directory of its name.
type proxy struct {
	name string
	args []string
	// extra holds the files that a system would have around the shipped ones.
	extra map[string]string
	// closed is the edit that the docs give for failing closed: a pattern and its replacement.
	closed [2]string
	// edit is one to make, in the same form.
	edit [2]string
}

var proxies = []proxy{
	{name: "nginx", closed: [2]string{`error_page 502 504 = @weir_down;`, ""}, args: []string{"-p", ".", "-e", "stderr", "-c", "nginx.conf"}, extra: map[string]string{"nginx.conf": `
user daemon daemon; daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    include weir.conf;
}`}},
	{name: "caddy", closed: [2]string{`(?s)handle_errors \{.*?\n\t\}`, ""}, args: []string{"run", "--config", "Caddyfile"}},
	{name: "traefik", closed: [2]string{`service: weir-or-allow`, "service: weir-nodes"}, args: []string{"--configfile", "traefik.yaml"}},
}

// start runs the proxy on its shipped files, with only their addresses
// replaced, and returns where it listens.
func (p proxy) start(t *testing.T, app string, nodes []string) string {
	front, inner := freeAddress(t), freeAddress(t)
	_, port, _ := net.SplitHostPort(front)
	dir := p.copyFiles(t, strings.NewReplacer(
		"127.0.0.1:7070", nodes[0], "127.0.0.1:7170", nodes[1], "127.0.0.1:7270", nodes[2],
		"127.0.0.1:3000", app, "127.0.0.1:8081", inner,
		"listen 8080", "listen "+front, `":8080"`, front, ":8080 {", ":"+port+" {\nbind 127.0.0.1",
	))
	log, err := os.Create(filepath.Join(dir, "output"))
	must(t, err)
	cmd := exec.CommandContext(t.Context(), testkit.Tool(t, p.name), p.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{"HOME=" + dir} // and so no HTTP_PROXY
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // it was killed
		log.Close()
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s wrote:\n%s", p.name, output)
		}
	})
	return front
}

func (p proxy) copyFiles(t *testing.T, addresses *strings.Replacer) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", p.name))))
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		shipped, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text := addresses.Replace(string(shipped))
		if p.edit[0] != "" {
			text = regexp.MustCompile(p.edit[0]).ReplaceAllString(text, p.edit[1])
		}
		if example := exampleAddress.FindString(text); example != "" {
			return fmt.Errorf("%s still has the example address %q", path, example)
		}
		return os.WriteFile(path, []byte(text), 0o600)
	}))
	for name, text := range p.extra {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// exampleAddress finds a port of four digits. Those that the system picks have five.
var exampleAddress = regexp.MustCompile(`(:|listen )\d{4}\b`)

// freeAddress returns an address for a proxy to bind. A connection left there in
// TIME_WAIT keeps the system from giving the port to another test meanwhile.
func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	near, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	defer near.Close()
	far, err := l.Accept()
	must(t, err)
	far.Close()
	return l.Addr().String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
