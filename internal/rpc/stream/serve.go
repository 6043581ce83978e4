package stream

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
)

// maxWaitingFrames bounds the frames of one stream that have answers still to
// come. Past it the stream is not read, and the other side's queue fills.
const maxWaitingFrames = 1024

// ServerWire is the answering end of an open stream. Neither method is called
// concurrently with itself.
type ServerWire[Q, A any] interface {
	// Recv reads one frame and passes on its questions in order.
	Recv(each func(question Q)) error
	// Send writes one frame. It must not keep the slices.
	Send(ids []uint64, answers []A) error
}

// Handler fills in a question's zero answer without blocking, or returns a function
// that waits for the answer. That function is called exactly once.
type Handler[Q, A any] func(question Q, answer *A) (later func() A)

// Lingerer is a ServerWire with questions that may take minutes. Each of those is
// answered by itself, so that it holds up no other. The handler must bound them.
type Lingerer[Q any] interface {
	Lingers(question Q) bool
	// Abandon says that the stream has ended, so that they should too.
	Abandon()
}

// Serve answers questions until the stream ends, and then waits for the
// answers still to come. A caller that does not read stalls only its own stream.
func Serve[Q, A any](wire ServerWire[Q, A], handle Handler[Q, A]) error {
	return newServer(wire, handle).serve()
}

func newServer[Q, A any](wire ServerWire[Q, A], handle Handler[Q, A]) *server[Q, A] {
	lingerer, _ := wire.(Lingerer[Q])
	return &server[Q, A]{
		lingerer: lingerer,
		wire:     wire,
		handle:   handle,
		sending:  make(chan struct{}, 1),
		waiting:  make(chan struct{}, maxWaitingFrames),
	}
}

func (s *server[Q, A]) serve() error {
	defer s.unanswered.Wait()
	if s.lingerer != nil {
		defer s.lingerer.Abandon()
	}
	each := s.each
	for {
		err := s.wire.Recv(each)
		// What was read before an error has been acted on, so it is answered too.
		s.answer()
		if err = cmp.Or(s.broken, err); errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

type server[Q, A any] struct {
	wire     ServerWire[Q, A]
	handle   Handler[Q, A]
	lingerer Lingerer[Q]   // may be nil
	sending  chan struct{} // a lock; a channel, since it is held while a write blocks
	waiting  chan struct{}

	accepting sync.Mutex // orders unanswered.Add before the Wait that follows stopped
	stopped   bool
	// unanswered counts the frames that were accepted and have answers to come.
	unanswered sync.WaitGroup

	// These belong to the goroutine that reads.
	broken   error // why a write failed
	next     uint64
	accepted bool // the frame being read
	ids      []uint64
	answers  []A // its spare room is zeroed
	slow     []slowAnswer[A]
}

type slowAnswer[A any] struct {
	id   uint64
	wait func() A
}

func (s *server[Q, A]) each(question Q) {
	if s.accepted = s.accepted || s.broken == nil && s.accept(); !s.accepted {
		return
	}
	// The answer is written in its place, since copying a large one is slow.
	n := len(s.answers)
	s.answers = slices.Grow(s.answers, 1)[:n+1]
	later := s.handle(question, &s.answers[n])
	if later != nil {
		s.answers = slices.Delete(s.answers, n, n+1)
	}
	switch {
	case later == nil:
		s.ids = append(s.ids, s.next)
	case s.lingerer != nil && s.lingerer.Lingers(question):
		id := s.next
		s.unanswered.Go(func() { _ = s.send([]uint64{id}, []A{later()}) }) // a broken stream fails the next Recv too
	default:
		s.slow = append(s.slow, slowAnswer[A]{s.next, later})
	}
	// A frame of tiny questions must not pile up answers of many times its size.
	if s.next++; len(s.ids)+len(s.slow) == MaxFrame {
		s.answer()
	}
}

// answer deals with the questions that each has gathered.
func (s *server[Q, A]) answer() {
	if s.accepted {
		s.answerLater()
		s.broken, s.accepted = s.answerNow(), false
		s.unanswered.Done()
	}
}

// answerNow waits for a write that is out even if it has nothing to send, so
// that slow answers too cannot pile up for a caller that does not read.
func (s *server[Q, A]) answerNow() error {
	err := s.send(s.ids, s.answers)
	clear(s.answers)
	s.ids, s.answers = s.ids[:0], s.answers[:0]
	return err
}

// answerLater gives a frame's slow answers one goroutine and one write.
func (s *server[Q, A]) answerLater() {
	if len(s.slow) == 0 {
		return
	}
	slow := s.slow
	s.slow = make([]slowAnswer[A], 0, len(slow))
	s.waiting <- struct{}{}
	s.unanswered.Go(func() {
		defer func() { <-s.waiting }()
		ids, answers := make([]uint64, len(slow)), make([]A, len(slow))
		WaitAll(len(slow), func(i int) { ids[i], answers[i] = slow[i].id, slow[i].wait() })
		_ = s.send(ids, answers) // a broken stream fails the next Recv too
	})
}

func (s *server[Q, A]) send(ids []uint64, answers []A) (err error) {
	s.betweenSends(func() {
		if len(ids) > 0 {
			err = s.wire.Send(ids, answers)
		}
	})
	return err
}

func (s *server[Q, A]) betweenSends(do func()) {
	s.sending <- struct{}{}
	defer func() { <-s.sending }()
	do()
}
