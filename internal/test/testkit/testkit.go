// Package testkit holds what the tests of several packages need. It imports
// nothing of the project, so that any of them can use it.
package testkit

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Tool returns the path of a program, under the first of its names that is on
// the PATH. Without one the test is skipped, or fails if WEIR_TEST_REQUIRE_TOOLS=1.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stop := t.Skipf
	if os.Getenv("WEIR_TEST_REQUIRE_TOOLS") == "1" {
		stop = t.Fatalf
	}
	stop("%s is not on the PATH", names[0])
	return ""
}

// SeedRapid has package rapid draw the same cases in every run, unless -rapid.seed
// says otherwise. Call it from TestMain.
func SeedRapid() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Crowd runs work while goroutines that never block take turns on two cores, as
// in a service that is short of CPU. The test must not be parallel.
func Crowd(goroutines int, work func()) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var done atomic.Bool
	var crowd sync.WaitGroup
	defer crowd.Wait()
	defer done.Store(true)
	for range goroutines {
		crowd.Go(func() {
			for !done.Load() { //nolint:revive // Spinning is its job.
			}
		})
	}
	work()
}

// Certificate returns a new self-signed certificate and its key, as PEM. It is
// for these DNS names and IP addresses, and lasts a year.
func Certificate(t testing.TB, hosts ...string) (cert, key string) {
	t.Helper()
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	template.Subject.CommonName = rand.Text() // so that two are never taken for one authority
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	return encode("CERTIFICATE", certDER), encode("PRIVATE KEY", keyDER)
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
