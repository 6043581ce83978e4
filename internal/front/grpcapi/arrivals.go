package grpcapi

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// arrivalTime is how long a call may take to send its request.
	arrivalTime = 10 * time.Second
	// maxArriving bounds the calls that have yet to, over all connections.
	maxArriving = 4096
)

// arrivals bounds the calls whose request has not arrived. gRPC would keep each
// one's goroutine and half-sent message for as long as its connection lives.
// At a bound the oldest is cancelled, so that slow calls lock no one out.
type arrivals struct {
	most int
	// mostBytes bounds what the server reads, from all connections, while a call
	// waits. gRPC does not tell how much it holds, but it cannot be more than that.
	mostBytes int64
	patience  time.Duration

	mu   sync.Mutex
	read int64
	// A call that has ended meanwhile stays until its turn, which does no harm.
	waiting *simplelru.LRU[*arrival, struct{}]
	timed   bool // a timer is set for the oldest call, or an earlier one
}

type arrival struct {
	cancel context.CancelFunc
	began  time.Time
	read   int64 // the server's count when it began
}

type arrivalKey struct{}

func newArrivals(most int, mostBytes int64, patience time.Duration) *arrivals {
	waiting, _ := simplelru.NewLRU[*arrival, struct{}](most+1, nil) // fails only for a size under 1
	return &arrivals{most: most, mostBytes: mostBytes, patience: patience, waiting: waiting}
}

// expect returns the context for a new call, which must be passed to arrived in time.
func (a *arrivals) expect(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	call := &arrival{cancel: cancel, began: time.Now()}
	a.mu.Lock()
	defer a.mu.Unlock()
	call.read = a.read
	a.waiting.Add(call, struct{}{})
	a.cancelWhile(func(*arrival) bool { return a.waiting.Len() > a.most })
	a.setTimer()
	return context.WithValue(ctx, arrivalKey{}, call)
}

func (a *arrivals) arrived(ctx context.Context) {
	call := ctx.Value(arrivalKey{}).(*arrival)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting.Remove(call)
}

func (a *arrivals) count(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.read += int64(bytes)
	a.cancelWhile(func(oldest *arrival) bool { return a.read-oldest.read > a.mostBytes })
}

func (a *arrivals) setTimer() {
	if oldest, _, ok := a.waiting.GetOldest(); ok && !a.timed {
		a.timed = true
		time.AfterFunc(a.patience-time.Since(oldest.began), a.expire)
	}
}

func (a *arrivals) expire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancelWhile(func(oldest *arrival) bool { return time.Since(oldest.began) >= a.patience })
	a.timed = false
	a.setTimer()
}

func (a *arrivals) cancelWhile(over func(oldest *arrival) bool) {
	for {
		oldest, _, ok := a.waiting.GetOldest()
		if !ok || !over(oldest) {
			return
		}
		a.waiting.Remove(oldest)
		oldest.cancel()
	}
}
