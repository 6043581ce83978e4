package codec_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/encoding"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/rpc/codec"
	weirv1 "github.com/weir/weir/proto/weir/v1"
)

func TestInteroperatesWithTheStandardCodec(t *testing.T) {
	standard := encoding.GetCodecV2("proto")
	if standard == codec.Proto {
		t.Fatal("the codec is registered for the whole process")
	}
	for name, sent := range map[string]proto.Message{
		"empty":          &weirv1.Request{},
		"small":          &weirv1.Request{Policy: "api", Key: "alice", Cost: new(int64(0))},
		"pooled":         &weirv1.Request{Key: strings.Repeat("k", 40_000)},
		"not vtprotobuf": &healthpb.HealthCheckRequest{Service: "weir"},
	} {
		for _, pair := range [][2]encoding.CodecV2{{codec.Proto, standard}, {standard, codec.Proto}} {
			data, err := pair[0].Marshal(sent)
			if err != nil {
				t.Fatal(err)
			}
			bytes := data.Materialize()
			data.Free()
			got, half := sent.ProtoReflect().New().Interface(), len(bytes)/2
			err = pair[1].Unmarshal(mem.BufferSlice{mem.SliceBuffer(bytes[:half]), mem.SliceBuffer(bytes[half:])}, got)
			if err != nil || !proto.Equal(got, sent) {
				t.Errorf("%s: the message changed on the way (error %v)", name, err)
			}
		}
	}
}

func TestAMessageThatWouldDecodeToFarMoreIsRefused(t *testing.T) {
	batch := func(checks, limits int) mem.BufferSlice {
		check := &weirv1.Request{Key: "a key", Limits: slices.Repeat([]*weirv1.Limit{{Name: "a name"}}, limits)}
		data, _ := (&weirv1.BatchRequest{Checks: slices.Repeat([]*weirv1.Request{check}, checks)}).MarshalVT()
		return mem.BufferSlice{mem.SliceBuffer(data)}
	}
	for _, c := range []struct {
		checks, limits int
		refused        bool
	}{{1000, 16, false}, {40_000, 0, false}, {40_001, 0, true}, {1, 40_000, true}, {1000, 100, true}} {
		var got weirv1.BatchRequest
		err := codec.Proto.Unmarshal(batch(c.checks, c.limits), &got)
		if (err != nil) != c.refused || (len(got.Checks) == 0) != c.refused {
			t.Errorf("%+v: decoded %d checks, with error %v", c, len(got.Checks), err)
		}
	}
}

func TestAMessageOutlivesItsBuffer(t *testing.T) {
	bytes, err := proto.Marshal(&weirv1.StreamRequest{Key: []byte("alice")})
	if err != nil {
		t.Fatal(err)
	}
	var got weirv1.StreamRequest
	err = codec.Proto.Unmarshal(mem.BufferSlice{mem.SliceBuffer(bytes)}, &got)
	clear(bytes)
	if err != nil || string(got.Key) != "alice" {
		t.Errorf("got key %q and error %v", got.Key, err)
	}
}
