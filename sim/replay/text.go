package replay

import (
	"bytes"
	"errors"
	"slices"
)

const quoteGap = `" "`

// readText reads a line in the first format that it fits. If none does, the cause
// is that of the first format that came close.
func (p *parser) readText(line []byte) error {
	cause := p.unknown
	for _, f := range p.formats {
		err := p.readAs(f, line)
		if err == nil || errors.Is(err, errNoRequest) {
			return err
		}
		if errors.Is(cause, p.unknown) {
			cause = err
		}
	}
	return cause
}

func (p *parser) readAs(f *Format, line []byte) error {
	var fits bool
	if p.values, fits = f.split(line, p.values[:0]); !fits {
		// A sound time in its place is what shows that the format is the right one.
		i := slices.IndexFunc(f.fields, func(x field) bool { return x.role == instant })
		if i >= len(p.values) || p.setTime(p.values[i]) != nil {
			return p.unknown
		}
	}
	// Without escapes, a visitor's quotes could pass for the ends of fields.
	if f.escapes == noEscapes && bytes.Count(line, []byte(quoteGap)) > f.quoteGaps {
		return errQuotes
	}
	if !fits {
		return errCutOff
	}
	p.reset()
	for i, value := range p.values {
		if r := f.fields[i].role; r == ignored || r == user || r == firstColumn {
			continue
		}
		if err := p.readField(f, i, value); err != nil {
			return err
		}
	}
	return p.finish()
}

func (p *parser) readField(f *Format, i int, value []byte) error {
	switch x := &f.fields[i]; {
	case x.role == secondColumn:
		return p.setColumns(p.values[i-1], value)
	case absent(value):
	case x.role == unnamed:
		return p.guessForwarded(value)
	case x.role == captures:
		return p.guessForwarded(capturedHeaders(value)...)
	case x.role != header:
		return p.set(x.role, f.escapes.undo(value))
	default:
		if s := p.slot(x.header); s != nil {
			p.addHeader(s, string(f.escapes.undo(value)))
		}
	}
	return nil
}

// split appends the values of as many fields as the line has, and reports whether
// the line fits. It never backtracks, so its time is linear.
func (f *Format) split(line []byte, values [][]byte) (_ [][]byte, fits bool) {
	rest, ok := bytes.CutPrefix(line, f.start)
	if !ok {
		return values, false
	}
	for i := range f.fields {
		if len(rest) == 0 && i >= f.required {
			break
		}
		length := f.length(i, rest)
		if length < 0 {
			return values, i >= f.required
		}
		values, rest = append(values, rest[:length]), rest[length+len(f.fields[i].end):]
	}
	return values, !f.whole || len(rest) == 0
}

// length returns that of field i, with which text starts, or -1 if its end is missing.
func (f *Format) length(i int, text []byte) int {
	x, last := &f.fields[i], i == len(f.fields)-1
	switch {
	case len(x.end) == 0 && last:
		return len(text)
	case len(x.end) == 0:
		return bytes.IndexByte(text, '/')
	case x.end[0] == '"' && f.escapes == backslashes:
		if n := closingQuote(text); n >= 0 && (len(x.end) == 1 || bytes.HasPrefix(text[n:], x.end)) {
			return n
		}
		return -1
	case x.role == user && !last && f.fields[i+1].role == instant && string(x.end) == " [":
		// A user's name may have brackets, so look back from the end of the time.
		before, _, _ := bytes.Cut(text, f.fields[i+1].end)
		if n := bytes.LastIndexByte(before, '[') - 1; n >= 0 && text[n] == ' ' {
			return n
		}
		return -1
	case x.end[0] != ' ':
		return bytes.Index(text, x.end)
	}
	// A list goes on after a comma and a space, and a local time has one space.
	from := 0
	if x.name == "time_local" {
		from = bytes.IndexByte(text, ' ') + 1
	}
	for {
		n := bytes.Index(text[from:], x.end)
		if n < 0 {
			return -1
		}
		if from += n; from == 0 || text[from-1] != ',' || len(x.end) > 1 || x.role == target || x.role == query {
			return from
		}
		from++
	}
}
