package replay

import (
	"bytes"
	"regexp"
	"strings"
)

const (
	isoTime = `\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)`
	program = `[\w./-]+(?:\[\d+\])?: `
	colour  = `\x1b\[[\d;]*m`
)

// prefixes are what tools put before a server's line. The first that fits is cut off.
var prefixes = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`(?:<\d+>)?[A-Z][a-z][a-z] [ \d]\d \d\d:\d\d:\d\d (?:\S+ )??` + program, // syslog, journalctl
	isoTime + ` [\w.-]+ ` + program,                                         // rsyslog's files
	`<\d+>1 (?:\S+ ){5}- `,                                                  // syslog as in RFC 5424
	isoTime + ` std(?:out|err) [FP] `,                                       // the files of containerd and CRI-O
	isoTime + ` `,                                                           // docker logs -t, kubectl logs --timestamps
	`\[pod/\S+\] `,                                                          // kubectl logs --prefix
	`[\w.@-]+ +\|(?:` + colour + `)? `,                                      // docker compose logs, docker service logs
	colour,
}, "|") + `)`)

// mayHavePrefix spares a plain line the regular expression, which would take
// longer than all its parsing. It must hold for each of the prefixes.
func mayHavePrefix(line []byte) bool {
	word, rest, _ := bytes.Cut(line, []byte(" "))
	return len(word) == len("Jan") || line[0] == '<' || line[0] == '\x1b' || len(word) > 4 && word[4] == '-' ||
		bytes.HasPrefix(word, []byte("[pod/")) || bytes.HasPrefix(bytes.TrimLeft(rest, " "), []byte("|"))
}

const (
	// maxWrappers allows for a name in colour, a time and syslog's prefix together.
	maxWrappers = 5
	// maxPrefix keeps the search short on a long line.
	maxPrefix = 512
)

// unwrap returns the line within one layer of what a container tool or syslog
// has put around it.
func (p *parser) unwrap(line []byte) (inner []byte, ok bool) {
	switch {
	case bytes.HasPrefix(line, []byte(`{"log":`)): // Docker's json-file driver
		entry, _ := p.json.ParseBytes(line) // nil has no keys
		inner = entry.GetStringBytes("log")
		return bytes.Clone(inner), inner != nil // the parser is used again
	case line[0] != '{' && mayHavePrefix(line):
		found := prefixes.Find(line[:min(len(line), maxPrefix)])
		return line[len(found):], found != nil
	}
	return nil, false
}
