package route_test

import (
	"testing"

	"github.com/weir/weir/internal/test/testkit"
)

func TestMain(m *testing.M) {
	testkit.SeedRapid()
	m.Run()
}
