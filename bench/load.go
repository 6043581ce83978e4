package main

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A call takes one key or more, checks them, and fails on any reply but the expected one.
type call func(*cursor) error

// A dialer gives each caller, by its number, a call of its own.
type dialer func(caller int) call

// A system starts something that takes calls.
type system func(*stage) (dialer, error)

// A workload is who calls, and with which keys.
type workload struct {
	callers int
	keys    keyspace
	// pace is the calls a second in all. Zero means as many as are answered.
	pace int
	// collecting keeps the driver's collector running, which checks that make
	// no garbage would never start.
	collecting bool
}

var plain = workload{callers: 64, keys: keyspace{count: 10_000, width: 16}}

func (w workload) withCallers(n int) workload { w.callers = n; return w }
func (w workload) withKeys(n int) workload    { w.keys.count = n; return w }
func (w workload) withWidth(n int) workload   { w.keys.width = n; return w }
func (w workload) withPace(n int) workload    { w.pace = n; return w }
func (w workload) withSkew() workload         { w.keys.skewed = true; return w }
func (w workload) withCollector() workload    { w.collecting = true; return w }
func (w workload) withFreshKeys() workload    { return w.withKeys(0) }

// samplesPerSecond bounds the calls that are timed, since reading the clock
// costs about as much as the fastest of them.
const samplesPerSecond = 50_000

// on measures a system under the workload.
func (w workload) on(start system) measurement {
	return func(s *stage) (f figures, err error) {
		dial, err := start(s)
		if err != nil {
			return nil, err
		}
		if err := fill(s.ctx, dial, w.keys, w.keys.count); err != nil {
			return nil, err
		}
		l := w.load(dial)
		if err := l.warmUp(s.ctx, s.session.span/5); err != nil {
			return nil, err
		}
		if w.collecting {
			defer keepCollecting()()
		}
		err = s.profiled(func() error {
			f, err = l.runCosted(s)
			return err
		})
		return f, err
	}
}

// keepCollecting starts a collection now, and another a second after each ends.
func keepCollecting() (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for {
			runtime.GC()
			select {
			case <-time.After(time.Second):
			case stopped <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-stopped }
}

// fill checks keys in order, count times in all.
func fill(ctx context.Context, dial dialer, keys keyspace, count int) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range plain.callers {
		first, end := i*count/plain.callers, (i+1)*count/plain.callers
		call, cursor := dial(i), keys.counting(first)
		group.Go(func() (err error) {
			for err == nil && cursor.taken < end-first {
				if err = call(cursor); err == nil {
					err = ctx.Err()
				}
			}
			return err
		})
	}
	return await(group, 5*patience)
}

// await gives up on calls that hang. They end when the stage is cleared.
func await(group *errgroup.Group, limit time.Duration) error {
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errors.New("a call is not answered")
	}
}

// A load is a workload's callers, ready to run.
type load struct {
	workload
	calls   []call
	cursors []*cursor
	// stride is the number of calls for each one that is timed.
	stride int
}

func (w workload) load(dial dialer) *load {
	l := &load{workload: w, cursors: w.keys.cursors(w.callers), stride: 1}
	for i := range w.callers {
		l.calls = append(l.calls, dial(i))
	}
	return l
}

func (l *load) warmUp(ctx context.Context, span time.Duration) error {
	runtime.GC() // what the start left
	f, err := l.run(ctx, span)
	if err == nil && l.pace == 0 {
		l.stride = 1 + int(float64(l.callers)/f[mean]/samplesPerSecond)
	}
	return err
}

// runCosted runs for the stage's span, and adds the CPU time of a check.
func (l *load) runCosted(s *stage) (figures, error) {
	before, err := s.cpu()
	if err != nil {
		return nil, err
	}
	f, err := l.run(s.ctx, s.span)
	if err != nil {
		return nil, err
	}
	after, err := s.cpu()
	for m := range after {
		f[m] = (after[m] - before[m]) / l.checks()
	}
	return f, err
}

// checks returns the number made in the latest run.
func (l *load) checks() (checks float64) {
	for _, c := range l.cursors {
		checks += float64(c.taken)
	}
	return checks
}

// run calls until span has passed or ctx has ended.
func (l *load) run(ctx context.Context, span time.Duration) (figures, error) {
	group, ctx := errgroup.WithContext(ctx)
	samples := make([][]time.Duration, l.callers)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	for i := range l.callers {
		l.cursors[i].taken = 0
		group.Go(func() (err error) {
			samples[i], err = l.runCaller(ctx, i, start, span)
			return err
		})
	}
	if err := await(group, span+patience); err != nil {
		return nil, err
	}
	elapsed := time.Since(start).Seconds()
	runtime.ReadMemStats(&after)

	checks := l.checks()
	sorted := slices.Concat(samples...)
	slices.Sort(sorted)
	quantile := func(q float64) float64 { return sorted[int(q*float64(len(sorted)))].Seconds() }
	return figures{
		rate: checks / elapsed, mean: elapsed * float64(l.callers) / float64(len(sorted)*l.stride),
		p50: quantile(0.5), p99: quantile(0.99), p999: quantile(0.999),
		allocations: float64(after.Mallocs-before.Mallocs) / checks,
	}, nil
}

// runCaller shares nothing that is written. Under a pace it times a call from
// when it was due, so that a stall counts against every call that it delays;
// that adds the lateness of Go's timers, up to about 1 ms.
func (l *load) runCaller(ctx context.Context, caller int, start time.Time, span time.Duration) ([]time.Duration, error) {
	call, keys := l.calls[caller], l.cursors[caller]
	var samples []time.Duration
	for turn := caller; ; turn += l.callers {
		for range l.stride - 1 {
			if err := call(keys); err != nil {
				return nil, err
			}
		}
		begin := time.Since(start)
		if l.pace > 0 {
			due := time.Duration(turn) * time.Second / time.Duration(l.pace)
			time.Sleep(due - begin)
			begin = due
		}
		if err := call(keys); err != nil {
			return nil, err
		}
		end := time.Since(start)
		if samples = append(samples, end-begin); end >= span || ctx.Err() != nil {
			return samples, nil
		}
	}
}
