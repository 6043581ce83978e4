package secret

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/weir/weir/internal/test/simnet"
)

// An end is one side of peer connections, with its log.
type end struct {
	credentials.TransportCredentials
	keys *Keys
	log  bytes.Buffer
}

func newEnd(t *testing.T, text string) *end {
	e := new(end)
	if text != "" {
		e.keys = parse(t, text)
	}
	e.TransportCredentials = e.keys.Credentials(slog.New(slog.NewTextHandler(&e.log, nil))).Clone()
	return e
}

// call makes one gRPC call on a new connection. It must run in a bubble.
func call(t *testing.T, client, server credentials.TransportCredentials) error {
	t.Helper()
	host := simnet.New(1).Host("10.0.0.1")
	listener, err := host.Listen(":7073")
	if err != nil {
		t.Fatal(err)
	}
	defer synctest.Wait()
	s := grpc.NewServer(grpc.Creds(server))
	grpc_health_v1.RegisterHealthServer(s, health.NewServer())
	go func() { _ = s.Serve(listener) }()
	defer s.Stop()
	conn, err := grpc.NewClient("passthrough:///10.0.0.1:7073", grpc.WithTransportCredentials(client), grpc.WithContextDialer(host.Dial))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	synctest.Wait()
	return err
}

func TestHandshake(t *testing.T) {
	const different, refused, plain = "has a different secret", "does not accept this node's secret", "has no secret"
	for name, c := range map[string]struct{ client, server, clientLog, serverLog string }{
		"same secret":            {client: older, server: older},
		"no secrets":             {},
		"different secrets":      {older, other, different, refused},
		"only the client trusts": {other + "," + older, older, "", different},
		"only the server trusts": {older, other + "," + older, different, refused},
		"client has none":        {"", older, "", plain},
		"server has none":        {older, "", plain, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := newEnd(t, c.client), newEnd(t, c.server)
				for range 3 {
					if err := call(t, client, server); (err == nil) != (c.client == c.server) {
						t.Fatalf("call: %v", err)
					}
				}
				client.wantLog(t, c.clientLog)
				server.wantLog(t, c.serverLog)
			})
		})
	}
}

// wantLog wants one line with that text, or none for "".
func (e *end) wantLog(t *testing.T, want string) {
	t.Helper()
	log := e.log.String()
	if !strings.Contains(log, want) || strings.Count(log, "\n") != min(1, len(want)) || strings.Contains(log, "0123456789") {
		t.Errorf("log is %q, want %q", log, want)
	}
	e.log.Reset()
}

func TestWarningIsRepeatedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := newEnd(t, older), newEnd(t, other)
		for range 2 {
			_ = call(t, client, server)
			client.wantLog(t, "different secret")
			time.Sleep(time.Minute)
		}
	})
}

func TestRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newEnd(t, older), newEnd(t, older)
		for _, step := range []string{older + "," + newer, newer + "," + older, newer} {
			for _, e := range []*end{a, b} {
				if err := e.keys.Set(step); err != nil {
					t.Fatal(err)
				}
				if ab, ba := call(t, a, b), call(t, b, a); ab != nil || ba != nil {
					t.Fatalf("at %q: %v, %v", step, ab, ba)
				}
				time.Sleep(20 * 365 * 24 * time.Hour) // nothing expires
			}
		}
		if call(t, newEnd(t, older+","+newer), a) == nil {
			t.Error("the dropped secret is still accepted")
		}
	})
}

func TestClientMustHoldTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newEnd(t, older)
		borrowed := tls.Certificate{Certificate: server.keys.accepted()[0].Certificate, PrivateKey: parse(t, other).accepted()[0].PrivateKey}
		for name, certs := range map[string][]tls.Certificate{"no certificate": nil, "a certificate without its key": {borrowed}} {
			if call(t, credentials.NewTLS(&tls.Config{InsecureSkipVerify: true, Certificates: certs}), server) == nil {
				t.Errorf("a client with %s got in", name)
			}
		}
	})
}

func TestPortProbeIsNoWarning(t *testing.T) {
	server := newEnd(t, older)
	near, far := net.Pipe()
	near.Close()
	if _, _, err := server.ServerHandshake(far); err == nil {
		t.Error("handshake with a closed connection")
	}
	server.wantLog(t, "")
}
