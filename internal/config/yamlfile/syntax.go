package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// unseen are the causes of a syntax error that the parser's words do not give away.
var unseen = []struct {
	pattern *regexp.Regexp
	problem string
}{
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence; remove it"},
	{regexp.MustCompile(`(?m)^ *\t`), "this line is indented with a tab; indent with spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{A0}`), "this line has a no-break space; type a plain space in its place"},
}

func syntaxError(data []byte, err error) *Error {
	const invalid = "not valid YAML: "
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Problem: invalid + err.Error()}
	}
	if load.Stage == yaml.ReaderStage {
		return &Error{Line: load.Mark.Line, Problem: "not plain text: " + load.Message + "; save the file as UTF-8"}
	}
	// The parser may go on for a line or two before it stumbles. Within
	// braces, as in JSON, it does not mind tabs.
	const lookBack = 2
	for _, cause := range unseen {
		if at := cause.pattern.FindIndex(data); at != nil && !bytes.HasPrefix(data, []byte("{")) {
			if line := 1 + bytes.Count(data[:at[0]], []byte("\n")); line <= load.Mark.Line && line >= load.Mark.Line-lookBack {
				return &Error{Line: line, Problem: invalid + cause.problem}
			}
		}
	}
	problem := invalid + load.Message
	if load.ContextMsg != "" && load.ContextMark.Line > 0 {
		problem += fmt.Sprintf(" (%s from line %d)", load.ContextMsg, load.ContextMark.Line)
	}
	return &Error{Line: load.Mark.Line, Problem: problem + "; check the indentation, close brackets and quotes, and quote text that holds : { } [ ] or #"}
}

// surrogates also matches an escaped backslash, so as to step over it.
var surrogates = regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`)

// fromJSON prepares data for the YAML parser, if it is JSON. It writes out the
// characters that JSON escapes as a pair, such as an emoji from Python, since
// YAML has no such escape. And it starts a document, or the parser would hold
// every token in case the outer braces turned out to be a key.
func fromJSON(data []byte) []byte {
	if !json.Valid(data) {
		return data
	}
	return surrogates.ReplaceAllFunc(append([]byte("--- "), data...), func(escape []byte) []byte {
		var char string
		if json.Unmarshal([]byte(`"`+string(escape)+`"`), &char) != nil || char == `\` {
			return escape
		}
		return []byte(char)
	})
}
