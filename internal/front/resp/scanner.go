package resp

import (
	"bytes"
	"strings"

	"github.com/weir/weir/internal/rpc/wire"
)

const (
	maxCommandBytes = wire.MaxMessageBytes
	// maxWords has room for the largest batch, with options on every check.
	maxWords = 32 << 10
	// maxLineBytes bounds an inline command.
	maxLineBytes = 4 << 10
	// maxDigits is enough for any length within those bounds.
	maxDigits = 9
	// keptWords is the most words for which a connection keeps room between commands.
	keptWords = 256
)

// protocolError says why a connection's input cannot be read any further.
type protocolError string

func (e protocolError) Error() string { return "Protocol error: " + string(e) }

// scanner finds commands in a connection's input. A command is an array of bulk
// strings, or a line of words as typed into netcat. The scanner resumes where it
// stopped, so a command that arrives slowly is still read only once.
type scanner struct {
	count  int    // of the array's words, once offset is set
	offset int    // of the next word's length
	spans  []span // of the words so far
	found  []string
}

type span struct{ start, end int32 }

// measure is a plain.Measure. Call words for each whole command that it finds.
func (s *scanner) measure(data []byte) (length int, err error) {
	switch {
	case len(data) == 0:
		return 0, nil
	case data[0] != '*':
		return measureLine(data)
	case s.offset == 0:
		if s.count, s.offset, err = readLength(data, 0); s.offset == 0 {
			return 0, err
		}
		if s.count > maxWords {
			return 0, protocolError("a command has at most 32,768 words")
		}
	}
	for len(s.spans) < s.count {
		if s.offset < len(data) && data[s.offset] != '$' {
			return 0, protocolError("each word of a command must be a bulk string")
		}
		size, start, err := readLength(data, s.offset)
		end := start + size
		switch {
		case start == 0:
			return 0, err
		case end+2 > len(data):
			return end + 2, nil // at least: enough to refuse it before it arrives
		case data[end] != '\r' || data[end+1] != '\n':
			return 0, protocolError("a bulk string is longer than its stated length")
		}
		s.spans, s.offset = append(s.spans, span{int32(start), int32(end)}), end+2
	}
	return s.offset, nil
}

// readLength reads a line such as "$12\r\n" at an offset. It returns the offset of
// what follows, or 0 if the line is not whole yet.
func readLength(data []byte, at int) (length, next int, _ error) {
	for i := at + 1; i < len(data); i++ {
		switch b, digits := data[i], i-at-1; {
		case b >= '0' && b <= '9' && digits < maxDigits:
			length = 10*length + int(b-'0')
		case b == '\r' && i+1 == len(data):
			return 0, 0, nil
		case b == '\r' && data[i+1] == '\n' && digits > 0:
			return length, i + 2, nil
		default:
			return 0, 0, protocolError("a length is not a number within bounds")
		}
	}
	return 0, 0, nil
}

func measureLine(data []byte) (int, error) {
	if first := data[0]; first > '~' || first < ' ' && first != '\r' && first != '\n' && first != '\t' {
		return 0, protocolError("this port speaks the Redis protocol; check the client's address and its TLS setting")
	}
	end := bytes.IndexByte(data[:min(len(data), maxLineBytes)], '\n')
	if end < 0 && len(data) >= maxLineBytes {
		return 0, protocolError("an inline command has at most 4 KiB")
	}
	return end + 1, nil
}

// words returns those of the command that was last measured. The slice is valid
// until the next call, and its strings for ever.
func (s *scanner) words(message []byte) ([]string, error) {
	text := string(message)
	if text[0] != '*' {
		return splitLine(text)
	}
	words := s.found[:0]
	for _, at := range s.spans {
		words = append(words, text[at.start:at.end])
	}
	if len(words) > keptWords || len(text) > keptBytes {
		*s = scanner{}
	} else {
		*s = scanner{spans: s.spans[:0], found: words}
	}
	return words, nil
}

// splitLine refuses the first line of an HTTP request, and so ends the connection
// before its body. A web page can post to any port, with commands as that body.
func splitLine(line string) ([]string, error) {
	words := strings.Fields(line)
	switch {
	case len(words) >= 3 && strings.HasPrefix(words[len(words)-1], "HTTP/"):
		return nil, protocolError("this port speaks the Redis protocol, not HTTP or gRPC")
	case strings.ContainsAny(line, `"'`):
		// Redis would take them off, so to keep them would count another key.
		return nil, protocolError("an inline command cannot have quotes; use a Redis client")
	}
	return words, nil
}
