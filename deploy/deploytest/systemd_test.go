//go:build unix

package deploytest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/test/proctest"
)

const installed = "/usr/local/bin/weir"

func TestUnitVerifies(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{"weir.service": strings.ReplaceAll(read(t, "systemd/weir.service"), installed, proctest.Binary(t))})
	// A misspelled setting is only a warning.
	if out := tool(t, nil, "systemd-analyze", "verify", filepath.Join(dir, "weir.service")); strings.Contains(out, "weir.service") {
		t.Error(out)
	}
}

func TestUnitStartsACluster(t *testing.T) {
	t.Parallel()
	unit := strings.ReplaceAll(read(t, "systemd/weir.service"), "\\\n", " ")
	args := strings.Fields(captures(`^ExecStart=`+installed+`(.*)`, unit)[0])
	loaded := map[string]string{}
	for _, name := range captures(`^LoadCredential=(.*):`, unit) {
		loaded[name] = credentials[name]
	}
	nodes, seeds := processes(t, 3)
	var dataDirs []string
	for i, p := range nodes {
		dataDirs = append(dataDirs, t.TempDir())
		start(t, p, args, captures(`^(WEIR_.*)`, read(t, "systemd/weir.env")),
			"10.0.0.5:7072,10.0.0.6:7072,10.0.0.7:7072", strings.Join(seeds, ","),
			"10.0.0.5:7070", p.HTTP, "10.0.0.5:7071", p.GRPC, "10.0.0.5:7072", p.Gossip,
			"${STATE_DIRECTORY}", dataDirs[i], "${CREDENTIALS_DIRECTORY}", folder(t, loaded),
			"/etc/weir", folder(t, map[string]string{"policies.yaml": read(t, "docker/config/policies.yaml")}))
	}
	exercise(t, nodes, dataDirs)
}
