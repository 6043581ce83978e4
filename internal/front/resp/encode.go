package resp

import (
	"errors"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"

	"github.com/weir/weir/internal/rpc/wire"
)

// Answers use only the types that RESP2 and RESP3 share, so that every client sees
// the same shape. HELLO's map is the one exception.

const okAnswer = "+OK\r\n"

func appendLine(b []byte, kind byte, n int64) []byte {
	if n >= 0 && n <= 9 { // as most are
		return append(b, kind, '0'+byte(n), '\r', '\n')
	}
	return append(strconv.AppendInt(append(b, kind), n, 10), '\r', '\n')
}

func appendArray(b []byte, length int) []byte { return appendLine(b, '*', int64(length)) }

func appendInt(b []byte, n int64) []byte { return appendLine(b, ':', n) }

func appendBool(b []byte, set bool) []byte {
	if set {
		return appendInt(b, 1)
	}
	return appendInt(b, 0)
}

func appendString(b []byte, text string) []byte {
	return append(append(appendLine(b, '$', int64(len(text))), text...), '\r', '\n')
}

// errorWords gives each kind of error its first word, by which clients tell them
// apart. The rest are ERR.
var errorWords = map[codes.Code]string{
	codes.InvalidArgument:    "INVALID",
	codes.NotFound:           "NOPOLICY",
	codes.FailedPrecondition: "CONFLICT",
	codes.Unauthenticated:    "NOAUTH",
	codes.PermissionDenied:   "NOPERM",
	codes.Unavailable:        "UNAVAILABLE",
	codes.Canceled:           "UNAVAILABLE", // a wait that a shutdown cut short
	codes.Unknown:            "UNKNOWN",
}

// wordedError is an error with the first word that Redis gives it.
type wordedError struct{ word, text string }

func (e wordedError) Error() string { return e.text }

// appendError keeps to one line, whatever input the error quotes.
func appendError(b []byte, err error) []byte {
	code, text := wire.Status(err)
	word, known := errorWords[code]
	if worded, ok := errors.AsType[wordedError](err); ok {
		word = worded.word
	} else if !known {
		word = "ERR"
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	return append(b, "-"+word+" "+text+"\r\n"...)
}
