// Package codec is the gRPC codec of Weir's servers and connections.
package codec

import (
	"google.golang.org/grpc/encoding"
	standard "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Proto speaks ordinary protobuf on the wire. It uses a message's generated
// vtprotobuf methods where it has them, and gRPC's own codec for the rest
// (health, reflection, Envoy). Pass it to grpc.ForceServerCodecV2 or
// grpc.ForceCodecV2: registering it would change the host program's gRPC.
//
// Unmarshal copies what it keeps, and merges into a vtprotobuf message: call
// ResetVT on one that is used again.
var Proto encoding.CodecV2 = codec{standard: encoding.GetCodecV2(standard.Name)}

// buffers has a tier for each power of two. A pool clears the whole of a
// buffer that it hands out, and gRPC's default has no tier between 32 KiB and
// 1 MiB. The error is for an exponent beyond the machine's word size.
var buffers, _ = mem.NewBinaryTieredBufferPool(11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22)

type message interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

type codec struct{ standard encoding.CodecV2 }

func (codec) Name() string { return standard.Name }

// Metered is a message to send, whose Meter is told the bytes that its encoding
// takes, and their negative when gRPC has written or dropped it. gRPC does not
// say so of a message under 1 KiB, which therefore counts for nothing.
type Metered struct {
	Message any
	Meter   interface{ Hold(bytes int) }
}

// Get implements mem.BufferPool.
func (m *Metered) Get(length int) *[]byte {
	buf := buffers.Get(length)
	m.Meter.Hold(cap(*buf))
	return buf
}

// Put implements mem.BufferPool.
func (m *Metered) Put(buf *[]byte) {
	m.Meter.Hold(-cap(*buf))
	buffers.Put(buf)
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	pool := buffers
	if metered, ok := v.(*Metered); ok {
		v, pool, metered.Message = metered.Message, metered, nil
	}
	m, ok := v.(message)
	if !ok {
		data, err := c.standard.Marshal(v)
		defer data.Free()
		buf := newBuffer(data.Len(), pool)
		data.CopyTo(buf.ReadOnlyData())
		return mem.BufferSlice{buf}, err
	}
	buf := newBuffer(m.SizeVT(), pool)
	if _, err := m.MarshalToSizedBufferVT(buf.ReadOnlyData()); err != nil {
		buf.Free()
		return nil, err
	}
	return mem.BufferSlice{buf}, nil
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	buf := data.MaterializeToBuffer(buffers)
	defer buf.Free()
	if m, ok := v.(proto.Message); ok {
		if err := CheckNested(buf.ReadOnlyData(), m); err != nil {
			return err
		}
	}
	if m, ok := v.(message); ok {
		return m.UnmarshalVT(buf.ReadOnlyData())
	}
	return c.standard.Unmarshal(mem.BufferSlice{buf}, v)
}

func newBuffer(size int, pool mem.BufferPool) mem.Buffer {
	if mem.IsBelowBufferPoolingThreshold(size) {
		return make(mem.SliceBuffer, size)
	}
	return mem.NewBuffer(pool.Get(size), pool)
}
