package custody

import (
	"encoding/binary"
	"reflect"
)

// ref stands for a value in a table, so that a whole cluster is a small
// comparable struct. Equal values have equal refs, and 0 is the zero value.
type ref[T any] uint32

// table keeps one copy of each value. The copies are never modified.
type table[T any] struct {
	values []*T
	refs   map[string]ref[T]
	buf    []byte
}

func newTable[T any]() *table[T] {
	t := &table[T]{refs: make(map[string]ref[T])}
	t.put(*new(T))
	return t
}

func (t *table[T]) get(r ref[T]) *T { return t.values[r] }

func (t *table[T]) put(value T) ref[T] {
	t.buf = encode(t.buf[:0], reflect.ValueOf(&value))
	r, ok := t.refs[string(t.buf)]
	if !ok {
		r = ref[T](len(t.values))
		t.values, t.refs[string(t.buf)] = append(t.values, &value), r
	}
	return r
}

// encode goes by reflection, so that a field added to custody cannot be left out.
func encode(buf []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case v.CanUint():
		return binary.AppendUvarint(buf, v.Uint())
	case v.CanInt():
		return binary.AppendVarint(buf, v.Int())
	case kind == reflect.Bool:
		return append(buf, byte(count(v.Bool())))
	case kind == reflect.String:
		return append(append(buf, v.String()...), 0)
	case kind == reflect.Func:
		return buf
	case kind == reflect.Pointer && v.IsNil(), kind == reflect.Map && v.IsNil():
		return append(buf, 0)
	case kind == reflect.Pointer:
		return encode(append(buf, 1), v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			buf = encode(buf, v.Field(i))
		}
		return buf
	}
	// A slice or an array. Index panics on anything else.
	buf = binary.AppendUvarint(buf, uint64(v.Len()))
	for i := range v.Len() {
		buf = encode(buf, v.Index(i))
	}
	return buf
}
