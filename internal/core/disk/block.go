package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// Every file is eight bytes that say what it is, a byte with the format's
// version, and then blocks.
const (
	format    = 2
	startSize = 9

	logMagic      = "WEIRDATA"
	documentMagic = "WEIRMETA"
	backupMagic   = "WEIRBACK"
)

var (
	errNewer    = errors.New("a newer release of Weir wrote it")
	errShort    = errors.New("it ends too soon")
	errChecksum = errors.New("a checksum does not match")
)

func appendStart(buf []byte, magic string) []byte { return append(append(buf, magic...), format) }

// checkStart checks the first bytes of a file.
func checkStart(file []byte, magic string, version byte) error {
	switch {
	case !bytes.HasPrefix([]byte(magic), file[:min(len(file), len(magic))]):
		return errors.New("it is another kind of file")
	case len(file) < startSize:
		return errShort
	case file[len(magic)] > version:
		return fmt.Errorf("%w, in format version %d; this one reads version %d", errNewer, file[len(magic)], version)
	case file[len(magic)] < version:
		return fmt.Errorf("it has the unknown format version %d", file[len(magic)])
	}
	return nil
}

func readStart(r io.Reader, magic string, version byte) error {
	start, err := io.ReadAll(io.LimitReader(r, startSize))
	if err != nil {
		return err
	}
	return checkStart(start, magic, version)
}

// A block is a header and data. The header is these fields in little-endian
// order, with 24 bits for the slot.
type header struct {
	// id is the checksum of the rest of the header and of the block's place, so
	// that neither a stray copy of a block nor a key can pass for one.
	id       uint32
	length   uint32
	checksum uint32 // of the data
	follows  uint32 // the id of the slot's previous block, unless this is its first
	slot     int
	flags    byte
}

const headerSize = 20

const (
	flagWhole     = 1 << iota // Block.Whole
	flagFirst                 // the slot's earlier blocks are not needed
	flagAfterSync             // all earlier bytes were durable before this block was written
	flagEnd                   // the last block of a backup
)

// place is where a block is.
type place struct {
	file   uint32 // in a segment, its salt
	offset int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func (p place) id(header []byte) uint32 {
	return crc32.Update(p.file^uint32(p.offset), castagnoli, header[4:headerSize])
}

// appendBlock encodes a block with the slot, flags and follows of h.
func appendBlock(buf []byte, at place, h header, data []byte) (_ []byte, id uint32) {
	start := len(buf)
	for _, word := range [...]uint32{0, uint32(len(data)), checksum(data), h.follows, uint32(h.slot) | uint32(h.flags)<<24} {
		buf = binary.LittleEndian.AppendUint32(buf, word)
	}
	id = at.id(buf[start:])
	binary.LittleEndian.PutUint32(buf[start:], id)
	return append(buf, data...), id
}

func parseHeader(b []byte, at place) (header, error) {
	if len(b) < headerSize {
		return header{}, errShort
	}
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(b[4*i:]) }
	if word(0) != at.id(b) || word(1)|word(4) == 0 { // zeros are never a block
		return header{}, errChecksum
	}
	return header{word(0), word(1), word(2), word(3), int(word(4) & (1<<24 - 1)), b[headerSize-1]}, nil
}

// readData reads a block's data into buf, which grows with what is really
// there and not with a false length.
func readData(r io.Reader, buf *bytes.Buffer, length, sum uint32) error {
	buf.Reset()
	if _, err := io.CopyN(buf, r, int64(length)); err != nil {
		return short(err)
	}
	if checksum(buf.Bytes()) != sum {
		return errChecksum
	}
	return nil
}

func short(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errShort
	}
	return err
}

// blockReader reads the blocks of a file in which nothing may be torn.
type blockReader struct {
	r    io.Reader
	read int64 // after the file's start
	data bytes.Buffer
}

// next returns a block, whose data is valid until the next call.
func (b *blockReader) next() (header, []byte, error) {
	var raw [headerSize]byte
	if _, err := io.ReadFull(b.r, raw[:]); err != nil {
		return header{}, nil, short(err)
	}
	h, err := parseHeader(raw[:], place{offset: startSize + b.read})
	if err == nil {
		err = readData(b.r, &b.data, h.length, h.checksum)
	}
	b.read += headerSize + int64(h.length)
	return h, b.data.Bytes(), err
}
