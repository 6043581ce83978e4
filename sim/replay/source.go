package replay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/app/admin"
)

const (
	blockBytes = 256 << 10
	// blocksAhead bounds both memory and the blocks that are parsed at once.
	blocksAhead = 6
)

// source is one log, read ahead of the replay.
type source struct {
	Log
	plan   *plan
	blocks chan *block
	bytes  *atomic.Int64 // read from all logs, as they are stored
	texts  sync.Pool

	events []event // what is left of the block in hand
	ended  bool
}

// Read counts what it reads.
func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	s.bytes.Add(int64(n))
	return n, err
}

// open undoes gzip, and the UTF-16 that PowerShell's > writes.
func (s *source) open() (*bufio.Reader, error) {
	stored := bufio.NewReaderSize(s, blockBytes)
	var text io.Reader = stored
	if magic, _ := stored.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) { // the next read repeats an error
		var err error
		if text, err = gzip.NewReader(stored); err != nil {
			return nil, err
		}
	}
	return bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), 64<<10), nil
}

// run sends blocks until the log or ctx ends.
func (s *source) run(ctx context.Context) {
	defer close(s.blocks)
	s.texts.New = func() any { return new(bytes.Buffer) }
	reader, err := s.open()
	for line := int64(1); ; {
		text, first := s.texts.Get().(*bytes.Buffer), line
		if text.Reset(); err == nil {
			err = readBlock(reader, text)
		}
		lines := bytes.Count(text.Bytes(), []byte("\n"))
		line += int64(lines)
		b := &block{done: make(chan struct{})}
		if err != nil && !errors.Is(err, io.EOF) {
			b.err = fmt.Errorf("%s: cannot read line %d: %w; give a whole log file, plain or gzipped", admin.Visible(s.Name), line, err)
		}
		select {
		case s.blocks <- b:
		case <-ctx.Done():
			return
		}
		go func() {
			b.fill(s.plan, text.Bytes(), lines, s.Name, first)
			s.texts.Put(text)
			close(b.done)
		}()
		if err != nil {
			return
		}
	}
}

// readBlock appends blockBytes to text, and the rest of the last line. Of one that
// is too long it keeps enough to tell so.
func readBlock(reader *bufio.Reader, text *bytes.Buffer) error {
	if _, err := io.CopyN(text, reader, blockBytes); err != nil {
		return err
	}
	for start := text.Len(); ; {
		part, err := reader.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if text.Len()-start <= maxLine {
			text.Write(part)
		} else if !more {
			text.WriteByte('\n')
		}
		if !more {
			return err
		}
	}
}
