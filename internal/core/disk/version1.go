package disk

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/internal/core/version"
)

// A snapshot of format version 1 is a start like today's, and then blocks: each
// a 32-bit length, a CRC-32C and a protobuf message. The first lists the members,
// each later one has a partition, and the last marks the end.
const (
	snapshotMagic = "WEIRSNAP"
	// version1Cluster is the default name: that release had no others.
	version1Cluster = "weir"
)

// Version1 is one partition of a version 1 snapshot. Records is valid only
// during the call that it is passed to.
type Version1 struct {
	Partition     int
	Written       int64  // the wall time at which the records were encoded
	Count, Holder uint64 // the epoch
	Version       version.Vector
	LostFor       time.Duration
	Definitions   []string
	Records       []byte
}

// Member is a member that a version 1 snapshot remembers.
type Member struct{ Name, Gossip, Peer string }

// The numbers of the messages' fields.
const (
	blockMembers, blockPartitions, blockWritten, blockFrame, blockEnd = 1, 2, 3, 4, 5

	memberName, memberGossip, memberPeer = 2, 3, 4

	frameDefinitions, frameTransfers = 1, 2

	transferPartition, transferStamp, transferSources, transferLostFor, transferRecords = 1, 3, 4, 7, 8
)

// A stamp is five numbers, and the sources are stamps end to end.
const (
	lineCount = iota
	lineHolder
	epochCount
	epochHolder
	sequence
	stampWords
)

// maxCount is the highest epoch that version 1 accepted.
const maxCount = 1 << 62

var errMalformed = errors.New("a block is malformed")

// checkSnapshot checks the start of a folder's snapshot.
func checkSnapshot(disk FS, folder string) error {
	file, err := disk.Open(filepath.Join(folder, snapshotName))
	if err != nil {
		return err
	}
	defer file.Close()
	return readStart(file, snapshotMagic, 1)
}

// readSnapshot loads the partitions up to any damage.
func readSnapshot(disk FS, path string, partitions int, load func(Version1) error) (members []Member, err error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r := bufio.NewReaderSize(file, 64<<10)
	if err := readStart(r, snapshotMagic, 1); err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	block, err := readMessage(r, &buf)
	if err != nil {
		return nil, err
	}
	if n := block.number(blockPartitions); n != uint64(partitions) {
		return nil, fmt.Errorf("it has %d partitions, not %d", n, partitions)
	}
	all, err := block.messages(blockMembers)
	for _, m := range all {
		members = append(members, Member{string(m.bytes(memberName)), string(m.bytes(memberGossip)), string(m.bytes(memberPeer))})
	}
	for err == nil && block.number(blockEnd) == 0 {
		if block, err = readMessage(r, &buf); err == nil {
			err = loadFrame(block, partitions, load)
		}
	}
	return members, err
}

func readMessage(r io.Reader, buf *bytes.Buffer) (message, error) {
	var h struct{ Length, Checksum uint32 }
	if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
		return nil, short(err)
	}
	if h.Length == 0 {
		// The checksum of no bytes is zero, so a run of zeros would pass for blocks.
		return nil, errors.New("a block is blank")
	}
	if err := readData(r, buf, h.Length, h.Checksum); err != nil {
		return nil, err
	}
	return parseMessage(buf.Bytes())
}

func loadFrame(block message, partitions int, load func(Version1) error) error {
	frame, err := parseMessage(block.bytes(blockFrame))
	if err != nil {
		return err
	}
	var definitions []string
	for _, d := range frame[frameDefinitions] {
		definitions = append(definitions, string(d.bytes))
	}
	transfers, err := frame.messages(frameTransfers)
	if err != nil {
		return err
	}
	for _, t := range transfers {
		stamp, sources := varints(t.bytes(transferStamp)), varints(t.bytes(transferSources))
		if t.number(transferPartition) >= uint64(partitions) || len(stamp) != stampWords || len(sources)%stampWords != 0 || stamp[epochCount] > maxCount {
			return errMalformed
		}
		var past version.Vector
		for ; len(sources) > 0; sources = sources[stampWords:] {
			past.Past = append(past.Past, convertStamp(sources))
		}
		err := load(Version1{
			Partition: int(t.number(transferPartition)), Written: int64(block.number(blockWritten)),
			Count: stamp[epochCount], Holder: stamp[epochHolder], Version: past.Merged(version.Vector{}, convertStamp(stamp)),
			LostFor: time.Duration(t.number(transferLostFor)), Definitions: definitions, Records: t.bytes(transferRecords),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// convertStamp leaves the epoch out: along a line, the sequence alone tells
// states apart. It began at 0, and its highest value stood for all of the line.
func convertStamp(words []uint64) version.Stamp {
	line := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, words[lineCount]), words[lineHolder])
	return version.Stamp{Line: max(checksum(line), 1), Seq: uint32(min(words[sequence], math.MaxUint32-1) + 1)}
}

// message is a protobuf message: the values of each of its fields.
type message map[protowire.Number][]value

type value struct {
	number uint64
	bytes  []byte
}

func parseMessage(b []byte) (message, error) {
	m := make(message)
	for len(b) > 0 {
		field, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return nil, errMalformed
		}
		var v value
		switch b = b[n:]; kind {
		case protowire.VarintType:
			v.number, n = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			v.number, n = protowire.ConsumeFixed64(b)
		case protowire.BytesType:
			v.bytes, n = protowire.ConsumeBytes(b)
		default:
			n = -1
		}
		if n < 0 {
			return nil, errMalformed
		}
		m[field], b = append(m[field], v), b[n:]
	}
	return m, nil
}

func (m message) last(field protowire.Number) (v value) {
	if values := m[field]; len(values) > 0 {
		v = values[len(values)-1]
	}
	return v
}

func (m message) number(field protowire.Number) uint64 { return m.last(field).number }
func (m message) bytes(field protowire.Number) []byte  { return m.last(field).bytes }

func (m message) messages(field protowire.Number) (all []message, err error) {
	for _, v := range m[field] {
		inner, err := parseMessage(v.bytes)
		if err != nil {
			return nil, err
		}
		all = append(all, inner)
	}
	return all, nil
}

// varints decodes a packed field, up to anything malformed.
func varints(b []byte) (words []uint64) {
	for {
		word, n := protowire.ConsumeVarint(b)
		if n < 0 {
			return words
		}
		words, b = append(words, word), b[n:]
	}
}
