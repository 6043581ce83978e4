package admin

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) })
}

// Visible returns text with whatever a terminal would act on, or hide, spelled
// out as an escape.
func Visible(text string) string {
	if printable(text) {
		return text
	}
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@"

// Quote returns text as one word of a shell command, in visible characters.
func Quote(text string) string {
	switch {
	case text != "" && strings.Trim(text, plain) == "":
		return text
	case printable(text):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&word, `\%03o`, b)
	}
	return "$'" + word.String() + "'"
}
