package client

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/weir/weir"

// serverOnly is what no program should link for importing the library.
var serverOnly = []string{"github.com/envoyproxy/", "github.com/alecthomas/kong", "go.opentelemetry.io/", module + "/internal/app/cli", module + "/internal/app/server", module + "/internal/front/dashboard"}

// goTool runs the go command in dir, from the module cache alone.
func goTool(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func expectNoneLinked(t *testing.T, dir string, unwanted []string) {
	t.Helper()
	linked := goTool(t, dir, "list", "-deps", ".")
	if !strings.Contains(linked, module+"/internal/rpc/stream\n") {
		t.Fatalf("this is not the list of a program that uses the client:\n%s", linked)
	}
	for _, prefix := range unwanted {
		if strings.Contains(linked, "\n"+prefix) {
			t.Errorf("%s is linked", prefix)
		}
	}
}

func TestTheClientLinksNothingOfANode(t *testing.T) {
	t.Parallel()
	expectNoneLinked(t, ".", append([]string{"github.com/hashicorp/memberlist", module + "/internal/core/node", module + "/internal/core/store"}, serverOnly...))
}

const program = `package main

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/api"
	"github.com/weir/weir/client"
)

func main() {
	node, _ := weir.Start(context.Background(), weir.Config{})
	remote, _ := client.New(client.Config{})
	for _, limiter := range []api.Limiter{node, remote} {
		limiter.Check(context.Background(), client.Request(weir.Request{}))
	}
}
`

func TestAProgramInAnotherModuleBuilds(t *testing.T) {
	root, dir := must(filepath.Abs("..")), t.TempDir()
	// It starts from our requirements, which are the ones in the module cache.
	for name, content := range map[string][]byte{
		"go.mod":  must(os.ReadFile(filepath.Join(root, "go.mod"))),
		"go.sum":  must(os.ReadFile(filepath.Join(root, "go.sum"))),
		"main.go": []byte(program),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	goTool(t, dir, "mod", "edit", "-module=example.com/app", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	goTool(t, dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "app"))
	expectNoneLinked(t, dir, serverOnly)
}
