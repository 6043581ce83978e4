package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxBodyBytes = 4 << 20
	// A request this small needs no room: the bound on connections covers it,
	// so a plain check takes no lock here and never waits.
	smallBody = 8 << 10
)

var (
	errTooLarge = problemf(http.StatusRequestEntityTooLarge, "body: is over 4 MiB; split the batch")
	errTooSlow  = problemf(http.StatusRequestTimeout, "body: arrived too slowly, and nothing was charged; send it again")
	errNoRoom   = problemf(http.StatusServiceUnavailable,
		"body: too many large requests are in flight, and nothing was charged; retry shortly, or send smaller batches")
)

// bodies bounds the memory of the requests in flight. Room is taken as bytes
// arrive, not as they are announced.
type bodies struct {
	room *semaphore.Weighted
	// patience is how long a client may take over sending a body, or over
	// reading an answer, while others wait for its room.
	patience time.Duration
	pool     sync.Pool

	mu sync.Mutex
	// onClient has the bodies that hold room and wait on their client, and
	// since when. One that waits on the node is never cut off.
	onClient map[*body]time.Time
}

func newBodies(room int64, patience time.Duration) *bodies {
	all := &bodies{room: semaphore.NewWeighted(room), patience: patience, onClient: map[*body]time.Time{}}
	all.pool.New = func() any { return &body{all: all} }
	return all
}

// body is one request's buffer, which its answer reuses, and its claim to room.
type body struct {
	buf        []byte
	all        *bodies
	w          http.ResponseWriter
	size, held int
}

// read returns the body of r, which the handler must release.
func (all *bodies) read(w http.ResponseWriter, r *http.Request) (*body, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	b := all.pool.Get().(*body)
	b.w = w
	err := b.fill(r.Body)
	if b.stopClock(); err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

func (b *body) fill(from io.Reader) error {
	for {
		b.startClock()
		b.buf = slices.Grow(b.buf, 512)
		n, readErr := from.Read(b.buf[len(b.buf):cap(b.buf)])
		if b.buf = b.buf[:len(b.buf)+n]; len(b.buf) > maxBodyBytes {
			return errTooLarge
		}
		switch {
		case errors.Is(readErr, os.ErrDeadlineExceeded):
			return errTooSlow
		case readErr != nil && !errors.Is(readErr, io.EOF):
			return invalidf("body: %v; send it again, whole", readErr)
		}
		if err := b.grow(n); err != nil || readErr != nil {
			return err
		}
	}
}

// reply sends the answer.
func (b *body) reply(answer []byte) {
	b.buf = append(answer, '\n') //nolint:gocritic // answer is b.buf, grown.
	b.startClock()
	_, _ = b.w.Write(b.buf) // A client that has gone cannot be told.
	b.stopClock()
}

// grow takes n more bytes of room, and waits a while for it if need be.
func (b *body) grow(n int) error {
	if b.size += n; b.size <= smallBody || n == 0 {
		return nil
	}
	need := int64(b.size - b.held)
	if !b.all.room.TryAcquire(need) {
		b.stopClock() // this wait is not the client's fault
		if !b.all.await(need) {
			return errNoRoom
		}
	}
	b.held = b.size
	return nil
}

// await tries twice, since a client that has only just stalled is not yet slow.
func (all *bodies) await(need int64) bool {
	for range 2 {
		all.cutOffSlow()
		ctx, cancel := context.WithTimeout(context.Background(), all.patience)
		err := all.room.Acquire(ctx, need)
		if cancel(); err == nil {
			return true
		}
	}
	return false
}

// cutOffSlow fails the reads and writes of slow clients, whose handlers then
// release their room. None of those can return while we have the lock, so each
// ResponseWriter is still its own.
func (all *bodies) cutOffSlow() {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	for b, since := range all.onClient {
		if now.Sub(since) >= all.patience {
			control := http.NewResponseController(b.w)
			// These fail only on a connection that is closed already.
			_, _ = control.SetReadDeadline(now), control.SetWriteDeadline(now)
		}
	}
}

// startClock leaves a running clock alone, so a trickle of bytes gains nothing.
func (b *body) startClock() {
	if b.held > 0 {
		b.all.mu.Lock()
		defer b.all.mu.Unlock()
		if _, running := b.all.onClient[b]; !running {
			b.all.onClient[b] = time.Now()
		}
	}
}

func (b *body) stopClock() {
	if b.held > 0 {
		b.all.mu.Lock()
		defer b.all.mu.Unlock()
		delete(b.all.onClient, b)
	}
}

func (b *body) release() {
	if b.held > 0 {
		b.all.room.Release(int64(b.held))
	}
	if cap(b.buf) <= 2*smallBody {
		*b = body{buf: b.buf[:0], all: b.all}
		b.all.pool.Put(b)
	}
}
