package node_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/core/node"
	"github.com/weir/weir/internal/test/nodetest"
)

func TestProblemsLastUntilClearedOrQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := nodetest.StartConfig(t, node.Config{})
		expect := func(want string) {
			t.Helper()
			if got := fmt.Sprint(n.Status().Problems); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		n.Raise(node.BadTLSFile, "two\nlines")
		n.RaiseFor(node.EnvoyRefused, "first", time.Minute)
		time.Sleep(59 * time.Second)
		n.RaiseFor(node.EnvoyRefused, "second", time.Minute)
		time.Sleep(59 * time.Second)
		expect(`[{envoy_refused second} {tls_file two\nlines}]`)
		time.Sleep(time.Second)
		n.Raise(node.BadTLSFile, strings.Repeat("x", 5000))
		expect("[{tls_file " + strings.Repeat("x", 1000) + "}]")
		n.Clear(node.BadTLSFile)
		expect("[]")
	})
}
