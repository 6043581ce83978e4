//go:build unix

package deploytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
	"github.com/weir/weir/policy"
)

func imageEnv(t *testing.T) []string { return captures(`^ENV (.*)`, read(t, "docker/Dockerfile")) }

func TestImageRunsAlone(t *testing.T) {
	t.Parallel()
	dockerfile := read(t, "docker/Dockerfile")
	if release := captures(`^go (\d+\.\d+)`, read(t, "../go.mod"))[0]; !strings.Contains(dockerfile, "FROM golang:"+release+" ") {
		t.Errorf("the image is not built with Go %s", release)
	}
	p := proctest.New(t)
	env := append(imageEnv(t), "WEIR_GOSSIP=", "WEIR_PEER=", "WEIR_API_TOKEN="+credentials["api-token"])
	start(t, p, nil, env, append(ownPorts(p), "=/data", "="+t.TempDir())...)
	probe(t, p, captures(`^HEALTHCHECK .*"http://127.0.0.1:7070(/\w+)"`, dockerfile)[0])
	expect(t, p, "api-token", "/v1/check", http.StatusOK)
	p.Terminate()
}

type composeService struct {
	Build       struct{ Context, Dockerfile string }
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Type, Source, Target string }
}

func TestCompose(t *testing.T) {
	t.Parallel()
	dotEnv := []string{"WEIR_SECRET=" + credentials["secret"], "WEIR_API_TOKEN=" + credentials["api-token"], "WEIR_ADMIN_TOKEN=" + credentials["admin-token"]}
	var file struct {
		Services map[string]composeService
		Networks map[string]struct {
			IPAM struct {
				Config []struct{ Gateway netip.Addr }
			}
		}
	}
	must(t, json.Unmarshal([]byte(tool(t, dotEnv, "docker-compose", "-f", "../docker/compose.yaml", "config", "--format=json")), &file))
	policies, err := policy.Load("../docker/config/policies.yaml")
	must(t, err)
	if subnets := file.Networks["default"].IPAM.Config; len(subnets) != 1 || !policies.Routes().Trusts(subnets[0].Gateway) {
		t.Errorf("a proxy on the host, which comes from the gateway of %v, is not trusted", subnets)
	}

	nodes, seeds := processes(t, len(file.Services))
	var names, dataDirs []string
	for i, seed := range seeds {
		names = append(names, fmt.Sprintf("weir-%d:7072", i+1), seed)
	}
	for i, p := range nodes {
		service := file.Services[fmt.Sprint("weir-", i+1)]
		_, err := os.Stat(service.Build.Context + "/" + service.Build.Dockerfile)
		must(t, err)
		env, moves := imageEnv(t), slices.Concat(names, ownPorts(p))
		for name, value := range service.Environment {
			env = append(env, name+"="+value)
		}
		for _, v := range service.Volumes {
			if v.Type == "volume" {
				v.Source = t.TempDir()
				dataDirs = append(dataDirs, v.Source)
			}
			moves = append(moves, "="+v.Target, "="+v.Source)
		}
		start(t, p, service.Command, env, moves...)
	}
	exercise(t, nodes, dataDirs)
}
