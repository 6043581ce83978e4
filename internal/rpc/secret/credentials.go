package secret

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"math/big"
	"net"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

var errStranger = errors.New("the other side's key comes from none of this node's secrets")

// Credentials secures both ends of peer connections with mutual TLS 1.3. Each
// end proves that it has the private key derived from an accepted secret. Names,
// dates and authorities play no part, so nothing expires and clocks do not matter.
func (k *Keys) Credentials(log *slog.Logger) credentials.TransportCredentials {
	if k == nil {
		return insecure.NewCredentials()
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	config := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.accepted()[0], nil },
		GetClientCertificate:   func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.accepted()[0], nil },
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true, // of the chain only: VerifyConnection pins the key
		VerifyConnection:       k.verify,
		SessionTicketsDisabled: true,
	}
	return explained{TransportCredentials: credentials.NewTLS(config), log: log, warning: &rate.Sometimes{Interval: time.Minute}}
}

func (k *Keys) accepted() []*tls.Certificate {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.certs
}

// verify checks the public key; crypto/tls checks that the other side signed with it.
func (k *Keys) verify(state tls.ConnectionState) error {
	for _, cert := range k.accepted() {
		if cert.Leaf.PublicKey.(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
			return nil
		}
	}
	return errStranger
}

func selfSigned(seed []byte) (*tls.Certificate, error) {
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "weir peer"}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// explained credentials log why a handshake failed, which gRPC keeps to itself.
type explained struct {
	credentials.TransportCredentials
	log     *slog.Logger
	warning *rate.Sometimes
}

func (e explained) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := e.TransportCredentials.ClientHandshake(ctx, authority, raw)
	e.explain(raw, err)
	return conn, info, err
}

func (e explained) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := e.TransportCredentials.ServerHandshake(raw)
	e.explain(raw, err)
	return conn, info, err
}

func (e explained) Clone() credentials.TransportCredentials {
	e.TransportCredentials = e.TransportCredentials.Clone()
	return e
}

func (e explained) explain(raw net.Conn, err error) {
	if err == nil {
		return
	}
	cause := likelyCause(err)
	if cause == "" {
		e.log.Debug("peer handshake failed", "remote", raw.RemoteAddr(), "error", err)
		return
	}
	e.warning.Do(func() { e.log.Warn("peer connection refused: "+cause, "remote", raw.RemoteAddr(), "error", err) })
}

// likelyCause is "" where the secret is not to blame: crashes, timeouts, port probes.
func likelyCause(err error) string {
	if errors.Is(err, errStranger) {
		return "the other node has a different secret; give every node the same one"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return "the other node does not accept this node's secret; give every node the same one"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the other side has no secret, or is not a Weir node; give every node the same secret, and point clients at the API port"
	}
	return ""
}
