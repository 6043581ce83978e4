// Package snapshot keeps a node's state in a file.
//
// The file is a magic number and a version, and then blocks: each a 32-bit
// length, a CRC-32C and a SnapshotBlock message. The first block lists the
// members, each later one has a partition, and the last marks the end.
package snapshot

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/cluster"
	"github.com/weir/weir/peer"
	pb "github.com/weir/weir/proto/weir/peer/v1"
)

const (
	magic   = "WEIRSNAP"
	version = 1
)

type blockHeader struct{ Length, Checksum uint32 }

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// File is the snapshot of one node name.
type File struct {
	path       string
	partitions int
}

// Open makes the name's folder under dir, and checks that it can be written.
func Open(dir, name string, partitions int) (*File, error) {
	dir = filepath.Join(dir, url.QueryEscape(name))
	if err := writable(dir); err != nil {
		return nil, fmt.Errorf("the data directory cannot be written: %w; choose another with --data-dir, or run without snapshots with --data-dir=", err)
	}
	return &File{filepath.Join(dir, "snapshot"), partitions}, nil
}

func writable(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	probe, err := os.CreateTemp(dir, "probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Write replaces the snapshot, or leaves the old one whole. Frames yields each
// frame with the wall time at which it was encoded.
func (f *File) Write(members []cluster.Member, frames iter.Seq2[*peer.Frame, int64]) error {
	// One fixed name, so that crashes cannot fill the disk with partial files.
	partial := f.path + ".partial"
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = f.encode(file, members, frames); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	if err := os.Rename(partial, f.path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = dir.Sync() // makes the rename last, where the system can sync a folder
		return dir.Close()
	}
	return nil
}

func (f *File) encode(file io.Writer, members []cluster.Member, frames iter.Seq2[*peer.Frame, int64]) error {
	w := blockWriter{out: bufio.NewWriterSize(file, 64<<10)}
	_, w.err = w.out.Write(append([]byte(magic), version))
	first := &pb.SnapshotBlock{Partitions: uint32(f.partitions)}
	for _, m := range members {
		first.Members = append(first.Members, peer.EncodeMember(m))
	}
	w.write(first)
	for frame, written := range frames {
		block := &pb.SnapshotBlock{Written: written, Frame: new(pb.Frame)}
		frame.Encode(block.Frame)
		if w.write(block); w.err != nil {
			break
		}
	}
	if w.write(&pb.SnapshotBlock{End: true}); w.err != nil {
		return w.err
	}
	return w.out.Flush()
}

type blockWriter struct {
	out *bufio.Writer
	buf bytes.Buffer
	err error
}

func (w *blockWriter) write(block *pb.SnapshotBlock) {
	size := block.SizeVT()
	w.buf.Grow(size)
	body := w.buf.AvailableBuffer()[:size]
	if w.err == nil {
		_, w.err = block.MarshalToSizedBufferVT(body)
	}
	if w.err == nil {
		w.err = binary.Write(w.out, binary.LittleEndian, blockHeader{uint32(size), checksum(body)})
	}
	if w.err == nil {
		_, w.err = w.out.Write(body)
	}
}

// Read passes each frame of the snapshot to load, with the wall time at which
// it was encoded, and returns the members that the node knew. No file is no
// error. A file that cannot be read to its end is set aside, so that it is never
// overwritten; the frames before the damage have been loaded.
func (f *File) Read(load func(frame *peer.Frame, written int64) error) ([]cluster.Member, error) {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var members []cluster.Member
	if err == nil {
		members, err = f.decode(bufio.NewReaderSize(file, 64<<10), load)
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		return members, nil
	}
	aside := f.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000000")
	if renameErr := os.Rename(f.path, aside); renameErr != nil {
		return nil, fmt.Errorf("%w: %s cannot be read (%w) or set aside (%w); move it away", ErrStuck, f.path, err, renameErr)
	}
	return members, fmt.Errorf("the snapshot cannot be read (%w), and was set aside as %s", err, aside)
}

// ErrStuck means that a damaged snapshot is still in the way of a new one.
var ErrStuck = errors.New("damaged snapshot")

func (f *File) decode(r io.Reader, load func(*peer.Frame, int64) error) (members []cluster.Member, err error) {
	var start [len(magic) + 1]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:len(magic)]) != magic {
		return nil, errors.New("it is not a snapshot")
	}
	if v := start[len(magic)]; v != version {
		return nil, fmt.Errorf("it has format version %d, and this release reads version %d", v, version)
	}
	var body bytes.Buffer
	block, err := readBlock(r, &body)
	if err != nil {
		return nil, err
	}
	if block.Partitions != uint32(f.partitions) {
		return nil, fmt.Errorf("it has %d partitions, not %d", block.Partitions, f.partitions)
	}
	for _, m := range block.Members {
		members = append(members, peer.DecodeMember(m))
	}
	for err == nil && !block.End {
		if block, err = readBlock(r, &body); err == nil && block.Frame != nil {
			var frame peer.Frame
			if err = frame.Decode(block.Frame, f.partitions); err == nil {
				err = load(&frame, block.Written)
			}
		}
	}
	return members, err
}

var errShort = errors.New("it ends too soon")

func readBlock(r io.Reader, body *bytes.Buffer) (*pb.SnapshotBlock, error) {
	var h blockHeader
	if binary.Read(r, binary.LittleEndian, &h) != nil {
		return nil, errShort
	}
	if h.Length == 0 {
		// The checksum of no bytes is zero, so a run of zeros would pass for blocks.
		return nil, errors.New("a block is blank")
	}
	// The buffer grows with what is really there, not with a damaged length.
	body.Reset()
	if _, err := io.CopyN(body, r, int64(h.Length)); err != nil {
		return nil, errShort
	}
	if checksum(body.Bytes()) != h.Checksum {
		return nil, errors.New("a checksum does not match")
	}
	block := new(pb.SnapshotBlock)
	return block, block.UnmarshalVT(body.Bytes())
}
