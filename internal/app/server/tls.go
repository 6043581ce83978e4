package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
)

// TLSFiles names the PEM files that serve the API over TLS. With a ClientCA,
// every caller must show a certificate that it signed.
type TLSFiles struct{ Cert, Key, ClientCA string }

func (f TLSFiles) check() error {
	switch {
	case (f.Cert == "") != (f.Key == ""):
		return errors.New("--tls-cert and --tls-key go together; set both")
	case f.ClientCA != "" && f.Cert == "":
		return errors.New("--tls-client-ca works only over TLS; set --tls-cert and --tls-key too")
	}
	return nil
}

// certificates holds what was last loaded from TLSFiles.
type certificates struct {
	files   TLSFiles
	current atomic.Pointer[tls.Config]
}

// config returns nil where there is no TLS. Each handshake takes the files as
// last loaded, and open connections are left alone.
func (c *certificates) config() *tls.Config {
	if c.files.Cert == "" {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return c.current.Load(), nil
	}}
}

func (c *certificates) load() error {
	pair, err := tls.LoadX509KeyPair(c.files.Cert, c.files.Key)
	if err != nil {
		return fmt.Errorf("%w; give a certificate and its private key, in PEM", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if c.files.ClientCA != "" {
		pem, err := os.ReadFile(c.files.ClientCA)
		if err != nil {
			return err
		}
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no certificate; give the clients' authority, in PEM", c.files.ClientCA)
		}
		// A resumed session must not outlive the authority that admitted it.
		config.SessionTicketsDisabled = true
	}
	c.current.Store(config)
	return nil
}
