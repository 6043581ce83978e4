package wire

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/rpc/codec"
)

const (
	// MaxMessageBytes is the size of the largest message that a node accepts.
	MaxMessageBytes = 4 << 20
	// WindowBytes is the flow-control window of either side.
	WindowBytes = 1 << 20
	// frameBytes is the size past which parts stop sharing a frame.
	frameBytes = 256 << 10
	// renewBytes is how much an Inbox decodes into one message before it takes a
	// new one. A reused message keeps the largest that each place ever held.
	renewBytes = 1 << 20
)

// A part is a frame of the stream with one call, or one reply. Protobuf reads
// messages that are joined as one, so a frame is written and read a part at a
// time. A single message then serves for all, and stays in the processor's cache.
type part interface {
	message
	ResetVT()
}

// message is one that has vtprotobuf's methods.
type message interface {
	proto.Message
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// Append appends a message's encoding.
func Append(buf []byte, p message) []byte {
	start, size := len(buf), p.SizeVT()
	buf = slices.Grow(buf, size)[:start+size]
	_, _ = p.MarshalToSizedBufferVT(buf[start:]) // only a required field could make it fail
	return buf
}

// Frames is one end of a stream: a gRPC stream, or a plain connection.
type Frames interface {
	// Send writes a frame. It must not keep the slice.
	Send(frame []byte) error
	// Recv returns a frame, which may be empty, and is valid until the next call.
	Recv() ([]byte, error)
}

// grpcStream is either end of a gRPC stream.
type grpcStream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

// OverGRPC returns the frames of a stream whose codec is codec.Proto.
func OverGRPC(stream grpcStream) Frames { return &grpcFrames{stream: stream} }

type grpcFrames struct {
	stream grpcStream
	in     frame
}

func (g *grpcFrames) Send(data []byte) error { return g.stream.SendMsg(new(frame(data))) }

func (g *grpcFrames) Recv() ([]byte, error) {
	g.in.reset()
	err := g.stream.RecvMsg(&g.in)
	return g.in, err
}

// frame is parts, encoded. Its methods are those that the codec calls.
type frame []byte

func (f *frame) SizeVT() int { return len(*f) }

func (f *frame) MarshalToSizedBufferVT(buf []byte) (int, error) { return copy(buf, *f), nil }

func (f *frame) UnmarshalVT(data []byte) error {
	*f = append(*f, data...)
	return nil
}

// reset keeps the room for the next frame, unless a rare large one made it.
func (f *frame) reset() {
	if *f = (*f)[:0]; cap(*f) > 2*frameBytes {
		*f = nil
	}
}

// Outbox joins parts into as few frames as they fit. The zero value is ready.
type Outbox struct{ frame frame }

// Send sends parts 0 to count-1, which encode appends to a buffer.
func (o *Outbox) Send(to Frames, count int, encode func(buf []byte, i int) []byte) error {
	defer o.frame.reset()
	for i := range count {
		start := len(o.frame)
		if o.frame = encode(o.frame, i); len(o.frame) <= frameBytes || start == 0 {
			continue
		}
		if err := to.Send(o.frame[:start]); err != nil {
			return err
		}
		o.frame = slices.Delete(o.frame, 0, start)
	}
	return to.Send(o.frame)
}

// Inbox decodes a stream's frames. The zero value is ready.
type Inbox[M any, P interface {
	*M
	part
}] struct {
	part    P
	decoded int
}

// Each visits the parts of a frame. A part is valid until the next.
func (in *Inbox[M, P]) Each(frame []byte, visit func(P)) error {
	for rest := frame; len(rest) > 0; {
		_, _, size := protowire.ConsumeField(rest)
		err := protowire.ParseError(size)
		if err == nil {
			err = in.decode(rest[:size])
		}
		if err != nil {
			return status.Errorf(codes.InvalidArgument, "a frame on the stream cannot be read: %v", err)
		}
		visit(in.part)
		rest = rest[size:]
	}
	return nil
}

func (in *Inbox[M, P]) decode(data []byte) error {
	if in.part == nil || in.decoded > renewBytes {
		in.part, in.decoded = new(M), 0
	}
	in.part.ResetVT()
	in.decoded += len(data)
	if err := codec.CheckNested(data, in.part); err != nil {
		return err
	}
	return in.part.UnmarshalVT(data)
}

// Extend adds an empty message to a list that ResetVT has cleared, and reuses
// the one that was there before if there is one.
func Extend[M any](list *[]*M) *M {
	n := len(*list)
	if n < cap(*list) && (*list)[:n+1][n] != nil {
		*list = (*list)[:n+1]
	} else {
		*list = append(*list, new(M))
	}
	return (*list)[n]
}
