package wire

import "slices"

const (
	// MaxMessageBytes is the size of the largest message that a node accepts.
	MaxMessageBytes = 4 << 20
	// WindowBytes is the flow-control window of either side.
	WindowBytes = 1 << 20
	// frameBytes is the size past which calls, or replies, stop sharing a frame.
	frameBytes = 256 << 10
)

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

// frame is a StreamCalls or a StreamReplies, encoded. Its methods are those that the codec calls.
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

// Outbox joins calls, or replies, into as few frames as they fit. The zero value is ready.
type Outbox struct{ frame frame }

// Send sends those numbered 0 to count-1, which encode appends to a buffer.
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
