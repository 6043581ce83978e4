package store

import (
	"hash/maphash"
	"math"
	"unsafe"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
)

const (
	// MaxPolicyBytes is the longest policy name that a Key can hold.
	MaxPolicyBytes = math.MaxUint8
	// maxTextBytes is the longest text of a Key that a request can make.
	maxTextBytes = 1 + MaxPolicyBytes + api.MaxKeyBytes
)

// name is a policy and a key. Its text, in entries and records, is the policy's
// length in one byte and then both, so that neither runs into the other.
type name struct{ policy, key string }

func (n name) textBytes() int { return 1 + len(n.policy) + len(n.key) }

func (n name) appendText(buf []byte) []byte {
	return append(append(append(buf, byte(len(n.policy))), n.policy...), n.key...)
}

func valid(text []byte) bool {
	return len(text) > 0 && len(text) <= maxTextBytes && int(text[0]) < len(text)
}

// view reads a valid text without copying it.
func view(text []byte) name {
	s := unsafe.String(unsafe.SliceData(text), len(text))
	end := 1 + int(s[0])
	return name{s[1:end], s[end:]}
}

// Key is a name with the hash by which an index finds it.
type Key struct {
	name
	hash uint32
}

// seed is secret, so that no caller can make keys collide.
var seed = maphash.MakeSeed()

// NewKey returns the Key of a policy and a key.
func NewKey(policy, key string) *Key { return &Key{name{policy, key}, hashOf(policy, key)} }

func (n name) hashed() *Key { return NewKey(n.policy, n.key) }

func hashOf(policy, key string) uint32 {
	return uint32(maphash.String(seed, key) + 3*maphash.String(seed, policy))
}

// entry is a key's usage. Its text follows it in the same allocation, which
// saves a string's header, a second object for the collector, and a cache miss
// in every check. So an entry comes only from newEntry, and is never copied.
type entry struct {
	usage algo.Usage
	// unacked is the cost that the backup has not acknowledged. It saturates.
	unacked uint32
	// touched is the table's age when the entry was last used.
	touched uint16
	class   uint8
	flags   uint8
}

const (
	dirty uint8 = 1 << iota // in Table.changes
	whole                   // the backup needs all of it, not a log's tail
)

// withText is how an entry is allocated. Room is an array of bytes.
type withText[Room any] struct {
	entry
	hash   uint32
	length uint16
	room   Room
}

const textOffset = int(unsafe.Offsetof(withText[[1]byte]{}.room))

type shape struct {
	bytes int
	make  func() *entry
}

func shapeOf[Room any]() shape {
	return shape{int(unsafe.Sizeof(withText[Room]{})), func() *entry { return &new(withText[Room]).entry }}
}

// shapes fill the allocator's size classes, from 64 bytes up.
var shapes = [...]shape{
	shapeOf[[10]byte](), shapeOf[[26]byte](), shapeOf[[42]byte](), shapeOf[[58]byte](), shapeOf[[74]byte](),
	shapeOf[[90]byte](), shapeOf[[122]byte](), shapeOf[[170]byte](), shapeOf[[234]byte](), shapeOf[[330]byte](),
	shapeOf[[458]byte](), shapeOf[[706]byte](), shapeOf[[962]byte](), shapeOf[[1346]byte](),
}

func shapeFor(textBytes int) *shape {
	i := 0
	for shapes[i].bytes < textOffset+textBytes {
		i++
	}
	return &shapes[i]
}

func newEntry(key *Key) *entry {
	e := shapeFor(key.textBytes()).make()
	e.head().hash, e.head().length = key.hash, uint16(key.textBytes())
	key.appendText(e.text()[:0])
	return e
}

func (e *entry) head() *withText[[1]byte] { return (*withText[[1]byte])(unsafe.Pointer(e)) }

// text must not be changed, since names view it.
func (e *entry) text() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(e), textOffset)), e.head().length)
}

func (e *entry) name() name { return view(e.text()) }

// listBytes is the heap that a table takes for a key besides its entry: a list's
// element, its share of a map that has just doubled, and of the index.
const listBytes = 64 + 42 + 16

// bytes is all the heap that the entry's key takes.
func (e *entry) bytes() int { return listBytes + shapeFor(len(e.text())).bytes + e.usage.Bytes() }
