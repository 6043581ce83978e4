package disk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// BackupWriter writes a backup file. Its first block has the number of
// partitions in place of a slot, each later one has a partition, and the last
// marks the end.
type BackupWriter struct {
	w       io.Writer
	buffer  []byte
	written int64
}

// NewBackupWriter begins a backup. Nothing reaches w before Write or Close.
func NewBackupWriter(w io.Writer, partitions int) *BackupWriter {
	b := &BackupWriter{w: w, buffer: appendStart(nil, backupMagic)}
	b.append(header{slot: partitions, flags: flagFirst}, nil)
	return b
}

// Write adds a partition.
func (b *BackupWriter) Write(partition int, data []byte) error {
	b.append(header{slot: partition, flags: flagWhole}, data)
	return b.flush()
}

// Close marks the end, without which the file is refused.
func (b *BackupWriter) Close() error {
	b.append(header{flags: flagEnd}, nil)
	return b.flush()
}

func (b *BackupWriter) append(h header, data []byte) {
	b.buffer, _ = appendBlock(b.buffer, place{offset: b.written + int64(len(b.buffer))}, h, data)
}

func (b *BackupWriter) flush() error {
	_, err := b.w.Write(b.buffer)
	b.written, b.buffer = b.written+int64(len(b.buffer)), b.buffer[:0]
	return err
}

// ReadBackup passes each partition of a backup to each, whose data is valid only
// during the call. A file is known to be whole only when ReadBackup returns nil.
func ReadBackup(r io.Reader, partitions int, each func(partition int, data []byte) error) error {
	in := bufio.NewReader(r)
	if err := readStart(in, backupMagic, format); err != nil {
		return err
	}
	blocks := blockReader{r: in}
	h, _, err := blocks.next()
	if err != nil {
		return err
	}
	if h.slot != partitions {
		return fmt.Errorf("it has %d partitions, not %d", h.slot, partitions)
	}
	for {
		h, data, err := blocks.next()
		switch {
		case err != nil:
			return err
		case h.slot >= partitions:
			return errMalformed
		case h.flags&flagEnd != 0:
			if _, err = in.ReadByte(); err == nil {
				return errors.New("it goes on after its end")
			} else if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		if err := each(h.slot, data); err != nil {
			return err
		}
	}
}
