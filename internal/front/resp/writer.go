package resp

import (
	"net"
	"slices"
	"time"

	"github.com/weir/weir/internal/front/connlimit"
)

const (
	// earlyBytes is about what it takes to keep an answer, beside its own bytes.
	earlyBytes = 64
	// writeTime is how long a client may leave our write blocked. One that sends a
	// huge pipeline before it reads would otherwise wait for ever, as we do for it.
	writeTime = 10 * time.Second
)

// writer sends answers in the order of their commands, which are numbered from 0.
// What it holds counts against the server's backlog.
type writer struct {
	to      net.Conn
	backlog *connlimit.Conn

	due      uint64            // the command whose answer goes next
	early    map[uint64][]byte // answers that wait for it
	out      []byte
	deadline time.Time
}

// Send implements stream.ServerWire.
func (w *writer) Send(ids []uint64, answers [][]byte) error {
	held := 0
	for i, id := range ids {
		if id == w.due {
			w.out = append(w.out, answers[i]...)
			w.due++
			held -= w.takeEarly()
			continue
		}
		if w.early == nil {
			w.early = map[uint64][]byte{}
		}
		w.early[id] = slices.Clone(answers[i])
		held += earlyBytes + len(answers[i])
	}
	w.backlog.Hold(held + len(w.out))
	defer w.backlog.Hold(-len(w.out))
	return w.flush()
}

// takeEarly moves the answers that are now due to out, and returns what they held.
func (w *writer) takeEarly() (freed int) {
	for len(w.early) > 0 {
		answer, ok := w.early[w.due]
		if !ok {
			return freed
		}
		delete(w.early, w.due)
		w.out = append(w.out, answer...)
		w.due++
		freed += earlyBytes + len(answer)
	}
	w.early = nil // a map never shrinks
	return freed
}

func (w *writer) flush() error {
	if len(w.out) == 0 {
		return nil
	}
	// Moving the deadline costs more than reading the clock, so it moves once a second.
	if time.Until(w.deadline) < writeTime {
		w.deadline = time.Now().Add(writeTime + time.Second)
		_ = w.to.SetWriteDeadline(w.deadline) // a broken connection fails the write too
	}
	_, err := w.to.Write(w.out)
	if w.out = emptied(w.out); err != nil {
		w.backlog.Close() // or later answers could follow a half-written one
	}
	return err
}
