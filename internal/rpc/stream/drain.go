package stream

import "context"

// Drain is how a stream is ended when its server shuts down. The caller is first
// told to go elsewhere, and has some time to close the stream itself.
type Drain struct {
	// Begun ends when the shutdown begins, and Over when the caller's time is up.
	Begun, Over context.Context
	// Announce tells the caller that the shutdown has begun.
	Announce func()
	// End tells it that every question which was acted on has been answered, and
	// must lead to the end of the stream.
	End func()
}

// ServeUntil is Serve for a server that may shut down. Once the drain is over,
// it drops questions unseen. It never calls Announce or End during a Send.
func ServeUntil[Q, A any](drain Drain, wire ServerWire[Q, A], handle Handler[Q, A]) error {
	s := newServer(wire, handle)
	served, drained := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(drain.Begun, func() {
		defer close(drained)
		s.betweenSends(drain.Announce)
		select {
		case <-served:
		case <-drain.Over.Done():
			s.stop()
			s.betweenSends(drain.End)
		}
	})
	err := s.serve()
	if close(served); !stop() {
		<-drained
	}
	return err
}

// accept reports whether to act on the frame being read. If so, the frame
// counts as unanswered.
func (s *server[Q, A]) accept() bool {
	s.accepting.Lock()
	defer s.accepting.Unlock()
	if !s.stopped {
		s.unanswered.Add(1)
	}
	return !s.stopped
}

// stop accepts no more frames, and waits until the earlier ones are answered.
func (s *server[Q, A]) stop() {
	s.accepting.Lock()
	s.stopped = true
	s.accepting.Unlock()
	s.unanswered.Wait()
}
