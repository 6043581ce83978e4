// Package yamlfile reads a configuration file in YAML, within bounds, and says
// on which line it is wrong.
//
// Reading a Value never fails outright. The first fault is kept, the read
// returns a zero value, and the caller asks for Err once at the end.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 16 << 20

// maxEntries bounds the parser's memory, which is up to 1.2 KiB an entry.
const maxEntries = 1_000_000

// Error says where a file is wrong.
type Error struct {
	// File is empty if the data came from no file.
	File string
	// Line counts from 1. It is 0 where no line is at fault.
	Line int
	// Field is the way to the value, such as policies.api.limits[0].per.
	Field string
	// Problem gives the cause and the remedy.
	Problem string
}

func (e *Error) Error() string {
	var parts []string
	switch {
	case e.File != "" && e.Line > 0:
		parts = append(parts, fmt.Sprintf("%s:%d", e.File, e.Line))
	case e.File != "":
		parts = append(parts, e.File)
	case e.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d", e.Line))
	}
	if e.Field != "" {
		parts = append(parts, e.Field)
	}
	return strings.Join(append(parts, e.Problem), ": ")
}

// Load parses the file at path. It reads no more than it could accept.
func Load(path string) (Value, error) {
	f, err := os.Open(path)
	if err != nil {
		return Value{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return Value{}, err
	}
	return Parse(path, data)
}

// Parse returns the one document in data. The file's name is for errors, which
// are of type *Error.
func Parse(file string, data []byte) (Value, error) {
	root, err := parse(data)
	if err != nil {
		err.File = file
		return Value{}, err
	}
	return Value{doc: &document{file: file}, node: root, line: root.Line}, nil
}

func parse(data []byte) (*yaml.Node, *Error) {
	if len(data) > MaxBytes {
		return nil, &Error{Problem: "the file is larger than 16 MiB; make it smaller"}
	}
	if countEntries(data) > maxEntries {
		return nil, &Error{Problem: fmt.Sprintf("the file has more than %d entries; make it smaller", maxEntries)}
	}
	root, err := onlyDocument(fromJSON(data))
	if err != nil {
		return nil, err
	}
	m := measurer{anchored: map[*yaml.Node]size{}}
	if _, err := m.measure(root); err != nil {
		return nil, err
	}
	return root, nil
}

// countEntries estimates the entries in data by the marks that must come with
// them, before the parser has spent memory on any.
func countEntries(data []byte) int {
	var commas, colons, others int
	for i, b := range data {
		switch {
		case b == ',':
			commas++
		case b == ':':
			colons++
		case b == '[', b == '{', b == '?':
			others++
		// A list's dash comes before a space or a line break. Some breaks are
		// not ASCII, and in UTF-16 a zero byte comes between.
		case b == '-' && i+1 < len(data) && (data[i+1] <= ' ' || data[i+1] >= utf8.RuneSelf):
			others++
		}
	}
	return max(commas, colons) + others
}

func onlyDocument(data []byte) (*yaml.Node, *Error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Error{Problem: "the file is empty; write its contents, or name another file"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(data, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, &Error{Line: doc.Line, Problem: `a second document starts here; remove the "---" and join the two`}
		default:
			root = doc.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// size is that of a node with its aliases written out.
type size struct{ values, bytes, depth int }

// maxDepth bounds chains of merges, each of which is read through the last.
const maxDepth = 64

// measurer holds a file to the same bounds with its aliases written out. It
// visits each node once, so the refusal is quick.
type measurer struct{ anchored map[*yaml.Node]size }

func (m *measurer) measure(n *yaml.Node) (size, *Error) {
	if n.Kind == yaml.AliasNode {
		// An anchor precedes its aliases, so one not yet measured encloses this one.
		s, ok := m.anchored[n.Alias]
		if !ok {
			return s, &Error{Line: n.Line, Problem: "this alias is inside its own anchor, so it expands without end; write the value out"}
		}
		return s, nil
	}
	total := size{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		s, err := m.measure(child)
		if err != nil {
			return s, err
		}
		total = size{total.values + s.values, total.bytes + s.bytes, max(total.depth, s.depth+1)}
		if total.values > 4*maxEntries || total.bytes > MaxBytes {
			return s, &Error{Line: child.Line, Problem: "with its aliases written out the file is too large; use fewer aliases"}
		}
		if total.depth > maxDepth {
			return s, &Error{Line: child.Line, Problem: fmt.Sprintf("values or aliases are nested more than %d deep; flatten them", maxDepth)}
		}
	}
	if n.Anchor != "" {
		m.anchored[n] = total
	}
	return total, nil
}
