package grpcapi

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/api"
)

const (
	// What a batch takes while it runs: a stack, and more for each check.
	batchBytes = 8 << 10
	checkBytes = 768
	// roomTime is how long a batch waits for room. Its stream is not read
	// meanwhile, so this is less than a client takes to call a node hung.
	roomTime = 250 * time.Millisecond
)

var errNoRoom = fmt.Errorf("%w: too many batches are running, and nothing was changed; retry shortly", api.ErrUnavailable)

// running bounds the memory of the batches under way, over all connections.
type running struct{ room *semaphore.Weighted }

func newRunning(bytes int64) running { return running{semaphore.NewWeighted(bytes)} }

// reserve takes room for a batch, and waits for it up to patience.
func (r running) reserve(checks int, patience time.Duration) (release func(), _ error) {
	bytes := int64(batchBytes + checks*checkBytes)
	if !r.room.TryAcquire(bytes) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if r.room.Acquire(ctx, bytes) != nil {
			return nil, errNoRoom
		}
	}
	return func() { r.room.Release(bytes) }, nil
}
