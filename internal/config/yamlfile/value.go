package yamlfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/internal/config/suggest"
)

// Value is a value in a file. One that is absent or null reads as empty.
type Value struct {
	doc     *document
	node    *yaml.Node // nil if absent; never an alias
	line    int
	parent  *Value
	name    string // in the parent: a field's name, or "[3]"
	private bool
}

type document struct {
	file     string
	err      *Error
	warnings []*Error
}

// Err returns the first fault in any of the file's values, as an *Error, or nil.
func (v Value) Err() error {
	if v.doc.err == nil {
		return nil
	}
	return v.doc.err
}

// Failf records a fault in v, unless the file already has one.
func (v Value) Failf(format string, args ...any) {
	if v.doc.err == nil {
		v.doc.err = v.errorf(format, args...)
	}
}

// maxWarnings bounds those of one file.
const maxWarnings = 100

// Warnf records something about v that does not keep the file from loading.
func (v Value) Warnf(format string, args ...any) {
	if len(v.doc.warnings) < maxWarnings {
		v.doc.warnings = append(v.doc.warnings, v.errorf(format, args...))
	}
}

// Warnings returns the file's first warnings.
func (v Value) Warnings() []*Error { return v.doc.warnings }

func (v Value) errorf(format string, args ...any) *Error {
	return &Error{File: v.doc.file, Line: v.line, Field: v.path(), Problem: fmt.Sprintf(format, args...)}
}

// Line returns the line on which v starts, or on which its parent does if v is absent.
func (v Value) Line() int { return v.line }

// Present reports whether v was written, and is not null.
func (v Value) Present() bool { return v.node != nil && !isNull(v.node) }

// IsList reports whether v is a list.
func (v Value) IsList() bool { return v.node != nil && v.node.Kind == yaml.SequenceNode }

// IsMap reports whether v is a mapping.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// Private returns v with the names of its entries kept out of errors, for
// names that may be credentials.
func (v Value) Private() Value {
	v.private = true
	return v
}

func (v Value) path() string {
	switch {
	case v.parent == nil:
		return ""
	case v.parent.private:
		return v.parent.path()
	}
	return Join(v.parent.path(), v.name)
}

// Join adds a field's name, or an Index, to the way to a value.
func Join(path, name string) string {
	if quoted := fmt.Sprintf("%.128q", name); quoted != `"`+name+`"` || name == "" {
		name = quoted
	}
	if path == "" || name[0] == '[' {
		return path + name
	}
	return path + "." + name
}

// Index names an item of a list, for Join and Find.
func Index(i int) string { return fmt.Sprintf("[%d]", i) }

func (v *Value) child(name string, n *yaml.Node, line int) Value {
	return Value{doc: v.doc, node: follow(n), line: line, parent: v, name: name}
}

func follow(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// is reports whether v is present and of that kind. Another kind is a fault.
func (v Value) is(kind yaml.Kind, want string) bool {
	if !v.Present() || v.doc.err != nil {
		return false
	}
	if v.node.Kind != kind {
		found := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
		v.Failf("this is %s; write %s", found[v.node.Kind], want)
	}
	return v.node.Kind == kind
}

// List returns the items of a list.
func (v Value) List() []Value {
	if !v.is(yaml.SequenceNode, `a list, with "- " before each item or [ ] around them`) {
		return nil
	}
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child(Index(i), n, n.Line)
	}
	return items
}

// Entries yields the names and values of a mapping in order, then those that
// "<<" merges in. Names lose their outer spaces. A duplicate is a fault.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		v.entries(&v, map[string]bool{}, yield)
	}
}

// entries yields those of v's entries that are not yet taken, as owner's.
func (v Value) entries(owner *Value, taken map[string]bool, yield func(string, Value) bool) bool {
	if !v.is(yaml.MappingNode, `"name: value" pairs, with a space after each colon`) {
		return v.doc.err == nil
	}
	var merged []Value
	lines := make(map[string]int, len(v.node.Content)/2)
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := follow(pair[0])
		name := strings.TrimSpace(key.Value)
		entry := owner.child(name, pair[1], pair[0].Line)
		switch first, duplicate := lines[name]; {
		case key.Kind != yaml.ScalarNode:
			entry.Failf("a name must be plain text; put it in quotes")
		case duplicate:
			entry.Failf("duplicate of the entry on line %d; remove or rename one of them", first)
		case key.ShortTag() == "!!merge" && entry.IsList():
			merged = entry.List()
		case key.ShortTag() == "!!merge":
			merged = []Value{entry}
		case !taken[name]:
			taken[name] = true
			if !yield(name, entry) {
				return false
			}
		}
		if v.doc.err != nil {
			return false
		}
		lines[name] = entry.line
	}
	for _, source := range merged {
		if !source.entries(owner, taken, yield) {
			return false
		}
	}
	return true
}

// Fields returns a value, perhaps an absent one, for each known field of a
// mapping. Any other field is a fault. On-Failure is read as on_failure.
func (v Value) Fields(known ...string) map[string]Value { return v.FieldsIgnoring(nil, known...) }

// FieldsIgnoring is Fields for a format that tolerates a field in the wrong
// place. One that is not known here, but is a key of places, is a warning that
// names its place.
func (v Value) FieldsIgnoring(places map[string]string, known ...string) map[string]Value {
	fields := make(map[string]Value, len(known))
	for _, name := range known {
		fields[name] = v.child(name, nil, v.line)
	}
	for name, entry := range v.Entries() {
		switch first, ok := fields[suggest.Fold(name)]; {
		case !ok && places[suggest.Fold(name)] != "":
			entry.Warnf("is ignored here; it belongs %s", places[suggest.Fold(name)])
		case !ok && strings.Contains(name, ":"):
			entry.Failf("unknown field; put a space after the colon")
		case !ok && strings.Trim(name, "0123456789") == "":
			entry.Failf("unknown field; a comma ends a value here, so write 1000 or 1_000 in place of 1,000")
		case !ok:
			entry.Failf("unknown field; %s", suggest.Remedy(name, known))
		case first.node != nil:
			entry.Failf("duplicate of the field on line %d; remove one of them", first.line)
		default:
			fields[suggest.Fold(name)] = entry
		}
	}
	return fields
}

// Find returns the value at the end of a way of names and Indexes, or the last
// one on the way that exists. It places a fault that is found after reading.
func (v Value) Find(way ...string) Value {
	if len(way) == 0 {
		return v
	}
	if v.IsList() {
		for _, item := range v.List() {
			if item.name == way[0] {
				return item.Find(way[1:]...)
			}
		}
	}
	found := v
	if v.IsMap() {
		for name, entry := range v.Entries() {
			if name == way[0] {
				return entry.Find(way[1:]...)
			}
			if suggest.Fold(name) == way[0] {
				found = entry.Find(way[1:]...)
			}
		}
	}
	return found
}
