package resp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"runtime/debug"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/front/connlimit"
	"github.com/weir/weir/internal/rpc/plain"
	"github.com/weir/weir/internal/rpc/stream"
)

const (
	// maxStrangerBytes bounds a command from a client that has not shown its token.
	maxStrangerBytes = 64 << 10
	// keptBytes is the largest buffer that a connection keeps between commands.
	keptBytes = 64 << 10
)

var (
	errPanic = errors.New("internal error; the node's log has the details")
	// errFrameEnd says that the next command has yet to arrive.
	errFrameEnd = errors.New("end of frame")
)

// A session is one connection, served as a stream. Its frames are the commands that
// arrived together: they are begun one after another, and answered in one write.
type session struct {
	*Server
	conn    net.Conn
	counted *connlimit.Conn
	writer

	// attended ends when the client goes away or the server drains. It interrupts
	// only the checks that asked to wait.
	attended context.Context
	abandon  context.CancelFunc

	// The rest belongs to the goroutine that reads.
	reader   *plain.Reader
	scanner  scanner
	running  connlimit.Running
	inFrame  bool   // a command of this frame has been read
	answers  []byte // of this frame
	draft    draft
	result   api.Result
	token    string
	refusal  error // why the token does not open the API
	lingers  bool  // the latest command may wait for minutes
	resp3    bool
	inMulti  bool
	quitting bool
}

// A command is the words that a client sent, or why they cannot be read.
type command struct {
	words []string
	err   error
}

func newSession(server *Server, conn net.Conn, counted *connlimit.Conn) *session {
	s := &session{Server: server, conn: conn, counted: counted, running: server.running, writer: writer{to: conn, backlog: counted}}
	s.attended, s.abandon = context.WithCancel(server.draining)
	s.reader = plain.NewReader(s, s.scanner.measure)
	s.refusal = s.guard.API("")
	return s
}

// serve answers commands until the connection ends, and calls end after the last
// answer. RESP has no way to announce a shutdown, so a drain is over as it begins.
func (s *session) serve(end func()) {
	// The client has no use for the error: it sees the connection end.
	_ = stream.ServeUntil(stream.Drain{Begun: s.draining, Over: s.draining, Announce: func() {}, End: end}, s, s.handle)
	end()
}

// Read waits for input only between frames.
func (s *session) Read(p []byte) (int, error) {
	if s.inFrame {
		return 0, errFrameEnd
	}
	return s.conn.Read(p)
}

// Recv implements stream.ServerWire.
func (s *session) Recv(each func(command)) error {
	s.counted.Received()
	s.inFrame, s.answers = false, emptied(s.answers)
	for range stream.MaxFrame {
		words, err := s.next()
		if errors.Is(err, errFrameEnd) {
			break
		}
		if _, malformed := errors.AsType[protocolError](err); malformed || errors.Is(err, plain.ErrTooLarge) {
			each(command{err: s.explain(err)})
		}
		if err != nil {
			return err
		}
		if !s.inFrame {
			// Asking for each frame makes a token's removal bite on open connections.
			s.inFrame, s.refusal = true, s.guard.API(s.token)
		}
		if len(words) > 0 {
			each(command{words: words})
		}
		if s.quitting {
			return io.EOF
		}
	}
	return nil
}

func (s *session) next() ([]string, error) {
	limit := maxCommandBytes
	if s.refusal != nil {
		limit = maxStrangerBytes
	}
	message, err := s.reader.Next(limit)
	if err != nil {
		return nil, err
	}
	return s.scanner.words(message)
}

// explain returns the last answer of a connection whose input cannot be read on.
func (s *session) explain(err error) error {
	if errors.Is(err, plain.ErrTooLarge) {
		return cmp.Or[error](s.unauthenticated(), protocolError("a command has at most 4 MiB"))
	}
	return err
}

// handle is a stream.Handler. Its answers are encoded.
func (s *session) handle(c command, now *[]byte) (later func() []byte) {
	defer s.rescue(now)
	s.lingers = false
	start, err := len(s.answers), c.err
	if err == nil {
		later, err = s.run(c.words)
	}
	if err != nil {
		s.answers = appendError(s.answers[:start], err)
	}
	*now = s.answers[start:]
	return later
}

// Lingers implements stream.Lingerer, for the command that was just handled.
func (s *session) Lingers(command) bool { return s.lingers }

// Abandon implements stream.Lingerer.
func (s *session) Abandon() { s.abandon() }

// spawn starts work that may block, and returns a function that waits for its answer.
func (s *session) spawn(checks int, work func() ([]byte, error)) (later func() []byte, _ error) {
	release, err := s.running.Reserve(checks)
	if err != nil {
		return nil, err
	}
	done := make(chan []byte, 1)
	go func() {
		defer release()
		done <- s.answerOf(work)
	}()
	return func() []byte { return <-done }, nil
}

func (s *Server) answerOf(work func() ([]byte, error)) (answer []byte) {
	defer s.rescue(&answer)
	answer, err := work()
	if err != nil {
		return appendError(nil, err)
	}
	return answer
}

// rescue, when deferred, turns a panic into a line of the log and an error.
func (s *Server) rescue(answer *[]byte) {
	if value := recover(); value != nil {
		s.logger.Error("panic in a Redis command", "panic", value, "stack", string(debug.Stack()))
		*answer = appendError(nil, errPanic)
	}
}

// emptied returns buf for use again, unless it has grown large.
func emptied(buf []byte) []byte {
	if cap(buf) > keptBytes {
		return nil
	}
	return buf[:0]
}
