package cli

import (
	"io"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/rpc/secret"
)

func parse(t *testing.T, args ...string) serveCommand {
	t.Helper()
	var all commands
	if _, err := newParser(&all, io.Discard, io.Discard).Parse(args); err != nil {
		t.Fatal(err)
	}
	return all.Serve
}

func run(args ...string) (code int, stdout, stderr string) {
	var out, err strings.Builder
	code = Run(args, &out, &err)
	return code, out.String(), err.String()
}

var defaults = serveCommand{
	HTTP: "127.0.0.1:7070", GRPC: "127.0.0.1:7071", Gossip: "127.0.0.1:7072", DataDir: "weir-data",
	Drain: 500 * time.Millisecond, Cluster: "weir", Recovery: time.Minute, LogLevel: slog.LevelInfo, LogFormat: "text",
}

func TestDefaults(t *testing.T) {
	if got := parse(t); !reflect.DeepEqual(got, defaults) {
		t.Errorf("got %+v", got)
	}
}

func TestFlagsWinOverVariables(t *testing.T) {
	t.Setenv("WEIR_MEMORY", "1GiB")
	t.Setenv("WEIR_API_TOKEN_FILE", "token")
	t.Setenv("WEIR_TLS_CLIENT_CA", "ca.pem")
	t.Setenv("WEIR_IETF_HEADERS", "true")
	t.Setenv("WEIR_NAME", "a")
	want := defaults
	want.Memory, want.APITokenFile, want.TLSClientCA, want.IETFHeaders = 1<<30, "token", "ca.pem", true
	want.Name, want.NoAuth, want.LogLevel, want.DataDir = "b", true, slog.LevelDebug, ""
	if got := parse(t, "--name", "b", "--no-auth", "--data-dir=", "--log-level=debug"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEmptyVariables(t *testing.T) {
	for _, name := range []string{"DATA_DIR", "GRPC", "MEMORY", "NO_AUTH", "JOIN", "RECOVERY", "LOG_LEVEL", "LOG_FORMAT"} {
		t.Setenv("WEIR_"+name, "")
	}
	want := defaults
	want.DataDir, want.GRPC = "", ""
	if got := parse(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestJoinListsAsPeopleTypeThem(t *testing.T) {
	cmd := parse(t, "--join", "a:1, b:2,", "--join=c:3")
	if got := cmd.config(io.Discard).Node.Join; !reflect.DeepEqual(got, []string{"a:1", "b:2", "c:3"}) {
		t.Errorf("got %q", got)
	}
}

func TestNoVariableIsOneThatKubernetesSets(t *testing.T) {
	injected := regexp.MustCompile(`_PORT($|_)|_SERVICE_HOST$`)
	err := kong.Visit(newParser(&commands{}, io.Discard, io.Discard).Model, func(part kong.Visitable, next kong.Next) error {
		if flag, ok := part.(*kong.Flag); ok && len(flag.Envs) > 0 && injected.MatchString(flag.Envs[0]) {
			t.Errorf("a Service could set --%s", flag.Name)
		}
		return next(nil)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadFlagsGiveTheRemedy(t *testing.T) {
	for arg, want := range map[string]string{
		"--memory=512": "512MiB", "--memory=lots": "512MiB", "--recovery=0s": "1m", "--drain=-1s": "0s",
		"--log-format=xml": "json", "--polices=x": "--policies", "serv": `did you mean "serve"`, "stauts": `did you mean "status"`,
	} {
		if code, _, stderr := run(arg); code != exitUsage || !strings.Contains(strings.Split(stderr, "\n")[0], want) {
			t.Errorf("%s: exit code %d, %q; want %q", arg, code, stderr, want)
		}
	}
}

func TestKeygen(t *testing.T) {
	code, first, _ := run("keygen")
	_, second, _ := run("keygen")
	if _, err := secret.Parse(first); code != 0 || err != nil || first == second {
		t.Errorf("exit code %d, %q then %q: %v", code, first, second, err)
	}
}

func TestVersion(t *testing.T) {
	if code, out, _ := run("version"); code != 0 || !regexp.MustCompile(`^weir \S+ go`).MatchString(out) {
		t.Errorf("exit code %d, %q", code, out)
	}
}

func TestCurlLine(t *testing.T) {
	secured := &server.Config{APIToken: server.Credential{Value: "hush"}, TLS: server.TLSFiles{Cert: "cert.pem"}}
	for got, want := range map[string]string{
		curlLine("[::]:7070", "api", secured):              `curl -i https://127.0.0.1:7070/v1/check -d '{"policy":"api","key":"alice"}' -H "Authorization: Bearer $WEIR_API_TOKEN"`,
		curlLine("[::1]:7070", "o'hare", &server.Config{}): `curl -i 'http://[::1]:7070/v1/check' -d '{"policy":"o'\''hare","key":"alice"}'`,
	} {
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
