// Package weirtest gives a test a limiter whose clock it moves, so that a month
// passes in a millisecond.
package weirtest

import (
	"context"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/policy"
)

// Limiter is a real node that runs alone. Its clock stands still until Advance.
type Limiter struct {
	*weir.Node
	clock *config.Clock
}

// New returns a limiter whose clock shows midnight UTC on 1 January 2030. It is
// shut down when the test ends. Nil policies mean the default one.
func New(t testing.TB, policies *policy.Set) *Limiter {
	t.Helper()
	return NewAt(t, policies, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
}

// NewAt is New with the clock at another time.
func NewAt(t testing.TB, policies *policy.Set, now time.Time) *Limiter {
	t.Helper()
	clock := config.NewClock(now)
	node, err := weir.Start(t.Context(), weir.Config{Policies: policies, Clock: clock})
	if err != nil {
		t.Fatalf("starting a limiter: %v", err)
	}
	t.Cleanup(func() { _ = node.Shutdown(context.Background()) }) // only a disk could fail it
	return &Limiter{node, clock}
}

// Policies returns the policies in the text of a policy file, or fails the test.
func Policies(t testing.TB, text string) *policy.Set {
	t.Helper()
	set, err := policy.Parse([]byte(text))
	if err != nil {
		t.Fatalf("reading the policies: %v", err)
	}
	return set
}

// Now returns the time on the limiter's clock.
func (l *Limiter) Now() time.Time { return l.clock.Now() }

// Advance moves the clock forwards, in one step. Checks that wait see only the time
// after it. It panics if d is negative.
func (l *Limiter) Advance(d time.Duration) {
	if d < 0 {
		panic("weirtest: the clock cannot go backwards")
	}
	l.clock.Advance(d)
}
