package plain

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
)

// stutter gives its input in reads of one size, with a timeout before each.
type stutter struct {
	data    []byte
	size    int
	stalled bool
}

func (s *stutter) Read(p []byte) (int, error) {
	if s.stalled = !s.stalled; s.stalled {
		return 0, os.ErrDeadlineExceeded
	}
	if len(s.data) == 0 {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), s.size)], s.data)
	s.data = s.data[n:]
	return n, nil
}

func framed(size int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), bytes.Repeat([]byte{byte(size)}, size)...)
}

// However the input is cut up and interrupted, the frames are those in it.
func FuzzReader(f *testing.F) {
	const limit = 3 * keptBytes
	for _, size := range []uint16{0, 2, 5000, 65535} {
		f.Add(slices.Concat(framed(1), framed(0), framed(2*keptBytes), framed(7), framed(9)[:8]), size)
		f.Add(slices.Concat(framed(limit-headerBytes), framed(limit - headerBytes + 1)[:headerBytes]), size)
	}
	f.Add([]byte{0xff, 0xff, 0xff, 0xff}, uint16(9))
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		r := NewReader(&stutter{data: data, size: 1 + int(size)}, measureFrame)
		for {
			got, err := r.Next(limit)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				continue
			}
			length, want := int64(limit), io.EOF
			if len(data) >= headerBytes {
				length = headerBytes + int64(binary.BigEndian.Uint32(data))
			}
			if length > limit {
				want = ErrTooLarge
			} else if length <= int64(len(data)) {
				want = nil
			}
			if !errors.Is(err, want) || err == nil && !bytes.Equal(got, data[:length]) {
				t.Fatalf("got %d bytes and %v; want %d and %v", len(got), err, length, want)
			}
			if err != nil {
				return
			}
			data = data[length:]
		}
	})
}

func TestMemoryFollowsWhatHasArrived(t *testing.T) {
	r := NewReader(bytes.NewReader(append(framed(1<<20), framed(1 << 20)[:100]...)), measureFrame)
	if _, err := r.Next(2 << 20); err != nil {
		t.Fatal(err)
	}
	if _, err := r.Next(2 << 20); !errors.Is(err, io.EOF) || cap(r.buf) > keptBytes {
		t.Errorf("100 bytes of a frame are held in %d, with error %v", cap(r.buf), err)
	}
}

func TestAMessageThatNeverShowsItsLengthIsRefused(t *testing.T) {
	r := NewReader(bytes.NewReader(make([]byte, 1<<20)), func([]byte) (int, error) { return 0, nil })
	if _, err := r.Next(10_000); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenGoesOnlyToANode(t *testing.T) {
	client, proxy := net.Pipe()
	refused := make(chan error, 1)
	go func() {
		defer client.Close()
		_, err := Open(client, "Bearer secret", 100)
		refused <- err
	}()
	go func() { _, _ = io.WriteString(proxy, "HTTP/1.1 400") }()
	heard, _ := io.ReadAll(proxy)
	if err := <-refused; !errors.Is(err, ErrOtherProtocol) || string(heard) != greeting {
		t.Errorf("the proxy heard %q, and the client got %v", heard, err)
	}
}

// Whatever is not the greeting must reach the gRPC server as it was sent.
func FuzzSniff(f *testing.F) {
	for _, seed := range []string{greeting, greeting[:9], greeting[:20] + "x", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\nframes"} {
		f.Add([]byte(seed), uint8(3))
	}
	f.Fuzz(func(t *testing.T, sent []byte, size uint8) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			defer theirs.Close()
			for part := range slices.Chunk(sent, 1+int(size)) {
				_, _ = theirs.Write(part) // what follows a greeting is not read
			}
		}()
		other, err := Sniff(ours)
		greeted, cut := bytes.HasPrefix(sent, []byte(greeting)), len(sent) < len(greeting) && greeting[:len(sent)] == string(sent)
		if (err != nil) != cut || (other == nil) != (greeted || cut) {
			t.Fatalf("got %v, %v", other, err)
		}
		if other != nil {
			if got, _ := io.ReadAll(other); !bytes.Equal(got, sent) {
				t.Errorf("read %q", got)
			}
		}
	})
}
