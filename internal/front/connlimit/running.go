package connlimit

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/api"
)

// What a batch takes while it runs: a stack, and more for each check.
const (
	BatchBytes = 8 << 10
	CheckBytes = 768
)

// roomTime is how long a batch waits for room. Its stream is not read meanwhile,
// so this is less than a client takes to call a node hung.
const roomTime = 250 * time.Millisecond

var errNoRoom = fmt.Errorf("%w: too many batches are running, and nothing was changed; retry shortly", api.ErrUnavailable)

// Running bounds the memory of the batches under way, over all connections. Each
// caller takes a copy, and the copies share the bound.
type Running struct {
	room *semaphore.Weighted
	// refused is set from a wait that failed until a reservation succeeds, so that
	// a frame of batches waits only once.
	refused bool
}

// NewRunning returns a Running of at most so many bytes.
func NewRunning(bytes int64) Running { return Running{room: semaphore.NewWeighted(bytes)} }

// Reserve takes room for a batch, and may wait a moment for it.
func (r *Running) Reserve(checks int) (release func(), _ error) {
	room, bytes := r.room, int64(BatchBytes+checks*CheckBytes)
	if r.refused = !room.TryAcquire(bytes) && (r.refused || !r.await(bytes)); r.refused {
		return nil, errNoRoom
	}
	return func() { room.Release(bytes) }, nil
}

func (r *Running) await(bytes int64) bool {
	ctx, cancel := context.WithTimeout(context.Background(), roomTime)
	defer cancel()
	return r.room.Acquire(ctx, bytes) == nil
}
