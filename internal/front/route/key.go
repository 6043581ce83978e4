package route

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/address"
)

// DigestPrefix starts the key of a credential.
const DigestPrefix = "sha256:"

// Digest returns the key of a credential.
func Digest(credential string) string {
	var scratch [256]byte
	sum := sha256.Sum256(append(scratch[:0], credential...))
	return string(hex.AppendEncode(append(scratch[:0], DigestPrefix...), sum[:]))
}

// Key returns a valid key for text that a program took from req. The client's
// address stands in for no text, and no text can pass for an address.
func (t *Table) Key(req *Request, text string) string {
	switch {
	case text == "":
		return t.IPKey(t.Client(req))
	case passesForAddress(text) || text[0] == '"':
		return fit(strconv.Quote(text))
	}
	return fit(text)
}

// fit returns key, or a stand-in for it if it is too long to be one.
func fit(key string) string {
	if len(key) > api.MaxKeyBytes {
		return "[" + Digest(key) + "]"
	}
	return key
}

// keys returns the check's key. Where the request repeats a header or a
// parameter, servers differ on whether the first or the last one counts, so
// there is a key for each; otherwise the two are the same.
func (c *Check) keys(v *visit, reading string) (first, last string) {
	var scratch [2][4]string
	firsts, lasts, repeated := scratch[0][:0], scratch[1][:0], false
	for i := range c.Key {
		part := &c.Key[i]
		a, b := part.values(v, reading)
		firsts = append(firsts, v.spell(part, a, len(c.Key) > 1))
		if a == b {
			lasts = append(lasts, firsts[i])
		} else {
			lasts, repeated = append(lasts, v.spell(part, b, len(c.Key) > 1)), true
		}
	}
	if first = join(firsts); repeated {
		return first, join(lasts)
	}
	return first, first
}

// spell returns a part as it stands in a key. No two of these forms can be
// equal: an address, a digest, bare text, quoted text, and a list in brackets.
func (v *visit) spell(part *Part, value string, listed bool) string {
	switch {
	case value == "":
		return v.ipKey()
	case part.source == fromHeader || part.source == fromCookie:
		return Digest(value)
	case needsQuotes(value) || listed && strings.Contains(value, ","):
		return strconv.Quote(value)
	}
	return value
}

func join(parts []string) string {
	if len(parts) == 1 {
		return fit(parts[0])
	}
	return fit("[" + strings.Join(parts, ",") + "]")
}

// needsQuotes reports whether text could pass for another form, or is not fit to show.
func needsQuotes(text string) bool {
	return text[0] == '"' || text[0] == '[' || strings.HasPrefix(text, DigestPrefix) || passesForAddress(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}

// passesForAddress reports whether text would get the tier or the override of an address.
func passesForAddress(text string) bool {
	_, ok := address.Parse(text)
	return ok
}
