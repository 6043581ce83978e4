package peer

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/rpc/stream"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Beat is the period of heartbeats, and of a node's ticks.
//
// Timeouts count the node's own ticks, not time. A node that was paused or
// starved has not ticked, and so does not blame the others for its own absence.
const Beat = 100 * time.Millisecond

const (
	// SilentTicks is how long a member may leave heartbeats unanswered.
	SilentTicks = 5
	// connectTicks is how long a connection may take to bring its first answer.
	connectTicks = 20
	// frameTicks is how long a frame may take, with the largest partition in it.
	frameTicks = 100

	// The pause between connections grows to maxRedial, which is within the time
	// that a restarted node waits to be called. After lostTicks it is lostRedial.
	minRedial  = 20 * time.Millisecond
	maxRedial  = 250 * time.Millisecond
	lostTicks  = 300
	lostRedial = 2 * time.Second
)

// Dialer is what a node's links have in common.
type Dialer struct {
	// Hello is what each link says, with its own To.
	Hello       Hello
	Credentials credentials.TransportCredentials
	Dial        func(ctx context.Context, addr string) (net.Conn, error)
	// Changed is called when a link's State has. It must not block.
	Changed func()
	// MaxInFlight bounds the operations on their way to one member.
	MaxInFlight int
}

// Link is this node's connection to one boot of another, redialled until Close.
type Link struct {
	dialer *Dialer
	to     cluster.Member
	stop   context.CancelFunc
	done   chan struct{}
	open   atomic.Pointer[session] // nil while there is none
	// refused says that the last dial found no one listening.
	refused atomic.Bool
	due     chan struct{} // a heartbeat is to be sent

	mu     sync.Mutex
	state  State
	hangUp context.CancelFunc // ends the current connection
	waited int                // ticks that it has gone unanswered
	pace   Pace
	have   uint64 // the version of the member's report
	grace  int    // ticks for which the heartbeat that is out may still go unanswered
}

// State is what a link knows of its member.
type State struct {
	// Report is the member's latest, or nil if it is silent.
	Report *Report
	// Last is its latest even so, or nil if it has never answered.
	Last *Report
	// Missed counts the ticks for which an answer is overdue.
	Missed int
	// Tried says that a first connection has succeeded or failed.
	Tried bool
	// Restarted says that a later boot of the same node is at its address.
	Restarted bool
}

// Link starts a link to a member.
func (d *Dialer) Link(to cluster.Member) *Link {
	ctx, stop := context.WithCancel(context.Background())
	l := &Link{dialer: d, to: to, stop: stop, done: make(chan struct{}), due: make(chan struct{}, 1), hangUp: func() {}, pace: Pace{Beats: 1}}
	go l.run(ctx)
	return l
}

// Member returns the member at the other end.
func (l *Link) Member() cluster.Member { return l.to }

// State returns what the link knows now.
func (l *Link) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Close ends the link, and fails what is in flight on it.
func (l *Link) Close() {
	l.stop()
	<-l.done
}

// Tick counts one of the node's ticks, and expires operations due by it.
func (l *Link) Tick(tick int64, pace Pace) {
	if s := l.open.Load(); s != nil {
		s.tick(tick)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pace = pace; l.grace >= pace.Beats {
		l.grace = 0
		l.beat() // in place of the slow one that is out
		return
	}
	if l.grace > 0 {
		l.grace--
		return
	}
	l.state.Missed++
	l.waited++
	if l.state.Missed == SilentTicks && l.state.Report != nil || l.waited == connectTicks {
		// A new connection beats waiting out TCP's backoff on the old one.
		l.state.Report = nil
		l.hangUp()
	}
	if l.state.Missed == SilentTicks {
		l.dialer.Changed()
	}
}

// Forward sends an operation, which expires at the given tick. It never blocks.
func (l *Link) Forward(op *Op, deadline int64) (*stream.Call[Answer], error) {
	s := l.open.Load()
	if s == nil {
		return nil, stream.ErrUnsent
	}
	return s.caller.Go(*op, deadline)
}

// Connected reports whether there is a connection to send on.
func (l *Link) Connected() bool { return l.open.Load() != nil }

// Replicate sends a frame and fills in a receipt for each transfer. It fails
// if the member falls silent. Only one goroutine may call it.
func (l *Link) Replicate(f *Frame, receipts []custody.Receipt) error {
	s := l.open.Load()
	if s == nil {
		return stream.ErrUnsent
	}
	return s.replicate(f, receipts)
}

// Ask puts an operator's question to the member.
func (l *Link) Ask(ctx context.Context, question []byte) ([]byte, error) {
	s := l.open.Load()
	if s == nil {
		return nil, stream.ErrUnsent
	}
	ctx, done := s.call(ctx)
	defer done()
	reply, err := s.client.Ask(ctx, &pb.Text{Json: question})
	return reply.GetJson(), err
}

// Copy is Handler.Copy at the member.
func (l *Link) Copy(ctx context.Context, req CopyRequest) ([]byte, Status) {
	s := l.open.Load()
	if s == nil {
		return nil, Moved
	}
	ctx, done := s.call(ctx)
	defer done()
	reply, err := s.client.Copy(ctx, &pb.CopyRequest{Partition: uint32(req.Partition), Block: req.Block, Accounts: req.Accounts, Policy: []byte(req.Policy)})
	if err != nil {
		return nil, Unknown
	}
	return reply.Block, Status(min(reply.Status, uint32(Unsupported)))
}

func (l *Link) run(ctx context.Context) {
	defer close(l.done)
	for pause := minRedial; ; pause = min(2*pause, maxRedial) {
		began := time.Now()
		code := status.Code(l.connect(ctx))
		restarted := code == status.Code(errRestarted)
		replaced := restarted || code == status.Code(errReplaced)
		l.ended(replaced || l.refused.Swap(false), restarted)
		if state := l.State(); state.Report != nil && time.Since(began) > maxRedial {
			pause = minRedial
		} else if replaced || state.Missed > lostTicks {
			pause = lostRedial
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (l *Link) began(hangUp context.CancelFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp, l.waited = hangUp, 0
}

func (l *Link) heard(report *Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state.Report != report {
		l.dialer.Changed()
	}
	l.state, l.waited, l.have = State{Report: report, Last: report, Tried: true}, 0, report.Version
	l.beat()
}

func (l *Link) beat() {
	select {
	case l.due <- struct{}{}:
	default:
	}
}

// ended notes the end of a connection. If no one listens at the address, or
// another boot does, there is no need to wait for the member's silence.
func (l *Link) ended(dead, restarted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if dead && l.state.Missed < SilentTicks || !l.state.Tried || restarted {
		l.dialer.Changed()
	}
	l.state.Tried, l.state.Restarted, l.grace = true, restarted, 0
	if dead {
		l.state.Report, l.state.Missed = nil, max(l.state.Missed, SilentTicks)
	}
}
