// Package sheet is the CSV that goes to and comes from spreadsheets: the export of
// usage, and files of assignments.
package sheet

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/api"
)

// ContentType is that of an export.
const ContentType = "text/csv; charset=utf-8"

// UsageHeader names the cells of a UsageRow.
var UsageHeader = []string{"policy", "key", "limit_name", "tier", "used", "limit", "window_start", "window_end"}

// UsageRow returns a row's cells.
func UsageRow(u *api.Usage) []string {
	return []string{
		quote(u.Policy), quote(u.Key), quote(u.LimitName), quote(u.Tier),
		strconv.FormatInt(u.Used, 10), strconv.FormatInt(u.Limit, 10), moment(u.WindowStart), moment(u.WindowEnd),
	}
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

var (
	// A spreadsheet shows these as they are, though it takes them for numbers.
	smallInteger = regexp.MustCompile(`^(0|[1-9][0-9]{0,10})$`)
	// These it would rewrite, as a number, a date or a time.
	numberLike = regexp.MustCompile(`^[0-9.][0-9.,:/% +-]*([eE][+-]?[0-9]+)?$`)
	// A formula may also start where a reader that splits at semicolons or tabs sees a cell.
	innerFormula = regexp.MustCompile(`[;\t\r\n][ "]*[=+@-]`)
)

// changes reports whether a spreadsheet would take text for anything else.
func changes(text string) bool {
	switch rest := strings.TrimLeft(text, " "); {
	case rest == "":
		return false
	case strings.ContainsRune("=+-@\t\r\n'", rune(rest[0])):
		return true
	case rest[0] > '9' || smallInteger.MatchString(rest):
		return false
	default:
		_, err := netip.ParseAddr(rest)
		return err != nil && numberLike.MatchString(rest)
	}
}

// quote puts an apostrophe before text that would not otherwise stay text.
func quote(text string) string {
	if strings.ContainsAny(text, ";\t\r\n") {
		text = innerFormula.ReplaceAllStringFunc(text, func(start string) string { return start[:1] + "'" + start[1:] })
	}
	if changes(text) {
		return "'" + text
	}
	return text
}

// Unquote takes off the apostrophe that keeps a cell text.
func Unquote(cell string) string {
	if text, quoted := strings.CutPrefix(cell, "'"); quoted && changes(text) {
		return text
	}
	return cell
}
