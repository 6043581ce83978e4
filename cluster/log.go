package cluster

import (
	"context"
	"log"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// warnings turns the lines of memberlist's log that an operator must act on into
// words that say how. The log is the only place where memberlist tells of them.
// Its wording is no API, so a test provokes each line that this file looks for.
var warnings = []struct{ sign, msg string }{
	{"no installed keys could decrypt", "gossip refused: the other node has a different secret; give every node the same one"},
	{"encryption is configured but remote state is not encrypted", "gossip refused: the other side has no secret, or is not a Weir node; give every node the same secret"},
	{"remote state is encrypted and encryption is not configured", "gossip refused: the other node has a secret and this one has none; give every node the same one"},
	{"over TCP but UDP probes failed", "a member answers gossip over TCP but not UDP; if this goes on, open the gossip port for both"},
}

// A logger limits warnings, and reads memberlist's log.
type logger struct {
	*slog.Logger
	closed context.Context

	mu     sync.Mutex
	warned map[string]*rate.Sometimes // by message; those are constants, so this is bounded
}

func newLogger(closed context.Context, to *slog.Logger) *logger {
	return &logger{Logger: to, closed: closed, warned: make(map[string]*rate.Sometimes)}
}

// warn logs each message at most once a minute.
func (l *logger) warn(msg string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.warned[msg] == nil {
		l.warned[msg] = &rate.Sometimes{Interval: time.Minute}
	}
	l.warned[msg].Do(func() { l.Warn(msg, args...) })
}

func (l *logger) standard() *log.Logger { return log.New(l, "", 0) }

// Write takes one line of memberlist's log.
func (l *logger) Write(p []byte) (int, error) {
	if l.closed.Err() == nil { // what follows Close is only the noise of closed sockets
		l.read(strings.TrimSpace(string(p)))
	}
	return len(p), nil
}

func (l *logger) read(line string) {
	l.Debug("gossip", "detail", line)
	for _, w := range warnings {
		if strings.Contains(line, w.sign) {
			l.warn(w.msg, "detail", line)
			return
		}
	}
}
