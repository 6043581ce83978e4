package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/front/access"
)

const (
	defaultServer = "127.0.0.1:7070"
	maxReplyBytes = 64 << 20
	jsonType      = "application/json"
)

// remote has the flags of the commands that ask a running node. The tokens have
// a server's names, so that its environment works for them too.
type remote struct {
	Server         string        `group:"Node to ask" short:"s" default:"${default_server}" help:"Address or URL of any node's HTTP API."`
	AdminToken     string        `group:"Node to ask" placeholder:"TOKEN" help:"The admin token. It opens every command."`
	AdminTokenFile string        `group:"Node to ask" placeholder:"FILE" help:"File that holds it."`
	APIToken       string        `group:"Node to ask" placeholder:"TOKEN" help:"The API token. It opens check and status."`
	APITokenFile   string        `group:"Node to ask" placeholder:"FILE" help:"File that holds it."`
	CACert         string        `group:"Node to ask" name:"ca-cert" placeholder:"FILE" help:"Use TLS, and trust this authority's PEM certificate."`
	ClientCert     string        `group:"Node to ask" placeholder:"FILE" help:"Use TLS, and present this PEM certificate."`
	ClientKey      string        `group:"Node to ask" placeholder:"FILE" help:"That certificate's private key."`
	Timeout        time.Duration `group:"Node to ask" default:"30s" help:"How long to wait for each answer."`

	client *http.Client // made by the first request
	// streams says that Timeout bounds only the wait for an answer to begin.
	streams bool
}

// ask sends body, or else a GET, and decodes the answer. A denied check is an answer.
func (r *remote) ask(path string, body, answer any) error {
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		text, _ = json.Marshal(body) // our types always encode
	}
	reply, err := r.send(context.Background(), method, path, text, jsonType)
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(io.LimitReader(reply, maxReplyBytes)).Decode(answer)
}

// send returns the body of an answer of the wanted type. A problem is an error.
func (r *remote) send(ctx context.Context, method, path string, body []byte, wantType string) (io.ReadCloser, error) {
	req, err := r.request(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	if r.client == nil {
		tlsConfig, err := r.tlsConfig()
		if err != nil {
			return nil, err
		}
		// A bare transport uses no proxy and follows no redirect, so the token goes to no one else.
		r.client = &http.Client{
			Transport:     &http.Transport{TLSClientConfig: tlsConfig, IdleConnTimeout: time.Second, ResponseHeaderTimeout: r.Timeout, MaxIdleConnsPerHost: loaders},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		if !r.streams {
			r.client.Timeout = r.Timeout
		}
	}
	res, err := r.client.Do(req)
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("%w; is a node running there? --server names another", err)
	}
	contentType := res.Header.Get("Content-Type")
	if contentType == wantType {
		return res.Body, nil
	}
	defer res.Body.Close()
	if contentType == "application/problem+json" {
		return nil, problemOf(res.StatusCode, json.NewDecoder(io.LimitReader(res.Body, maxReplyBytes)))
	}
	return nil, fmt.Errorf("%s answered %d, and not as Weir's HTTP API does; check the port and the scheme in --server", req.URL.Host, res.StatusCode)
}

func problemOf(status int, reply *json.Decoder) error {
	var problem struct{ Detail string }
	if err := reply.Decode(&problem); err != nil {
		return err
	}
	if status == http.StatusUnauthorized {
		return errors.New("the node wants a token, and this one is missing or wrong; give --admin-token, or set WEIR_ADMIN_TOKEN")
	}
	return errors.New(admin.Visible(problem.Detail))
}

func (r *remote) request(ctx context.Context, method, path string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.url()+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("--server: %w; give an address such as %s", err, defaultServer)
	}
	given := cmp.Or(server.Credential{Value: r.AdminToken, File: r.AdminTokenFile}, server.Credential{Value: r.APIToken, File: r.APITokenFile})
	list, err := given.Read()
	if tokens := access.Split(list); len(tokens) > 0 {
		req.Header.Set("Authorization", "Bearer "+tokens[0])
	}
	return req, err
}

func (r *remote) url() string {
	address := strings.TrimRight(cmp.Or(r.Server, defaultServer), "/")
	switch {
	case strings.Contains(address, "://"):
		return address
	case r.CACert != "" || r.ClientCert != "":
		return "https://" + address
	}
	return "http://" + address
}

func (r *remote) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if r.CACert != "" {
		pem, err := os.ReadFile(r.CACert)
		if err != nil {
			return nil, fmt.Errorf("--ca-cert: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-cert: %s holds no certificate; give one in PEM", r.CACert)
		}
	}
	if r.ClientCert != "" || r.ClientKey != "" {
		pair, err := tls.LoadX509KeyPair(r.ClientCert, r.ClientKey)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// keyArgument is a key on the command line.
type keyArgument string

// UnmarshalText refuses what JSON would turn into another key.
func (k *keyArgument) UnmarshalText(text []byte) error {
	if bytes.ContainsRune(text, utf8.RuneError) {
		return errors.New("the key is not UTF-8; give its digest, as sha256:HEX")
	}
	*k = keyArgument(text)
	return nil
}
