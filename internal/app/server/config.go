package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/weir/weir/internal/app/tracing"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/access"
	"github.com/weir/weir/internal/front/envoy"
)

// Config describes a whole server. Its errors name the command's flags.
type Config struct {
	// Node describes the node. Start fills in its Policies and Secret
	// where they are given below. Its Logger is the whole server's.
	Node node.Config
	// HTTP, GRPC and RESP are the API's addresses. Port 0 picks a free port, and an
	// empty address turns that API off.
	HTTP, GRPC, RESP string
	// Monitor, if set, is an address for probes and metrics alone, without TLS.
	Monitor string
	// PolicyFile is loaded again whenever it changes, as all files here are.
	PolicyFile string
	// EnvoyConfig, a directory or a file, turns on Envoy's rate limit service.
	EnvoyConfig string
	Envoy       envoy.Settings

	Secret, APIToken, AdminToken Credential
	// NoAuth lets the API listen beyond loopback without an APIToken.
	NoAuth bool
	TLS    TLSFiles

	// Tracer, if set, traces the HTTP and gRPC APIs. The server's Shutdown ends it.
	Tracer *tracing.Tracer

	IETFHeaders bool
	// Drain is how long Shutdown goes on serving after /readyz starts to fail,
	// for load balancers to notice.
	Drain time.Duration
}

// Credential is a secret or a token, given directly or in a file.
type Credential struct{ Value, File string }

func (c Credential) given() bool { return c.File != "" || len(access.Split(c.Value)) > 0 }

// Read returns the credential, which is never empty if it comes from a file.
func (c Credential) Read() (string, error) {
	if c.File == "" {
		return c.Value, nil
	}
	data, err := os.ReadFile(c.File)
	if err != nil {
		return "", err
	}
	text := strings.TrimPrefix(string(data), "\uFEFF") // as some editors save it
	if len(access.Split(text)) == 0 {
		return "", fmt.Errorf("%s is empty; fill it with the output of `weir keygen`", c.File)
	}
	return text, nil
}

// addresses are the API's, resolved. One that is off is nil.
type addresses struct{ http, grpc, resp, monitor *net.TCPAddr }

func (a addresses) loopback() bool {
	return onLoopback(a.http) && onLoopback(a.grpc) && onLoopback(a.resp)
}

func onLoopback(addr *net.TCPAddr) bool { return addr == nil || addr.IP.IsLoopback() }

// check refuses what is unsafe or contradictory, before anything is bound. It
// returns the addresses that it judged, so that no name is resolved twice.
func (c *Config) check() (addrs addresses, err error) {
	for flag, credential := range map[string]Credential{"--secret": c.Secret, "--api-token": c.APIToken, "--admin-token": c.AdminToken} {
		if credential.Value != "" && credential.File != "" {
			return addrs, fmt.Errorf("%s and %[1]s-file are both set; remove one", flag)
		}
	}
	if c.NoAuth && c.APIToken.given() {
		return addrs, errors.New("--no-auth and --api-token are both set; remove one")
	}
	if err := c.TLS.check(); err != nil {
		return addrs, err
	}
	if addrs.http, err = c.resolveAPI("--http", c.HTTP); err != nil {
		return addrs, err
	}
	if addrs.resp, err = c.resolveAPI("--resp", c.RESP); err != nil {
		return addrs, err
	}
	if addrs.monitor, err = resolve("--monitor", c.Monitor); err != nil { // it needs no token
		return addrs, err
	}
	addrs.grpc, err = c.resolveAPI("--grpc", c.GRPC)
	return addrs, err
}

func resolve(flag, address string) (*net.TCPAddr, error) {
	if address == "" {
		return nil, nil
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give an address such as 127.0.0.1:7070", flag, err)
	}
	return addr, nil
}

func (c *Config) resolveAPI(flag, address string) (*net.TCPAddr, error) {
	addr, err := resolve(flag, address)
	if !onLoopback(addr) && !c.APIToken.given() && !c.NoAuth {
		return nil, fmt.Errorf("%s %s is beyond loopback, where anyone could spend any key's quota; "+
			"set --api-token (`weir keygen` makes one), or --no-auth if the network is trusted", flag, address)
	}
	return addr, err
}
