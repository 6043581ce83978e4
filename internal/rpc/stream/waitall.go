package stream

import (
	"sync"
	"sync/atomic"
	"time"
)

// turnTime is how long calls are waited for in turn.
const turnTime = 20 * time.Millisecond

// WaitAll calls wait for each of n calls that are under way. Waiting in turn adds
// no time while all goes well, and needs no goroutine. But a call that failed is
// retried only by its own wait, and a thousand retries in turn would outlast
// their deadline. So once it has taken a while, the rest wait side by side.
func WaitAll(n int, wait func(i int)) {
	if n == 1 {
		wait(0)
		return
	}
	var (
		taken  atomic.Int64
		others sync.WaitGroup
	)
	each := func(do func(i int)) {
		for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
			do(i - 1)
		}
	}
	others.Add(1)
	late := time.AfterFunc(turnTime, func() {
		defer others.Done()
		each(func(i int) { others.Go(func() { wait(i) }) })
	})
	if each(wait); !late.Stop() {
		others.Wait()
	}
}
