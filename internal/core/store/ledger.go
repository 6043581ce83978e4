package store

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/algo"
)

const (
	// maxGroups bounds the ledger, since callers can invent policies. Those that
	// find it full share the overflow group.
	maxGroups = 128
	overflow  = 0
	// climbShare is the fraction of a policy's bytes that its lowest levels keep,
	// so that a new key has time to climb.
	climbShare = 16
	// definitionBytes is the heap that it takes to keep track of a set of limits.
	definitionBytes = 288
)

// class is a set of keys of about equal worth: those of one group and weight.
type class struct {
	group  uint8
	weight algo.Weight
}

// ledger says what the keys of each class take, and so which class must give way.
type ledger struct {
	sync.Mutex
	groups   []*group
	byPolicy map[string]uint8
	unused   []uint8 // groups that have no keys
	last     uint8   // the group last asked for
}

// group is one policy's keys.
type group struct {
	policy           string
	keys             int
	light, protected pool
}

// pool is a group's light keys, or its protected ones.
type pool struct {
	// bytes includes the definitions, each of them once.
	bytes  int64
	levels [algo.Levels]level
	// definitions counts the references to each set of limits, by its encoding.
	definitions map[string]*definition
	last        *definition
}

type level struct {
	bytes int64
	// lengths has the number of keys in each table.
	lengths []int32
}

type definition struct {
	encoded    string
	references int
}

func (g *group) pool(protected bool) *pool {
	if protected {
		return &g.protected
	}
	return &g.light
}

func (l *ledger) level(c class) *level {
	return &l.groups[c.group].pool(c.weight.Protected()).levels[c.weight.Level()]
}

// groupOf returns a policy's group. The caller must add a key to it before unlocking.
func (l *ledger) groupOf(policy string) uint8 {
	if l.groups == nil {
		l.groups, l.byPolicy = []*group{overflow: {}}, make(map[string]uint8)
	}
	if g := l.groups[l.last]; l.last != overflow && g.keys > 0 && g.policy == policy {
		return l.last
	}
	index, known := l.byPolicy[policy]
	if !known {
		index = l.newGroup(strings.Clone(policy))
	}
	l.last = index
	return index
}

func (l *ledger) newGroup(policy string) (index uint8) {
	switch n := len(l.unused); {
	case n > 0:
		index, l.unused = l.unused[n-1], l.unused[:n-1]
	case len(l.groups) < maxGroups:
		index, l.groups = uint8(len(l.groups)), append(l.groups, new(group))
	default:
		return overflow
	}
	l.groups[index].policy, l.byPolicy[policy] = policy, index
	return index
}

// add enters a key of a table, or with a sign of -1 takes it out. It returns the
// change in bytes.
func (l *ledger) add(t *Table, f *footprint, sign int) (bytes int64) {
	g := l.groups[f.class.group]
	p := g.pool(f.class.weight.Protected())
	level := l.level(f.class)
	if level.lengths == nil {
		level.lengths = make([]int32, len(t.store.tables))
	}
	bytes = int64(sign * f.bytes)
	level.lengths[t.id] += int32(sign)
	level.bytes += bytes
	for _, limits := range f.definitions {
		bytes += p.refer(limits, sign)
	}
	p.bytes += bytes
	if g.keys += sign; g.keys == 0 && f.class.group != overflow {
		delete(l.byPolicy, g.policy)
		l.unused = append(l.unused, f.class.group)
	}
	return bytes
}

// refer adds or removes a reference to limits, and returns the change in bytes.
func (p *pool) refer(limits *algo.Limits, sign int) int64 {
	d := p.last
	if d == nil || d.encoded != limits.Encoded() {
		d = p.definitions[limits.Encoded()]
	}
	if d == nil {
		if d = (&definition{encoded: limits.Encoded()}); p.definitions == nil {
			p.definitions = make(map[string]*definition)
		}
		p.definitions[d.encoded] = d
	}
	before := d.references
	p.last, d.references = d, before+sign
	if d.references == 0 {
		p.last = nil
		if delete(p.definitions, d.encoded); len(p.definitions) == 0 {
			p.definitions = nil // a map never gives memory back
		}
	} else if before > 0 {
		return 0
	}
	return int64(sign * (definitionBytes + limits.Bytes()))
}

// victim chooses the light or protected keys to evict: from the policy that has
// the most bytes of them, the lowest level past those that new keys climb through.
// It returns a table and its number of such keys, which is 0 if there are none.
func (l *ledger) victim(protected bool) (table int, c class, length int32) {
	l.Lock()
	defer l.Unlock()
	var largest *pool
	for i, g := range l.groups {
		if p := g.pool(protected); p.bytes > 0 && (largest == nil || p.bytes > largest.bytes) {
			largest, c.group = p, uint8(i)
		}
	}
	if largest == nil {
		return 0, c, 0
	}
	level := largest.victim()
	if c.weight = algo.Lightest + algo.Weight(level); protected {
		c.weight += algo.Levels
	}
	// The longer of two keeps the tables level, so that their oldest keys are
	// about equally old.
	lengths := largest.levels[level].lengths
	table, other := anyTable(lengths), anyTable(lengths)
	if lengths[other] > lengths[table] {
		table = other
	}
	return table, c, lengths[table]
}

func (p *pool) victim() (level int) {
	var total int64
	for i := range p.levels {
		total += p.levels[i].bytes
	}
	for below := p.levels[0].bytes; below <= total/climbShare; below += p.levels[level].bytes {
		level++
	}
	return level
}

// anyTable returns a random table of those whose length is not 0. There must be one.
func anyTable(lengths []int32) int {
	// A table right after a run of empty ones would be chosen too often by a
	// scan, so draw afresh first.
	i := 0
	for range 16 {
		if i = rand.IntN(len(lengths)); lengths[i] > 0 {
			return i
		}
	}
	for lengths[i] == 0 {
		i = (i + 1) % len(lengths)
	}
	return i
}

// footprint is what a key has on the ledger.
type footprint struct {
	class       class
	bytes       int
	definitions []*algo.Limits
}

// definitionRoom holds the definitions of nearly any key without an allocation.
type definitionRoom [4]*algo.Limits

func (e *entry) footprint(room *definitionRoom) footprint {
	return footprint{e.class, e.bytes(), e.usage.Definitions(room[:0])}
}

func (f *footprint) equal(g *footprint) bool {
	sameLimits := func(a, b *algo.Limits) bool { return a.Encoded() == b.Encoded() }
	return f.class == g.class && f.bytes == g.bytes && slices.EqualFunc(f.definitions, g.definitions, sameLimits)
}

// enter puts a new entry on the table's account and the ledger, and finds its
// group. It returns how many keys the table has in the entry's class.
func (t *Table) enter(e *entry) (length int32) {
	var room definitionRoom
	f := e.footprint(&room)
	if t.account(f.bytes, f.class.weight.Protected()); t.staged {
		return t.length.Load()
	}
	l := &t.store.ledger
	l.Lock()
	f.class.group = l.groupOf(e.name().policy)
	bytes := l.add(t, &f, 1)
	length = l.level(f.class).lengths[t.id]
	l.Unlock()
	e.class = f.class
	t.store.account(bytes, f.class.weight.Protected())
	return length
}

// post adds a footprint to the accounts, or with a sign of -1 takes it off.
func (t *Table) post(f *footprint, sign int) {
	if t.account(sign*f.bytes, f.class.weight.Protected()); t.staged {
		return
	}
	l := &t.store.ledger
	l.Lock()
	bytes := l.add(t, f, sign)
	l.Unlock()
	t.store.account(bytes, f.class.weight.Protected())
}

// leave undoes enter.
func (t *Table) leave(e *entry) {
	var room definitionRoom
	f := e.footprint(&room)
	t.post(&f, -1)
}

// repost brings the accounts up to date with an entry's usage and its new weight.
func (t *Table) repost(e *entry, before *footprint, w algo.Weight) {
	if w = max(w, algo.Lightest); w != e.class.weight {
		t.unlist(e)
		e.class.weight = w
	}
	var room definitionRoom
	if after := e.footprint(&room); !after.equal(before) {
		t.post(&after, 1) // first, so that the group is never empty
		t.post(before, -1)
	}
}

func (t *Table) account(bytes int, protected bool) {
	if t.bytes += int64(bytes); protected {
		t.protected += int64(bytes)
	}
}
