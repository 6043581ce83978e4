package plain

import (
	"errors"
	"io"
	"slices"
)

const (
	// firstBytes is the size of a Reader's buffer until a message needs more.
	firstBytes = 4 << 10
	// keptBytes is the largest buffer that it keeps between messages.
	keptBytes = 64 << 10
)

// ErrTooLarge means that a message is over the Reader's bound. The input cannot
// be read past it.
var ErrTooLarge = errors.New("a message is too large")

// Measure returns the length of the message with which data starts, or 0 if it
// cannot tell yet. The length may be more than data has.
type Measure func(data []byte) (length int, err error)

// Reader cuts a connection's input into messages, in any protocol. Its memory
// grows as bytes arrive, not as they are announced. Unlike a bufio.Scanner it
// can go on after an error such as a timeout, and loses nothing.
type Reader struct {
	from    io.Reader
	measure Measure
	buf     []byte
	start   int // of what Next has yet to return
}

// NewReader returns a Reader of the messages that measure finds in from.
func NewReader(from io.Reader, measure Measure) *Reader {
	return &Reader{from: from, measure: measure}
}

// Next returns a message of at most limit bytes. It is valid until the next call.
func (r *Reader) Next(limit int) ([]byte, error) {
	for {
		unread := r.buf[r.start:]
		length, err := r.measure(unread)
		switch {
		case err != nil:
			return nil, err
		case length > limit || length == 0 && len(unread) >= limit:
			return nil, ErrTooLarge
		case length > 0 && length <= len(unread):
			r.start += length
			return unread[:length:length], nil
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// fill reads once. An error that comes with bytes is left for the next read.
func (r *Reader) fill() error {
	if unread := r.buf[r.start:]; r.start > 0 && cap(r.buf) > keptBytes {
		r.buf = slices.Clone(unread)
	} else if r.start > 0 {
		r.buf = append(r.buf[:0], unread...)
	}
	r.start, r.buf = 0, slices.Grow(r.buf, firstBytes)
	n, err := r.from.Read(r.buf[len(r.buf):cap(r.buf)])
	if r.buf = r.buf[:len(r.buf)+n]; n > 0 {
		return nil
	}
	return err
}
