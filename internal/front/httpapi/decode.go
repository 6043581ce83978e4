package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/policy"
)

var decoding = json.RejectUnknownMembers(true)

// decode reads a body strictly. Unlike encoding/json, version 2 refuses
// duplicate names, names in another case, and the invalid UTF-8 and lone
// surrogates that would turn different keys into one.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into, decoding)
	if err == nil {
		return nil
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return invalidf("body: is empty; send a JSON object")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return explainSyntax(syntax)
	}
	if meaning, ok := errors.AsType[*json.SemanticError](err); ok {
		return explainMeaning(meaning)
	}
	return invalidf("body: %v", err)
}

func explainSyntax(err *jsontext.SyntacticError) error {
	field := fieldAt(err.JSONPointer)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return invalidf("%s: is given twice; give it once", field)
	}
	return invalidf("%s: %.100v at byte %d; send one JSON object, in UTF-8", field, err.Err, err.ByteOffset)
}

func explainMeaning(err *json.SemanticError) error {
	field := fieldAt(err.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return invalidf("%s: is not a known field; use %s", field, strings.Join(fieldsOf(err.GoType), ", "))
	}
	if most, ok := errors.AsType[tooMany](err); ok {
		return invalidf("%s: %v", field, most)
	}
	return invalidf("%s: has the wrong type or is out of range; use %s", field, expected(err.GoType))
}

// fieldAt spells a JSON pointer as the node's errors do: checks[2].cost.
func fieldAt(pointer jsontext.Pointer) string {
	var path string
	for token := range pointer.Tokens() {
		if len(path) > 100 {
			break
		}
		if i, err := strconv.Atoi(token); err == nil {
			path += fmt.Sprintf("[%d]", i)
		} else {
			path += fmt.Sprintf(".%.64s", token)
		}
	}
	if path == "" {
		return "body"
	}
	return strings.TrimPrefix(path, ".")
}

// fieldsOf returns a struct's names in JSON.
func fieldsOf(t reflect.Type) []string {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func expected(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "the at of the check's answer, unchanged: an RFC 3339 string"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return fmt.Sprintf("a whole number without quotes, point or exponent, up to %d", int64(algo.MaxAmount))
}

// These lists stop at their bound while they are read. Otherwise 4 MiB of
// "{}," would grow fifty times before anyone counted it.
type (
	checkList      []requestBody
	limitList      []policy.Spec
	assignmentList []api.Assignment
)

func (l *checkList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return decodeList(dec, (*[]requestBody)(l), api.MaxBatch)
}

func (l *limitList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return decodeList(dec, (*[]policy.Spec)(l), algo.MaxLimits)
}

func (l *assignmentList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return decodeList(dec, (*[]api.Assignment)(l), api.MaxBatch)
}

type tooMany int

func (most tooMany) Error() string {
	return fmt.Sprintf("has too many entries; send at most %d", int(most))
}

func decodeList[T any](dec *jsontext.Decoder, list *[]T, most int) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, list) // null, or the usual error
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for *list = []T{}; dec.PeekKind() != ']'; {
		if len(*list) == most {
			return &json.SemanticError{JSONPointer: dec.StackPointer().Parent(), Err: tooMany(most)}
		}
		var zero T
		*list = append(*list, zero)
		if err := json.UnmarshalDecode(dec, &(*list)[len(*list)-1]); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}
