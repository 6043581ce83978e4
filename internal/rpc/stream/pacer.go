package stream

import (
	"runtime"
	"time"
)

// lateBeats is how many late beats make a tick.
const lateBeats = 4

// Pacer paces the timeouts by which a process takes another for gone. They count
// ticks and not time, so that a process which is itself paused or starved does
// not blame the other. It sleeps afresh for each beat, so the beats missed in a
// pause are never made up. One goroutine uses it.
type Pacer struct {
	period time.Duration
	timer  *time.Timer
	set    time.Time
	late   int
}

// NewPacer returns a Pacer whose beats are at least a period apart.
func NewPacer(period time.Duration) *Pacer {
	return &Pacer{period: period, timer: time.NewTimer(period)}
}

// Wait waits for the next beat. It returns false if done is closed first.
func (p *Pacer) Wait(done <-chan struct{}) bool {
	p.set = time.Now()
	p.timer.Reset(p.period)
	select {
	case <-p.timer.C:
	case <-done:
		return false
	}
	// A timer puts this goroutine ahead of those that are ready to run. The
	// other side's answers queue behind them, so a beat must too.
	runtime.Gosched()
	return true
}

// Tick reports whether that beat counts. One that came late shows that answers
// may be lying unread, so it takes several of those.
func (p *Pacer) Tick() bool {
	if p.late++; time.Since(p.set) >= p.period*3/2 && p.late < lateBeats {
		return false
	}
	p.late = 0
	return true
}
