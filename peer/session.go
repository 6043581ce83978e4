package peer

import (
	"context"
	"errors"
	"math"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/stream"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

const (
	toHeader   = "weir-to"
	fromHeader = "weir-from"

	// A partition travels in one message, whatever its size.
	maxMessage = math.MaxInt32
	// A fixed window spares the pings by which gRPC would size it.
	window = 4 << 20
)

// session is one connection and its streams. They share its fate, so that a
// member that answers heartbeats can also be replicated to.
type session struct {
	life   context.Context // carries the headers too
	client pb.PeerClient
	hangUp context.CancelFunc
	caller *stream.Caller[Op, Answer]
	frames pb.Peer_ReplicateClient
	frame  pb.Frame
	// waiting has a token for each call to Queue.
	waiting chan struct{}
	// patience counts down the ticks for the frame that is out; 0 means none.
	patience atomic.Int32
}

// connect runs one connection until it fails or is hung up.
func (l *Link) connect(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer hangUp()
	l.began(hangUp)

	conn, err := grpc.NewClient("passthrough:///"+l.to.Peer,
		grpc.WithTransportCredentials(l.dialer.Credentials),
		grpc.WithContextDialer(l.dial), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec.Proto), grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return err
	}
	defer conn.Close()
	client := pb.NewPeerClient(conn)
	ctx = metadata.AppendToOutgoingContext(ctx,
		toHeader, strconv.FormatUint(l.to.ID, 10), fromHeader, strconv.FormatUint(l.dialer.Hello.From.ID, 10))

	watch, err := client.Watch(ctx)
	if err != nil {
		return err
	}
	hello := l.dialer.Hello
	hello.To = l.to
	_ = watch.Send(&pb.Ping{Hello: encodeHello(hello)}) // Recv says why a stream ended
	report, err := nextReport(watch, nil)
	if err != nil {
		return err
	}
	ops, opsErr := client.Forward(ctx)
	frames, framesErr := client.Replicate(ctx)
	if err := errors.Join(opsErr, framesErr); err != nil {
		return err
	}
	s := &session{life: ctx, client: client, hangUp: hangUp, caller: stream.NewCaller[Op, Answer](l.dialer.MaxInFlight), frames: frames}
	s.waiting = make(chan struct{}, MaxWaiting)
	workers.Go(func() { _ = s.caller.Run(&callerWire{stream: ops}, hangUp) })
	workers.Go(func() { l.ping(ctx, watch) })
	l.open.Store(s)
	defer l.open.Store(nil)

	for err == nil {
		l.heard(report)
		report, err = nextReport(watch, report)
	}
	return err
}

// dial makes a connection that drops its unsent data when it is closed. The
// system would otherwise go on sending it, and a reset that was given up during
// a split would take effect when the split heals.
func (l *Link) dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := l.dialer.Dial(ctx, addr)
	l.refused.Store(errors.Is(err, syscall.ECONNREFUSED))
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // fails only on a connection that is already broken
	}
	return conn, err
}

func (s *session) replicate(f *Frame, receipts []custody.Receipt) (err error) {
	s.patience.Store(frameTicks)
	defer func() {
		if s.patience.Store(0); err != nil {
			s.hangUp()
		}
	}()
	f.encode(&s.frame)
	err = s.frames.Send(&s.frame)
	for _, t := range s.frame.Transfers {
		t.Records = nil // they are the caller's, and may be large
	}
	s.frame.ResetVT()
	if err != nil {
		return err
	}
	m, err := s.frames.Recv()
	if err != nil {
		return err
	}
	return decodeReceipts(m, receipts)
}

// tick expires operations, and gives up on a member that answers heartbeats but
// not a frame, since changes would pile up behind it.
func (s *session) tick(tick int64) {
	s.caller.Expire(tick)
	if left := s.patience.Load(); left > 0 && s.patience.CompareAndSwap(left, left-1) && left == 1 {
		s.hangUp()
	}
}

// call returns a context for one call, which ends with ctx or with the session.
func (s *session) call(ctx context.Context) (context.Context, func()) {
	call, cancel := context.WithCancel(s.life)
	stop := context.AfterFunc(ctx, cancel)
	return call, func() { stop(); cancel() }
}

type callerWire struct {
	stream  pb.Peer_ForwardClient
	ops     opsEncoder
	answers pb.Answers
}

func (w *callerWire) Send(ops []Op) error { return w.stream.Send(w.ops.encode(ops)) }

func (w *callerWire) Recv(deliver func(uint64, Answer)) error {
	w.answers.ResetVT()
	if err := w.stream.RecvMsg(&w.answers); err != nil {
		return err
	}
	for _, m := range w.answers.Answers {
		deliver(m.Id, decodeAnswer(m))
	}
	return nil
}
