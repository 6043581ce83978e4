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

	"github.com/weir/weir/algo"
	"github.com/weir/weir/cluster"
	"github.com/weir/weir/internal/core/custody"
	"github.com/weir/weir/internal/core/store"
	"github.com/weir/weir/internal/rpc/codec"
	"github.com/weir/weir/internal/rpc/stream"
	pb "github.com/weir/weir/proto/weir/peer/v2"
)

// Handler is the node behind a server.
type Handler interface {
	// Greet says that a node has connected, and reports whether it may go on.
	Greet(Hello) bool
	// Hurry says that a member has traffic.
	Hurry()
	// Report returns the node's report, and a channel that is closed once there
	// is a newer one.
	Report() (*Report, <-chan struct{})
	// Serve is a stream.Handler. It must not keep op.
	Serve(op *Op, answer *Answer) (later func() Answer)
	// Queue has a check that was given a place wait for its turn, or until ctx ends.
	Queue(ctx context.Context, op Op) Answer
	// Receive applies a frame, and fills in a receipt for each transfer.
	Receive(from custody.ID, f *Frame, receipts []custody.Receipt) error
	// Answer replies to an operator's question.
	Answer(question []byte) ([]byte, error)
	// Copy returns an encoded Block of a partition that the node holds or, given
	// one, merges it.
	Copy(ctx context.Context, req CopyRequest) ([]byte, Status)
}

// CopyRequest asks for a partition's records or, with a Block, brings some.
type CopyRequest struct {
	Partition int
	Block     []byte
	// Accounts asks only for what an export of Policy reads.
	Accounts bool
	Policy   string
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
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxConcurrentStreams(16+MaxWaiting), grpc.ConnectionTimeout(connectTicks*Beat),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		// Heartbeats keep a live connection busy; this reaps those of the vanished.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 15 * time.Second, MaxConnectionIdle: time.Minute}))
	pb.RegisterPeerServer(s, &server{ServerConfig: cfg})
	return s
}

type server struct {
	pb.UnimplementedPeerServer
	ServerConfig
	waiters waiters
}

var (
	errReplaced  = status.Error(codes.FailedPrecondition, "another boot answers at this address")
	errRestarted = status.Error(codes.AlreadyExists, "a later boot of that node answers at this address")
)

func header(ctx context.Context, name string) uint64 {
	values := append(metadata.ValueFromIncomingContext(ctx, name), "")
	id, _ := strconv.ParseUint(values[0], 10, 64) // zero is no node's id
	return id
}

func (s *server) meant(ctx context.Context) bool { return header(ctx, toHeader) == s.Self.ID }

func (s *server) Forward(ops pb.Peer_ForwardServer) error {
	if !s.meant(ops.Context()) {
		return errReplaced
	}
	return stream.Serve(&serverWire{stream: ops, definitions: s.Definitions}, func(op *Op, answer *Answer) func() Answer {
		if op == nil {
			answer.Status = Unsupported
			return nil
		}
		return s.Handler.Serve(op, answer)
	})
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
		receipts []custody.Receipt
	)
	for {
		if err := frames.RecvMsg(&m); err != nil {
			return err
		}
		if err := frame.decode(&m, s.Partitions); err != nil {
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

func (s *server) Copy(ctx context.Context, req *pb.CopyRequest) (*pb.CopyReply, error) {
	if !s.meant(ctx) {
		return nil, errReplaced
	}
	if req.Partition >= uint32(s.Partitions) {
		return nil, errMalformed
	}
	block, outcome := s.Handler.Copy(ctx, CopyRequest{int(req.Partition), req.Block, req.Accounts, string(req.Policy)})
	return &pb.CopyReply{Status: uint32(outcome), Block: block}, nil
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
	terms       receivedTerms
	ops         pb.Ops
	op          Op
	answers     pb.Answers
}

// Recv passes on nil for an operation that this release cannot read. It may be
// from a newer one, so the others and the stream go on.
func (w *serverWire) Recv(each func(*Op)) error {
	w.ops.ResetVT()
	if err := w.stream.RecvMsg(&w.ops); err != nil {
		return err
	}
	definitions := limitsOf(&w.ops, w.definitions)
	w.terms.add(&w.ops, w.definitions)
	for _, m := range w.ops.Ops {
		if decodeOp(&w.op, m, definitions, w.terms) {
			each(&w.op)
		} else {
			each(nil)
		}
	}
	return nil
}

func limitsOf(ops *pb.Ops, definitions *store.Definitions) []*algo.Limits {
	limits := make([]*algo.Limits, len(ops.Definitions))
	for i, encoded := range ops.Definitions {
		limits[i], _ = definitions.Get(string(encoded)) // nil if it fails
	}
	return limits
}

func (w *serverWire) Send(ids []uint64, answers []Answer) error {
	w.answers.ResetVT()
	for i, id := range ids {
		encodeAnswer(grow(&w.answers.Answers), id, &answers[i])
	}
	return w.stream.Send(&w.answers)
}
