package server_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/app/server"
	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/rpc/secret"
	"github.com/weir/weir/internal/test/testkit"
)

func TestEveryBrokenFileIsAProblemUntilItIsMended(t *testing.T) {
	cert, key := testkit.Certificate(t, "localhost")
	good := map[node.ProblemKind]string{
		node.BadPolicyFile: "policies: {p: {limits: [{limit: 1, per: 1s}]}}", node.BadEnvoyFile: "domain: shop",
		node.BadSecretFile: secret.Generate(), node.BadAPITokenFile: "api", node.BadAdminTokenFile: "root", node.BadTLSFile: cert,
	}
	dir := t.TempDir()
	put := func(kind node.ProblemKind, text string) string {
		return replace(t, filepath.Join(dir, string(kind)), text)
	}
	file := func(kind node.ProblemKind) string { return put(kind, good[kind]) }
	s := start(t, server.Config{
		Node:       node.Config{Name: "a"},
		PolicyFile: file(node.BadPolicyFile), EnvoyConfig: file(node.BadEnvoyFile), Secret: server.Credential{File: file(node.BadSecretFile)},
		APIToken: server.Credential{File: file(node.BadAPITokenFile)}, AdminToken: server.Credential{File: file(node.BadAdminTokenFile)},
		TLS: server.TLSFiles{Cert: file(node.BadTLSFile), Key: put("key", key)},
	})
	until(t, "a healthy start", func() bool { return len(s.Node().Cluster(t.Context()).Problems) == 0 })
	for kind := range good {
		put(kind, "")
		s.Reload()
		own, all := s.Node().Status().Problems, s.Node().Cluster(t.Context()).Problems
		if len(own) != 1 || own[0].Kind != kind || len(all) != 1 || !strings.HasPrefix(all[0], "a cannot load ") {
			t.Errorf("%s is broken: %q, %q", kind, own, all)
		}
		file(kind)
		s.Reload()
		if all := s.Node().Cluster(t.Context()).Problems; len(all) > 0 {
			t.Errorf("%s is mended: %q", kind, all)
		}
	}
}
