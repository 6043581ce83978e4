package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/test/testkit"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

// identity is a self-signed certificate for 127.0.0.1.
type identity struct{ cert, key string }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newIdentity(t *testing.T) (id identity) {
	id.cert, id.key = testkit.Certificate(t, "127.0.0.1")
	return id
}

// doors counts the APIs, of HTTP and gRPC, that answer a caller who trusts one
// identity and shows others.
func doors(t *testing.T, s *server.Server, trusted identity, shown ...identity) (open int) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(trusted.cert))
	for _, id := range shown {
		config.Certificates = append(config.Certificates, must(tls.X509KeyPair([]byte(id.cert), []byte(id.key))))
	}
	if call(&http.Transport{TLSClientConfig: config}, http.MethodPost, "https://"+s.HTTPAddr()+"/v1/peek", "") == http.StatusOK {
		open++
	}
	conn := must(grpc.NewClient(s.GRPCAddr(), grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy()))
	defer conn.Close()
	if _, err := weirv1.NewLimiterClient(conn).Peek(t.Context(), &weirv1.Request{Policy: "default", Key: "alice"}); err == nil {
		open++
	}
	return open
}

func TestTheCertificateRotates(t *testing.T) {
	dir, old, next := t.TempDir(), newIdentity(t), newIdentity(t)
	files := server.TLSFiles{Cert: replace(t, filepath.Join(dir, "cert"), old.cert), Key: replace(t, filepath.Join(dir, "key"), old.key)}
	s := start(t, server.Config{TLS: files})
	if post(s, "peek", "") == http.StatusOK {
		t.Error("plain HTTP is served")
	}

	replace(t, files.Cert, next.cert)
	s.Reload()
	if doors(t, s, old) != 2 {
		t.Error("a certificate without its key displaced the old pair")
	}
	replace(t, files.Key, next.key)
	until(t, "the new certificate", func() bool { return doors(t, s, next) == 2 })
}

func TestClientCertificates(t *testing.T) {
	dir, own, alice, bob := t.TempDir(), newIdentity(t), newIdentity(t), newIdentity(t)
	files := server.TLSFiles{
		Cert:     replace(t, filepath.Join(dir, "cert"), own.cert),
		Key:      replace(t, filepath.Join(dir, "key"), own.key),
		ClientCA: replace(t, filepath.Join(dir, "ca"), alice.cert),
	}
	s := start(t, server.Config{TLS: files})
	if got := [3]int{doors(t, s, own), doors(t, s, own, bob), doors(t, s, own, alice)}; got != [3]int{0, 0, 2} {
		t.Errorf("no one, bob and alice got through %v doors", got)
	}
	replace(t, files.ClientCA, bob.cert)
	until(t, "the new authority", func() bool { return doors(t, s, own, bob) == 2 && doors(t, s, own, alice) == 0 })
}
