package peer

import (
	"context"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/stream"
	pb "github.com/weir/weir/proto/weir/peer/v1"
)

// Handler is the node behind a server.
type Handler interface {
	// Greet says that a member has connected.
	Greet(from cluster.Member)
	// Report returns the node's report, and a channel that is closed once there
	// is a newer one.
	Report() (*custody.Report, <-chan struct{})
	// Serve is a stream.Handler. It must not keep op.
	Serve(op *Op) (Answer, func() Answer)
	// Receive applies a frame, and fills in a receipt for each transfer.
	Receive(from custody.ID, f *Frame, receipts []Receipt) error
	// Answer replies to an operator's question.
	Answer(question []byte) ([]byte, error)
}

// ServerConfig describes the node behind a server.
type ServerConfig struct {
	Self        cluster.Member
	Partitions  int
	Definitions *store.Definitions
	Credentials credentials.TransportCredentials
	Handler     Handler
}

// NewServer returns a gRPC server of the peer protocol.
func NewServer(cfg ServerConfig) *grpc.Server {
	s := grpc.NewServer(
		grpc.Creds(cfg.Credentials), grpc.ForceServerCodecV2(codec.Proto), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxConcurrentStreams(16), grpc.ConnectionTimeout(connectTicks*Beat),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		// Heartbeats keep a live connection busy; this reaps those of the vanished.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 15 * time.Second, Timeout: 15 * time.Second, MaxConnectionIdle: time.Minute}))
	pb.RegisterPeerServer(s, &server{ServerConfig: cfg})
	return s
}

type server struct {
	pb.UnimplementedPeerServer
	ServerConfig
}

var errReplaced = status.Error(codes.FailedPrecondition, "another boot answers at this address")

func header(ctx context.Context, name string) uint64 {
	values := append(metadata.ValueFromIncomingContext(ctx, name), "")
	id, _ := strconv.ParseUint(values[0], 10, 64) // zero is no node's id
	return id
}

func (s *server) meant(ctx context.Context) bool { return header(ctx, toHeader) == s.Self.ID }

func (s *server) Watch(watch pb.Peer_WatchServer) error {
	ping, err := watch.Recv()
	if err != nil {
		return err
	}
	// A call for an earlier boot of this name is how a restarted node finds its
	// cluster. A call for another name is from a stranger at a reused address.
	if from := DecodeMember(ping.From); from.ID != 0 && ping.ToName == s.Self.Name {
		s.Handler.Greet(from)
	}
	if !s.meant(watch.Context()) {
		return errReplaced
	}
	timer := time.NewTimer(Beat)
	defer timer.Stop()
	for err == nil {
		if err = watch.Send(s.pong(watch.Context(), ping.Have, timer)); err == nil {
			ping, err = watch.Recv()
		}
	}
	return err
}

func (s *server) pong(ctx context.Context, have uint64, timer *time.Timer) *pb.Pong {
	report, newer := s.Handler.Report()
	if report.Version == have {
		timer.Reset(Beat)
		select {
		case <-newer:
			report, _ = s.Handler.Report()
		case <-timer.C:
			return new(pb.Pong)
		case <-ctx.Done():
		}
	}
	return &pb.Pong{Report: encodeReport(report)}
}

func (s *server) Forward(ops pb.Peer_ForwardServer) error {
	if !s.meant(ops.Context()) {
		return errReplaced
	}
	return stream.Serve(&serverWire{stream: ops, definitions: s.Definitions}, s.Handler.Serve)
}

func (s *server) Replicate(frames pb.Peer_ReplicateServer) error {
	ctx := frames.Context()
	if !s.meant(ctx) {
		return errReplaced
	}
	from := custody.ID(header(ctx, fromHeader))
	var (
		m        pb.Frame
		frame    Frame
		receipts []Receipt
	)
	for {
		if err := frames.RecvMsg(&m); err != nil {
			return err
		}
		if err := frame.Decode(&m, s.Partitions); err != nil {
			return err
		}
		receipts = slices.Grow(receipts[:0], len(frame.Transfers))[:len(frame.Transfers)]
		if err := s.Handler.Receive(from, &frame, receipts); err != nil {
			return err
		}
		if err := frames.Send(encodeReceipts(receipts)); err != nil {
			return err
		}
		release(&m)
		clear(frame.Transfers)
	}
}

func (s *server) Ask(ctx context.Context, question *pb.Text) (*pb.Text, error) {
	if !s.meant(ctx) {
		return nil, errReplaced
	}
	reply, err := s.Handler.Answer(question.Json)
	return &pb.Text{Json: reply}, err
}

// release readies a frame for reuse, but lets go of the room that a whole
// partition took.
func release(m *pb.Frame) {
	for _, t := range m.Transfers {
		if cap(t.Records) > 1<<10 {
			t.Records = nil
		}
	}
	m.ResetVT()
}

type serverWire struct {
	stream      pb.Peer_ForwardServer
	definitions *store.Definitions
	ops         pb.Ops
	encoded     []string
	op          Op
	answers     pb.Answers
}

func (w *serverWire) Recv(each func(*Op)) error {
	w.ops.ResetVT()
	if err := w.stream.RecvMsg(&w.ops); err != nil {
		return err
	}
	w.encoded = texts(w.encoded[:0], w.ops.Definitions)
	definitions, err := w.definitions.All(w.encoded)
	if err != nil {
		return err
	}
	for _, m := range w.ops.Ops {
		if err := decodeOp(&w.op, m, definitions); err != nil {
			return err
		}
		each(&w.op)
	}
	return nil
}

func (w *serverWire) Send(ids []uint64, answers []Answer) error {
	w.answers.ResetVT()
	for i, id := range ids {
		encodeAnswer(grow(&w.answers.Answers), id, &answers[i])
	}
	return w.stream.Send(&w.answers)
}
