package codec

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxNested bounds the messages within one. Two bytes on the wire can decode
// into two hundred, so a bound on size alone is none on memory. The answer to
// the largest batch, with detail, has 33,000.
const maxNested = 40_000

var errCrowded = fmt.Errorf("it holds more than %d messages; send fewer checks, limits or descriptors at a time", maxNested)

// CheckNested refuses data that would decode into m with too many messages.
func CheckNested(data []byte, m proto.Message) error {
	if len(data) > 2*maxNested && roomAfter(data, m.ProtoReflect().Descriptor(), maxNested) < 0 {
		return errCrowded
	}
	return nil
}

// roomAfter subtracts the messages within data from room, until that is negative.
func roomAfter(data []byte, d protoreflect.MessageDescriptor, room int) int {
	for len(data) > 0 && room >= 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return room - len(data)/2 // a lenient decoder might read on
		}
		if field := d.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			nested, _ := protowire.ConsumeBytes(data[tag:])
			room = roomAfter(nested, field.Message(), room-1)
		}
		data = data[size:]
	}
	return room
}
