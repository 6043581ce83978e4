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

var build func() (string, error)

// Main runs the tests, and then removes the binary.
func Main(m *testing.M) {
	var dir string
	build = sync.OnceValues(func() (path string, err error) {
		if dir, err = os.MkdirTemp("", "weir-proctest"); err != nil {
			return "", err
		}
		path = filepath.Join(dir, "weir")
		out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "github.com/weir/weir/cmd/node").CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("building weir: %w\n%s", err, out)
		}
		return path, nil
	})
	m.Run() // the testing package exits with its code
	os.RemoveAll(dir)
}

// Binary returns the path of the weir command, which the first call builds.
func Binary(t testing.TB) string {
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
