package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/test/testkit"
)

// selfSigned writes one file that serves as authority, certificate and key.
func selfSigned(t *testing.T) string {
	cert, key := testkit.Certificate(t, "127.0.0.1")
	path := filepath.Join(t.TempDir(), "all.pem")
	if err := os.WriteFile(path, []byte(cert+key), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommandsOverMutualTLS(t *testing.T) {
	file := selfSigned(t)
	s, err := server.Start(server.Config{HTTP: freePort, TLS: server.TLSFiles{Cert: file, Key: file, ClientCA: file}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Shutdown() })
	check := []string{"check", "default", "ann", "--server", s.HTTPAddr()}
	if code, out, stderr := run(append(check, "--ca-cert", file, "--client-cert", file, "--client-key", file)...); code != 0 || !strings.HasPrefix(out, "Allowed") {
		t.Errorf("exit code %d, %q, %q", code, out, stderr)
	}
	if code, _, stderr := run(check...); code != exitFailure || !strings.Contains(stderr, "--server") {
		t.Errorf("without TLS: exit code %d, %q", code, stderr)
	}
}
