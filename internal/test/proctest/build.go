//go:build unix

// Package proctest runs real weir processes on loopback, for tests. A package
// that uses it calls Main from its TestMain.
package proctest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	// The go command caches a test's result until what it imports changes.
	_ "github.com/weir/weir/internal/app/cli"
)

// releasedCommit is the last release, which wrote format version 1.
const releasedCommit = "1bd4fd5"

var build, buildReleased func() (string, error)

// Main runs the tests, and then removes the binaries.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-proctest")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	build = sync.OnceValues(func() (string, error) { return compile(".", filepath.Join(dir, "weir")) })
	buildReleased = sync.OnceValues(func() (string, error) {
		// In a subfolder, git would archive only that.
		extract := exec.Command("sh", "-ec", `mkdir "$1"; git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$1"`, releasedCommit, filepath.Join(dir, "source"))
		if out, err := extract.CombinedOutput(); err != nil {
			return "", fmt.Errorf("extracting the release: %w\n%s", err, out)
		}
		return compile(filepath.Join(dir, "source"), filepath.Join(dir, "released"))
	})
	m.Run() // the testing package exits with its code
}

func compile(module, to string) (string, error) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", to, "github.com/weir/weir/cmd/node")
	cmd.Dir = module
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building weir: %w\n%s", err, out)
	}
	return to, nil
}

// Released returns the path of the last release's weir command, which the first
// call builds from git history. Without that, it skips the test.
func Released(t testing.TB) string {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		t.Skipf("needs commit %s in git history", releasedCommit)
	}
	return built(t, buildReleased)
}

// Binary returns the path of the weir command, which the first call builds.
func Binary(t testing.TB) string {
	t.Helper()
	return built(t, build)
}

func built(t testing.TB, build func() (string, error)) string {
	t.Helper()
	if build == nil {
		t.Fatal("call proctest.Main from this package's TestMain")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
