package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/config/watch"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/policy"
)

// source is a setting that lives in files. A load that fails changes nothing.
type source struct {
	flag string
	// problem is raised while the files fail to load.
	problem node.ProblemKind
	paths   []string
	load    func() error
}

// sourcesOf lists the settings that c takes from files. Their first load comes
// before the node starts, and fills in what it starts with.
func (s *Server) sourcesOf(c *Config) []source {
	credential := func(flag string, problem node.ProblemKind, from Credential, set func(string) error) source {
		return source{flag, problem, []string{from.File}, func() error {
			text, err := from.Read()
			if err != nil {
				return err
			}
			return set(text)
		}}
	}
	all := []source{
		{"--policies", node.BadPolicyFile, []string{c.PolicyFile}, s.loadPolicies},
		{"--envoy-config", node.BadEnvoyFile, []string{c.EnvoyConfig}, s.loadDomains},
		credential("--secret-file", node.BadSecretFile, c.Secret, s.setSecret),
		credential("--api-token-file", node.BadAPITokenFile, c.APIToken, s.guard.SetAPIToken),
		credential("--admin-token-file", node.BadAdminTokenFile, c.AdminToken, s.guard.SetAdminToken),
		{"--tls-cert, --tls-key or --tls-client-ca", node.BadTLSFile, []string{c.TLS.Cert, c.TLS.Key, c.TLS.ClientCA}, s.certificates.load},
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
	case err == nil:
		s.node.SetPolicies(set)
	}
	return err
}

func (s *Server) loadDomains() error {
	warnings, err := s.domains.Load(s.config.EnvoyConfig)
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
	if s.node != nil && err == nil {
		s.node.TrackInline(s.domains.Policies())
		s.node.Clear(node.EnvoyUnknownDomain) // the next call raises it again, if it still holds
	}
	return err
}

func (s *Server) setSecret(text string) error {
	if s.node == nil {
		s.config.Node.Secret = text
		return nil
	}
	if s.config.Node.Gossip == "" {
		return nil // a node that runs alone has no use for it
	}
	return s.node.SetSecret(text)
}

// follow loads src now, and again at each change until ctx ends.
func (s *Server) follow(ctx context.Context, src source) error {
	// Watching comes first, or a change just after the load would be missed.
	whyPolling := watch.Files(ctx, src.paths, func() { s.reload(src) })
	if err := src.load(); err != nil {
		return fmt.Errorf("%s: %w", src.flag, err)
	}
	if whyPolling != nil {
		s.log.Warn("changes to these files may take 2 s to be seen", "files", src.paths, "error", whyPolling)
	}
	return nil
}

// Reload loads every file again, changed or not. One that fails is a problem of
// the node until it loads, and what it last held stays in force.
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
	switch err := src.load(); {
	case err == nil:
		if s.node.Clear(src.problem); src.problem != node.BadPolicyFile { // SetPolicies has recorded that
			s.node.Reloaded(src.flag)
		}
		s.log.Info("read again", "files", src.paths)
	case src.problem == node.BadPolicyFile:
		s.node.PolicyFailed(err) // as for an embedded node, with a count of failures
	default:
		s.node.Raise(src.problem, fmt.Sprintf("cannot load %s: %v", src.flag, err))
		s.log.Error("reload failed; the last good setting stays in force", "flag", src.flag, "error", err)
	}
}
