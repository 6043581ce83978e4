package replay

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// escapes is how a server writes a quote or an unprintable byte in a field.
type escapes uint8

const (
	noEscapes   escapes = iota
	backslashes         // nginx's \xHH and \u00HH, and Apache's \xhh, \" and C escapes
	hashes              // HAProxy's #HH
)

// closingQuote returns the index of text's first quote that is not escaped, or -1.
func closingQuote(text []byte) int {
	for from := 0; ; from++ {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return -1
		}
		from += i
		escaped := false
		for j := from - 1; j >= 0 && text[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return from
		}
	}
}

// undo returns text as the visitor sent it. That may be text itself.
func (e escapes) undo(text []byte) []byte {
	mark, hexPrefixes := byte('\\'), []string{"x", "u00"}
	if e == hashes {
		mark, hexPrefixes = '#', []string{""}
	}
	if e == noEscapes || bytes.IndexByte(text, mark) < 0 {
		return text
	}
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		c := text[0]
		if text = text[1:]; c == mark {
			if b, rest, ok := cutHex(text, hexPrefixes); ok {
				c, text = b, rest
			} else if e == backslashes && len(text) > 0 {
				if known := strings.IndexByte(`"\bfnrtv`, text[0]); known >= 0 {
					c, text = "\"\\\b\f\n\r\t\v"[known], text[1:]
				}
			}
		}
		out = append(out, c)
	}
	return out
}

// cutHex cuts a prefix and two hexadecimal digits off text.
func cutHex(text []byte, prefixes []string) (b byte, rest []byte, ok bool) {
	for _, prefix := range prefixes {
		if digits, found := bytes.CutPrefix(text, []byte(prefix)); found && len(digits) >= 2 {
			var decoded [1]byte
			_, err := hex.Decode(decoded[:], digits[:2])
			return decoded[0], digits[2:], err == nil
		}
	}
	return 0, nil, false
}
