package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/policy"
)

const (
	devNodes = 3
	freePort = "127.0.0.1:0"
)

type devCommand struct {
	HTTP string        `env:"-" default:"${default_server}" help:"The first node's HTTP address, on loopback. Everything else takes a free port."`
	For  time.Duration `env:"-" placeholder:"TIME" help:"Stop after this long. The default is to run until Ctrl-C."`
}

func (devCommand) Help() string {
	return "The nodes run in this process with made-up policies and customers. They need no token, and write nothing to disk."
}

func (cmd *devCommand) Run(c *console) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	running, ctx := errgroup.WithContext(ctx)
	servers, err := cmd.start(c, func(s *server.Server) { running.Go(func() error { return s.Run(ctx) }) })
	if err != nil {
		stop()
		_ = running.Wait() // the first error is the cause
		return err
	}
	if cmd.For > 0 {
		defer time.AfterFunc(cmd.For, stop).Stop()
	}
	var nodes []api.Limiter
	for _, s := range servers {
		nodes = append(nodes, s.Node())
	}
	printDevBanner(c, servers)
	sendSample(ctx, nodes)
	return running.Wait()
}

func (cmd *devCommand) start(c *console, run func(*server.Server)) (servers []*server.Server, err error) {
	policies, err := policy.Parse(samplePolicies)
	if err != nil {
		return nil, err
	}
	// Its own secret keeps the cluster apart from any other on this machine.
	config := server.Config{HTTP: cmd.HTTP, GRPC: freePort, Node: node.Config{
		Policies: policies, Gossip: freePort, Secret: secret.Generate(),
		Logger: slog.New(slog.NewTextHandler(c.err, &slog.HandlerOptions{Level: slog.LevelError})),
	}}
	for i := range devNodes {
		config.Node.Name = fmt.Sprint("dev-", i+1)
		s, err := server.Start(config)
		if err != nil {
			return nil, err
		}
		run(s)
		servers = append(servers, s)
		config.HTTP, config.Node.Join = freePort, []string{servers[0].Node().Self().Gossip}
	}
	return servers, nil
}

func printDevBanner(c *console, servers []*server.Server) {
	address, flag := servers[0].HTTPAddr(), ""
	if address != defaultServer {
		flag = " --server " + address
	}
	fmt.Fprintf(c.out, "A cluster of %d is running, with sample traffic. Ctrl-C stops it.\n", len(servers))
	for _, s := range servers {
		fmt.Fprintf(c.out, "  %s  HTTP %s  gRPC %s\n", s.Node().Self().Name, s.HTTPAddr(), s.GRPCAddr())
	}
	fmt.Fprintf(c.out, "Try:\n  weir status%s\n  weir top%[1]s\n  weir inspect mallory%[1]s\nDashboard: http://%s/\n", flag, address)
}
