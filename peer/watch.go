package peer

import (
	"context"
	"time"

	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Pace is how a node sends heartbeats.
type Pace struct {
	// Beats is how long an answer may take while the member's report stays the
	// same. It is at least 1.
	Beats int
	// Busy asks the member for quick heartbeats of its own, since a takeover needs
	// every member to have found the failure.
	Busy bool
}

// maxBeats bounds what a caller may ask for.
const maxBeats = 600

// ping sends heartbeats, one for each signal on due.
func (l *Link) ping(ctx context.Context, watch pb.Peer_WatchClient) {
	for {
		select {
		case <-l.due:
		case <-ctx.Done():
			return
		}
		l.mu.Lock()
		ping := &pb.Ping{Have: l.have, Beats: uint32(l.pace.Beats), Busy: l.pace.Busy}
		l.grace = l.pace.Beats - 1
		l.mu.Unlock()
		_ = watch.Send(ping) // Recv says why a stream ended
	}
}

// nextReport reads an answer, and returns the member's current report.
func nextReport(watch pb.Peer_WatchClient, have *Report) (*Report, error) {
	pong, err := watch.Recv()
	switch {
	case err != nil:
		return nil, err
	case pong.Report != nil:
		return decodeReport(pong.Report, have)
	case have == nil:
		return nil, errMalformed
	}
	return have, nil
}

func (s *server) Watch(watch pb.Peer_WatchServer) error {
	ping, err := watch.Recv()
	if err != nil {
		return err
	}
	if !s.Handler.Greet(decodeHello(ping.Hello)) {
		return errReplaced
	}
	if !s.meant(watch.Context()) {
		return errRestarted
	}
	pings, failed := make(chan *pb.Ping), make(chan error, 1)
	go readPings(watch, pings, failed)
	silence := time.AfterFunc(SilentTicks*Beat, func() { s.waiters.dismiss(header(watch.Context(), fromHeader)) })
	defer silence.Stop()
	timer := time.NewTimer(Beat)
	defer timer.Stop()
	for sent := (*Report)(nil); ; {
		var newer <-chan struct{}
		var timeUp <-chan time.Time
		report, replaced := s.Handler.Report()
		if ping != nil && report.Version != ping.Have {
			if err := watch.Send(&pb.Pong{Report: encodeReport(report, sent)}); err != nil {
				return err
			}
			ping, sent = nil, report
		} else if ping != nil {
			timer.Reset(time.Duration(min(max(ping.Beats, 1), maxBeats)) * Beat)
			newer, timeUp = replaced, timer.C
		}
		if silence.Stop(); ping == nil { // the next one is due
			silence.Reset(SilentTicks * Beat)
		}
		select {
		case ping = <-pings:
			if ping.Busy {
				s.Handler.Hurry()
			}
		case <-newer:
		case <-timeUp:
			ping, err = nil, watch.Send(new(pb.Pong))
		case err = <-failed:
		}
		if err != nil {
			return err
		}
	}
}

// readPings ends with the stream, which ends when Watch returns.
func readPings(watch pb.Peer_WatchServer, pings chan<- *pb.Ping, failed chan<- error) {
	for {
		ping, err := watch.Recv()
		if err != nil {
			failed <- err
			return
		}
		select {
		case pings <- ping:
		case <-watch.Context().Done():
		}
	}
}
