package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/config/watch"
	"github.com/weir/weir/policy"
)

// source is a setting that lives in files. A load that fails changes nothing.
type source struct {
	flag  string
	paths []string
	load  func() error
}

// sourcesOf lists the settings that c takes from files. Their first load comes
// before the node starts, and fills in what it starts with.
func (s *Server) sourcesOf(c *Config) []source {
	credential := func(flag string, from Credential, set func(string) error) source {
		return source{flag, []string{from.File}, func() error {
			text, err := from.Read()
			if err != nil {
				return err
			}
			return set(text)
		}}
	}
	all := []source{
		{"--policies", []string{c.PolicyFile}, s.loadPolicies},
		{"--envoy-config", []string{c.EnvoyConfig}, s.loadDomains},
		credential("--secret-file", c.Secret, s.setSecret),
		credential("--api-token-file", c.APIToken, s.guard.SetAPIToken),
		credential("--admin-token-file", c.AdminToken, s.guard.SetAdminToken),
		{"--tls-cert, --tls-key or --tls-client-ca", []string{c.TLS.Cert, c.TLS.Key, c.TLS.ClientCA}, s.certificates.load},
	}
	for i := range all {
		all[i].paths = slices.DeleteFunc(all[i].paths, func(path string) bool { return path == "" })
	}
	return slices.DeleteFunc(all, func(src source) bool { return len(src.paths) == 0 })
}

func (s *Server) loadPolicies() error {
	set, err := policy.Load(s.config.PolicyFile)
	switch {
	case s.node == nil:
		s.config.Node.Policies = set
	case err != nil:
		s.node.PolicyFailed(err)
		return nil // the node reports it
	default:
		s.node.SetPolicies(set)
	}
	return err
}

func (s *Server) loadDomains() error {
	err := s.domains.Load(s.config.EnvoyConfig)
	if s.node != nil {
		s.node.TrackInline(s.domains.Policies())
	}
	return err
}

func (s *Server) setSecret(text string) error {
	if s.node == nil {
		s.config.Node.Secret = text
		return nil
	}
	return s.node.SetSecret(text)
}

// follow loads src now, and again at each change until ctx ends.
func (s *Server) follow(ctx context.Context, src source) error {
	// Watching comes first, or a change just after the load would be missed.
	watchErr := watch.Files(ctx, src.paths, func() { s.reload(src) })
	if err := src.load(); err != nil {
		return fmt.Errorf("%s: %w", src.flag, err)
	}
	if watchErr != nil {
		return fmt.Errorf("%s: %w", src.flag, watchErr)
	}
	return nil
}

// Reload loads every file again, changed or not. One that fails is logged, and
// what it last held stays in force.
func (s *Server) Reload() {
	for _, src := range s.sources {
		s.reload(src)
	}
}

func (s *Server) reload(src source) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.node == nil {
		return // the start failed
	}
	if err := src.load(); err != nil {
		s.log.Error("reload failed; the last good setting stays in force", "flag", src.flag, "error", err)
		return
	}
	s.log.Info("read again", "files", src.paths)
}
