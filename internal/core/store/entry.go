package store

import (
	"hash/maphash"
	"math"
	"unsafe"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/version"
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
func NewKey(policy, key string) *Key { return &Key{name: name{policy, key}, hash: hashOf(policy, key)} }

// Set is NewKey in place, which spares each check a copy.
func (k *Key) Set(policy, key string) {
	k.policy, k.key, k.hash = policy, key, hashOf(policy, key)
}

func (n name) hashed() *Key { return NewKey(n.policy, n.key) }

func hashOf(policy, key string) uint32 {
	return uint32(maphash.String(seed, key) + 3*maphash.String(seed, policy))
}

// entry is a key's usage. Its text follows it in the same allocation, which
// saves a string's header, a second object for the collector, and a cache miss
// in every check. So an entry comes only from newEntry, and is never copied.
type entry struct {
	usage algo.Usage
	// stamp is that of the last write.
	stamp version.Stamp
	// unacked is the cost that the backup has not acknowledged. It saturates.
	unacked uint32
	// touched is the table's age when the entry was last used.
	touched uint16
	class   class
}

// The flags of an entry. Below these is a bit for each Feed that has it waiting.
const (
	marked   uint8 = 1 << (feeds + iota) // it is in Table.marks
	doubtful                             // it was made while its policy had an eviction record
	listed                               // it is in its class's list
	removed                              // it has left the table, though a feed may still have it

	waiting = marked - 1
)

// withText is how an entry is allocated. Room is an array of bytes.
type withText[Room any] struct {
	entry
	hash   uint32
	length uint16
	flags  uint8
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

// shapes fill the allocator's size classes, from 80 bytes up.
var shapes = [...]shape{
	shapeOf[[17]byte](), shapeOf[[33]byte](), shapeOf[[49]byte](), shapeOf[[65]byte](), shapeOf[[81]byte](),
	shapeOf[[113]byte](), shapeOf[[161]byte](), shapeOf[[225]byte](), shapeOf[[321]byte](), shapeOf[[449]byte](),
	shapeOf[[697]byte](), shapeOf[[953]byte](), shapeOf[[1337]byte](),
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

// is reports whether the entry has any of the flags.
func (e *entry) is(flags uint8) bool { return e.head().flags&flags != 0 }

func (e *entry) set(flags uint8, on bool) {
	if e.head().flags &^= flags; on {
		e.head().flags |= flags
	}
}

func (e *entry) key() *Key { return &Key{name: e.name(), hash: e.head().hash} }

// text must not be changed, since names view it.
func (e *entry) text() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(e), textOffset)), e.head().length)
}

func (e *entry) name() name { return view(e.text()) }

// overheadBytes is the heap that a table takes for a key besides its entry: its
// share of the index, of both feeds, and of a list's elements and its map.
const overheadBytes = 16 + 16 + (64+64)/listShare

// bytes is all the heap that the entry's key takes.
func (e *entry) bytes() int { return overheadBytes + shapeFor(len(e.text())).bytes + e.usage.Bytes() }
