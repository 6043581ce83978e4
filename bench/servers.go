package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"

	"github.com/weir/weir"
	"github.com/weir/weir/client"
)

// buildWeir builds the real command, with its own module's dependencies.
func buildWeir(ctx context.Context, dir string) (string, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir/weir").Output()
	if err != nil {
		return "", fmt.Errorf("finding Weir's source: %w; run this command in its bench folder", err)
	}
	path := filepath.Join(dir, "weir")
	build := exec.CommandContext(ctx, "go", "build", "-C", string(bytes.TrimSpace(root)), "-buildvcs=false", "-o", path, "./cmd/node")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Weir: %w\n%s", err, out)
	}
	return path, nil
}

// servers describes a cluster of Weir processes.
type servers struct {
	nodes    int
	policies string
	// secure turns on the cluster's secret, the API's token and TLS.
	secure bool
	envoy  bool
	args   []string
}

// A cluster is running servers.
type cluster struct {
	stage   *stage
	args    []string
	token   string
	tls     *tls.Config
	members []member
}

type member struct {
	*process
	endpoint
	gossip string
}

func (v servers) start(s *stage) (*cluster, error) {
	policies, err := s.write("policies.yaml", v.policies)
	if err != nil {
		return nil, err
	}
	c := &cluster{stage: s, args: append([]string{"--policies", policies}, v.args...)}
	if v.envoy {
		path, err := s.write("envoy.yaml", envoyFile)
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, "--envoy-config", path)
	}
	if v.secure {
		if err := c.secure(); err != nil {
			return nil, err
		}
	}
	s.hasWeir = true
	s.checks = append(s.checks, func() error {
		return c.each(func(status weir.Status) error { return sound(status, false) })
	})
	for range v.nodes {
		if err := c.grow(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// grow starts one more node, and waits until all have settled.
func (c *cluster) grow() error {
	addrs, err := freeAddrs(4)
	if err != nil {
		return err
	}
	m, name := member{endpoint: endpoint{addrs[0], addrs[1]}, gossip: addrs[2]}, fmt.Sprint("n", len(c.members))
	args := append([]string{"--name", name, "--http", m.http, "--grpc", m.grpc, "--gossip", m.gossip, "--peer", addrs[3]}, c.args...)
	if len(c.members) > 0 {
		args = append(args, "--join", c.members[0].gossip)
	}
	cmd, err := c.command(name, args)
	if err != nil {
		return err
	}
	if m.process, err = c.stage.spawn(cmd); err != nil {
		return err
	}
	c.members, c.stage.weirServers = append(c.members, m), append(c.stage.weirServers, m.process)
	return c.settle()
}

func (c *cluster) command(name string, args []string) (*exec.Cmd, error) {
	if c.stage.profile != "" {
		path, err := c.stage.profilePath(name)
		return role("weir", append([]string{path}, args...)...), err
	}
	binary, err := c.stage.weirBinary()
	return exec.Command(binary, args...), err
}

func (c *cluster) settle() error {
	return c.stage.until(func() error {
		return c.each(func(status weir.Status) error { return settled(status, len(c.members)) })
	})
}

// each judges every member's status.
func (c *cluster) each(judge func(weir.Status) error) error {
	for _, m := range c.members {
		status, err := c.status(m)
		if err != nil {
			return errors.Join(err, m.ended())
		}
		if err := judge(status); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) status(m member) (status weir.Status, err error) {
	req, err := http.NewRequestWithContext(c.stage.ctx, http.MethodGet, "http://"+m.http+"/v1/status", nil)
	if err != nil {
		return status, err
	}
	if c.tls != nil {
		req.URL.Scheme = "https"
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	web := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: c.tls, DisableKeepAlives: true}}
	resp, err := web.Do(req)
	if err != nil {
		return status, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return status, fmt.Errorf("%s: %s", req.URL, resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&status)
	return status, err
}

func (c *cluster) client() (*client.Client, error) {
	config := client.Config{Token: c.token, TLS: c.tls}
	for _, m := range c.members {
		config.Addrs = append(config.Addrs, m.grpc)
	}
	limiter, err := client.New(config)
	if err != nil {
		return nil, err
	}
	c.stage.onClear(func() { limiter.Close() })
	return limiter, limiter.Ready(c.stage.ctx)
}

func (v servers) client(s *stage) (*client.Client, error) {
	c, err := v.start(s)
	if err != nil {
		return nil, err
	}
	return c.client()
}

// checks goes through the Go client.
func (v servers) checks(s *stage) (dialer, error) {
	limiter, err := v.client(s)
	return checksOn(true, limiter), err
}

// pings is the floor of the client's stream: calls that the node answers unread.
func (v servers) pings(s *stage) (dialer, error) {
	limiter, err := v.client(s)
	return everyCaller(func(keys *cursor) error {
		keys.next()
		return limiter.Ready(background)
	}), err
}

func (v servers) batches(size int, atomic bool) system {
	return func(s *stage) (dialer, error) {
		limiter, err := v.client(s)
		return batchesOn(limiter, size, atomic), err
	}
}

func batchesOn(limiter weir.Limiter, size int, atomic bool) dialer {
	return func(int) call {
		batch := make([]weir.Request, size)
		return func(keys *cursor) error {
			for i := range batch {
				batch[i] = weir.Request{Policy: policyName, Key: keys.next()}
			}
			results, err := limiter.Batch(background, batch, atomic)
			if err == nil && len(results) != size {
				return fmt.Errorf("wrong reply: %d results for %d checks", len(results), size)
			}
			for i := 0; err == nil && i < size; i++ {
				err = expect(true, &results[i])
			}
			return err
		}
	}
}

// first starts the cluster, and returns a member's addresses.
func (v servers) first(s *stage) (endpoint, error) {
	c, err := v.start(s)
	if err != nil {
		return endpoint{}, err
	}
	return c.members[0].endpoint, nil
}

// An endpoint is where a server of any kind listens.
type endpoint struct{ http, grpc string }

// A host starts a server.
type host func(*stage) (endpoint, error)
