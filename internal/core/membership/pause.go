package membership

import (
	"sync/atomic"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/peer"
)

const (
	// safeGap is the longest that a node can be paused without the others
	// taking it for silent.
	safeGap = (peer.SilentTicks - 2) * peer.Beat
	// doubtBeats is time enough to hear the others' reports again.
	doubtBeats = 2
	// maxDoubtBeats ends a doubt that pause after pause keeps up, so that a node
	// that is merely starved still answers.
	maxDoubtBeats = 6
)

// PauseWatch keeps a holder that was paused from answering out of date: its
// backup may have taken over meanwhile. The slack rule would bound the harm, but
// not keep its peeks and denials true.
type PauseWatch struct {
	// doubtFrom is the monotonic time from which to doubt; 0 means never.
	doubtFrom atomic.Int64
	last      int64 // the time of the last beat
	left      int   // beats without a pause that the doubt still needs
	spent     int   // beats since it began
}

// Start is the first beat.
func (w *PauseWatch) Start(now algo.Time) {
	w.last = now.Mono
	w.Beat(now)
}

// Doubts reports whether the node may have just been paused. Any goroutine may call it.
func (w *PauseWatch) Doubts(now algo.Time) bool {
	from := w.doubtFrom.Load()
	return from != 0 && now.Mono >= from
}

// Beat says that the node is running. One goroutine calls it, once a beat.
func (w *PauseWatch) Beat(now algo.Time) {
	if w.left = max(w.left-1, 0); now.Mono-w.last >= int64(safeGap) {
		w.left = doubtBeats
	}
	if w.last = now.Mono; w.left == 0 {
		w.spent = 0
		w.doubtFrom.Store(now.Mono + int64(safeGap))
	} else if w.spent++; w.spent > maxDoubtBeats {
		w.doubtFrom.Store(0)
	}
}
