package replay

import (
	"bytes"
	"errors"
	"slices"

	"github.com/valyala/fastjson"
)

// jsonState is what a parser keeps for JSON lines.
type jsonState struct {
	json  fastjson.Parser
	front []byte
	names [][]byte // of the slots
	// headerKeys has, for each of jsonFormats, where the kept headers are.
	headerKeys [][]headerKey
}

type headerKey struct {
	path []string
	slot *slot
}

func newJSONState(slots []*slot) jsonState {
	state := jsonState{headerKeys: make([][]headerKey, len(jsonFormats))}
	for _, s := range slots {
		state.names = append(state.names, []byte(s.name))
		for i, f := range jsonFormats {
			state.headerKeys[i] = append(state.headerKeys[i], headerKey{f.header(s.name), s})
		}
	}
	return state
}

func (p *parser) readJSON(line []byte) error {
	if line[len(line)-1] != '}' {
		return errCutOff
	}
	entry, err := p.json.ParseBytes(p.shorten(line))
	if err != nil {
		return errJSON // since err quotes the line
	}
	// Caddy's error and debug lines repeat a request.
	if logger := entry.GetStringBytes("logger"); logger != nil && !bytes.HasPrefix(logger, []byte("http.log.access")) {
		return errNoRequest
	}
	for i := range jsonFormats {
		if err := p.readEntry(entry, jsonFormats[i].keys, p.headerKeys[i]); !errors.Is(err, errUnknownJSON) {
			return err
		}
	}
	// A server's own messages often share the stream. Traefik's requests have an empty msg.
	if !entry.Exists("request") && (len(entry.GetStringBytes("msg")) > 0 || entry.Exists("level") && entry.Exists("message")) {
		return errNoRequest
	}
	return errUnknownJSON
}

func (p *parser) readEntry(entry *fastjson.Value, keys []jsonKey, headers []headerKey) (err error) {
	p.reset()
	find := finder{entry: entry}
	found := ignored // the role of the last key that the line had
	for i, k := range keys {
		if k.role == found {
			continue
		}
		v := find.at(k.path)
		if v == nil && i < 2 {
			return errUnknownJSON
		} else if v == nil {
			continue
		}
		if found = k.role; k.role == instant && v.Type() == fastjson.TypeNumber {
			p.at, err = fromNumber(v.GetFloat64())
		} else if text := v.GetStringBytes(); !absent(text) {
			err = p.set(k.role, text)
		}
		if err != nil {
			return err
		}
	}
	for _, h := range headers {
		v := find.at(h.path)
		if v == nil {
			continue
		}
		p.readHeader(h.slot, v)
		for _, item := range v.GetArray() {
			p.readHeader(h.slot, item)
		}
	}
	return p.finish()
}

// finder follows paths in an entry. It remembers the last object that it entered,
// since most of Caddy's keys are in the same one.
type finder struct {
	entry, object *fastjson.Value
	name          string
}

func (f *finder) at(path []string) *fastjson.Value {
	if len(path) == 1 {
		return f.entry.Get(path[0])
	}
	if path[0] != f.name {
		f.name, f.object = path[0], f.entry.Get(path[0])
	}
	return f.object.Get(path[1:]...)
}

func (p *parser) readHeader(s *slot, v *fastjson.Value) {
	// Caddy and Traefik hide credentials, and all who send one must not become one key.
	if text := v.GetStringBytes(); !absent(text) && string(text) != "REDACTED" {
		p.addHeader(s, string(text))
	}
}

// shorten leaves out what Caddy writes after the request's headers, and those too
// if none is read: that is most of the work. The marks cannot occur inside a
// string, where a quote is escaped. A line in another layout stays whole.
func (p *parser) shorten(line []byte) []byte {
	if !bytes.HasPrefix(line, []byte(`{"level":"info","ts":`)) {
		return line
	}
	for _, mark := range []string{`]},"tls":{`, `]}},"bytes_read":`} {
		front, _, found := bytes.Cut(line, []byte(mark))
		if !found {
			continue
		}
		end := "]}}}"
		if before, headers, found := bytes.Cut(front, []byte(`headers":{"`)); found && bytes.HasSuffix(before, []byte(`,"`)) && !p.mayRead(headers) {
			front, end = before[:len(before)-len(`,"`)], "}}"
		}
		p.front = append(append(p.front[:0], front...), end...)
		return p.front
	}
	return line
}

// mayRead reports whether the text has the name of a header that is kept.
func (p *parser) mayRead(text []byte) bool {
	return slices.ContainsFunc(p.names, func(name []byte) bool { return bytes.Contains(text, name) })
}
