package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// patience bounds every wait. It allows for a loaded machine.
const patience = time.Minute

// A stage owns all that one contestant starts in one round.
type stage struct {
	*session
	ctx   context.Context
	label string
	dir   string
	span  time.Duration
	// hasWeir says that Weir is on the stage, in the driver or as weirServers.
	hasWeir     bool
	weirServers []*process
	processes   []*process // all that were started
	// checks look, after the round, for faults that no reply shows.
	checks []func() error
	stops  []func()
}

func (s *session) newStage(ctx context.Context, label string) (*stage, error) {
	dir, err := os.MkdirTemp(s.dir, "stage")
	if err != nil {
		return nil, err
	}
	return &stage{session: s, ctx: ctx, label: label, dir: dir, span: s.span}, nil
}

func (s *stage) onClear(stop func()) { s.stops = append(s.stops, stop) }

func (s *stage) clear() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	os.RemoveAll(s.dir)
}

func (s *stage) verify() error {
	for _, check := range s.checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) write(name, text string) (path string, err error) {
	path = filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// until waits for ready to return nil.
func (s *stage) until(ready func() error) error {
	for deadline := time.Now().Add(patience); s.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		err := ready()
		if err == nil || isExit(err) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting: %w", err)
		}
	}
	return s.ctx.Err()
}
