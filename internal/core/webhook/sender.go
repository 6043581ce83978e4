package webhook

import (
	"context"
	"iter"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	workers = 8
	// A pass over the waiting events ends after this many failures in a row: the
	// receiver is down. The pause before the next then doubles, up to maxPause.
	maxFailures        = 2 * workers
	minPause, maxPause = 250 * time.Millisecond, 30 * time.Second
	// An event that failed rests for a quarter of its age, within these bounds. So
	// one that the receiver refuses holds up no others.
	minRest, maxRest = time.Second, 10 * time.Minute
)

// Source has the events of the keys that a node holds.
type Source interface {
	// Waiting yields those that have not been delivered.
	Waiting() iter.Seq[Event]
	Delivered(Event)
	// Now returns the wall time, as events have it.
	Now() int64
}

// Sender delivers events until each has been accepted. The zero value is ready.
type Sender struct {
	mu    sync.Mutex
	state State
	// resting has the time of the next try, by an event's id.
	resting  map[string]time.Time
	failures int // in a row
}

// State is how the deliveries are going.
type State struct {
	Delivered, Failed uint64
	// Oldest is the wall time of the oldest event that the last pass left waiting, or zero.
	Oldest int64
	// Err is why the last try that failed did so.
	Err error
}

// State returns how the deliveries are going.
func (s *Sender) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Run delivers until ctx ends. With no receiver, it only notes that events wait.
func (s *Sender) Run(ctx context.Context, from Source, to *Receiver) {
	if s.resting = make(map[string]time.Time); to != nil {
		defer to.client.CloseIdleConnections()
	}
	for pause := minPause; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if down := s.pass(ctx, from, to); down {
			pause = min(2*pause, maxPause)
		} else {
			pause = minPause
		}
	}
}

// pass tries each event that is due, and reports whether the receiver is down.
func (s *Sender) pass(ctx context.Context, from Source, to *Receiver) (down bool) {
	var (
		posts  errgroup.Group
		oldest int64
	)
	leave := func(e *Event) { // needs the lock
		if oldest == 0 || e.At < oldest {
			oldest = e.At
		}
	}
	posts.SetLimit(workers)
	began := time.Now()
	maps.DeleteFunc(s.resting, func(_ string, next time.Time) bool { return !next.After(began) })
	s.failures = 0
	for e := range from.Waiting() {
		s.mu.Lock()
		_, resting := s.resting[e.ID()]
		if down = to == nil || s.failures >= maxFailures || ctx.Err() != nil; down || resting {
			leave(&e)
		}
		s.mu.Unlock()
		if down {
			break
		}
		if resting {
			continue
		}
		posts.Go(func() error {
			now := from.Now()
			err := to.post(ctx, &e, time.Unix(0, now))
			if err == nil {
				from.Delivered(e)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.note(&e, time.Duration(now-e.At), err); err != nil {
				leave(&e)
			}
			return nil
		})
	}
	_ = posts.Wait() // none fails
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Oldest = oldest
	return down
}

// note needs the lock.
func (s *Sender) note(e *Event, age time.Duration, err error) {
	if err == nil {
		s.state.Delivered, s.failures = s.state.Delivered+1, 0
		return
	}
	s.state.Failed, s.state.Err, s.failures = s.state.Failed+1, err, s.failures+1
	s.resting[e.ID()] = time.Now().Add(min(max(age/4, minRest), maxRest))
}
