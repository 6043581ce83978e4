package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/app/tracing"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/front/envoy"
)

type serveCommand struct {
	HTTP        string        `group:"API" default:"127.0.0.1:7070" help:"Address of the HTTP API; empty for none."`
	GRPC        string        `group:"API" default:"127.0.0.1:7071" help:"Address of the gRPC API; empty for none."`
	RESP        string        `group:"API" placeholder:"ADDRESS" help:"Address of the Redis protocol, for Redis clients and the Node and Python packages. Off by default."`
	Monitor     string        `group:"API" placeholder:"ADDRESS" help:"Address for probes and metrics alone, with no TLS and no token. Off by default."`
	IETFHeaders bool          `group:"API" help:"Also send the RateLimit and RateLimit-Policy fields of ${ietf_draft}."`
	Drain       time.Duration `group:"API" default:"500ms" help:"How long to go on serving at shutdown, after /readyz starts to fail."`

	Policies string   `group:"Limits" placeholder:"FILE" help:"Policy file, loaded again when it changes. Without one, the policy \"default\" allows 60 a minute."`
	Memory   byteSize `group:"Limits" placeholder:"SIZE" help:"Budget for all usage, backups included. The default is 512MiB. It is lowered to fit the process's memory limit."`
	DataDir  string   `group:"Limits" default:"weir-data" help:"Folder in which usage is saved; empty for none."`

	Gossip    string        `group:"Cluster" default:"127.0.0.1:7072" help:"Address for membership, UDP and TCP; empty to run alone."`
	Peer      string        `group:"Cluster" placeholder:"ADDRESS" help:"Address for traffic between nodes. The default is the gossip port + 1."`
	Advertise string        `group:"Cluster" placeholder:"ADDRESS" help:"Where other nodes reach this one, if not at the bound address."`
	Join      []string      `group:"Cluster" placeholder:"ADDRESS" help:"Gossip addresses or DNS names of other nodes, retried for ever."`
	Name      string        `group:"Cluster" placeholder:"NAME" help:"This node's name. The default is the host name and gossip port."`
	Cluster   string        `group:"Cluster" default:"weir" help:"Nodes with different cluster names never join."`
	Zone      string        `group:"Cluster" placeholder:"NAME" help:"The nodes that may fail with this one. Backups go to another zone."`
	Stateless bool          `group:"Cluster" help:"Hold no keys, and send each check straight to its holder. Needs --join."`
	Recovery  time.Duration `group:"Cluster" default:"1m" help:"How long on_failure: deny goes on denying where usage was lost."`

	Secret         string `group:"Security" placeholder:"SECRET" help:"Encrypts and authenticates the cluster; needed beyond loopback. \"weir keygen\" makes one."`
	SecretFile     string `group:"Security" placeholder:"FILE" help:"File that holds the secret, loaded again when it changes."`
	APIToken       string `group:"Security" placeholder:"TOKEN" help:"Bearer token for the API; needed beyond loopback."`
	APITokenFile   string `group:"Security" placeholder:"FILE" help:"File that holds the API token, loaded again when it changes."`
	AdminToken     string `group:"Security" placeholder:"TOKEN" help:"Bearer token for reset, override, assign, grant and all that shows keys."`
	AdminTokenFile string `group:"Security" placeholder:"FILE" help:"File that holds the admin token, loaded again when it changes."`
	NoAuth         bool   `group:"Security" help:"Serve the API beyond loopback without a token."`
	TLSCert        string `group:"Security" placeholder:"FILE" help:"Serve the API over TLS with this PEM certificate, loaded again when it changes."`
	TLSKey         string `group:"Security" placeholder:"FILE" help:"The certificate's private key."`
	TLSClientCA    string `group:"Security" placeholder:"FILE" help:"Admit only callers with a certificate from this authority."`

	Webhook       string `group:"Events" placeholder:"URL" help:"Where to post an event when a key reaches a limit's notify threshold. Every node needs it."`
	WebhookSecret string `group:"Events" placeholder:"SECRET" help:"Signs the events. \"weir keygen\" makes one."`

	EnvoyConfig          string `group:"Envoy" placeholder:"DIR" help:"Serve Envoy's rate limit service from these envoyproxy/ratelimit files, loaded again when they change."`
	EnvoyResponseHeaders bool   `group:"Envoy" help:"Have Envoy add RateLimit-Limit, -Remaining and -Reset to responses, and Retry-After to denials."`
	EnvoyCalendarMonths  bool   `group:"Envoy" help:"Count a month by the calendar, in UTC, and not as 30 days."`

	LogLevel  slog.Level `group:"Logs" default:"info" help:"debug, info, warn or error."`
	LogFormat string     `group:"Logs" default:"text" enum:"text,json" help:"text or json."`
}

// Validate is called by kong.
func (cmd *serveCommand) Validate() error {
	switch {
	case cmd.Recovery <= 0:
		return errors.New("--recovery must be above zero, such as 1m")
	case cmd.Drain < 0:
		return errors.New("--drain cannot be negative; use 0s for none")
	}
	return nil
}

func (cmd *serveCommand) Run(c *console) error {
	// Before the start, so that an early signal cannot kill a half-joined node.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	config := cmd.config(c.err)
	var err error
	if config.Node.Memory, err = fitBudget(config.Node.Memory, memoryLimits(), config.Node.Logger); err != nil {
		return err
	}
	limitMemory(config.Node.Memory)
	defer runtime.KeepAlive(ballast(config.Node.Memory))
	config.Tracer = tracing.FromEnvironment(config.Node.Logger)
	srv, err := server.Start(config)
	if err != nil {
		return err
	}
	printBanner(c.out, srv, &config)
	go func() {
		for {
			select {
			case <-hangups:
				srv.Reload()
			case <-ctx.Done():
				return
			}
		}
	}()
	return srv.Run(ctx)
}

func (cmd *serveCommand) config(logs io.Writer) server.Config {
	return server.Config{
		Node: node.Config{
			Name:          cmd.Name,
			Gossip:        cmd.Gossip,
			Peer:          cmd.Peer,
			Advertise:     cmd.Advertise,
			Join:          strings.Fields(strings.Join(cmd.Join, " ")), // "a, b," is two addresses
			Memory:        int64(cmd.Memory),
			DataDir:       cmd.DataDir,
			Cluster:       cmd.Cluster,
			Zone:          cmd.Zone,
			Stateless:     cmd.Stateless,
			Recovery:      cmd.Recovery,
			Webhook:       cmd.Webhook,
			WebhookSecret: cmd.WebhookSecret,
			Logger:        cmd.logger(logs),
		},
		HTTP:        cmd.HTTP,
		GRPC:        cmd.GRPC,
		RESP:        cmd.RESP,
		Monitor:     cmd.Monitor,
		PolicyFile:  cmd.Policies,
		EnvoyConfig: cmd.EnvoyConfig,
		Envoy:       envoy.Settings{ResponseHeaders: cmd.EnvoyResponseHeaders, CalendarMonths: cmd.EnvoyCalendarMonths},
		Secret:      server.Credential{Value: cmd.Secret, File: cmd.SecretFile},
		APIToken:    server.Credential{Value: cmd.APIToken, File: cmd.APITokenFile},
		AdminToken:  server.Credential{Value: cmd.AdminToken, File: cmd.AdminTokenFile},
		NoAuth:      cmd.NoAuth,
		TLS:         server.TLSFiles{Cert: cmd.TLSCert, Key: cmd.TLSKey, ClientCA: cmd.TLSClientCA},
		IETFHeaders: cmd.IETFHeaders,
		Drain:       cmd.Drain,
	}
}

func (cmd *serveCommand) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: cmd.LogLevel}
	if cmd.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
