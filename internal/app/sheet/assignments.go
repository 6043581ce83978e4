package sheet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
)

// Row is an assignment, and the line on which it starts. Its limits are named as
// the header has them, and by the empty name under a bare "limit" or "burst".
type Row struct {
	Line int
	api.Assignment
}

// column is what the cells under one heading give: a key, a policy, a tier, or a
// limit or a burst of the limit that is named.
type column struct{ field, limit string }

const headings = "key, policy, tier, NAME.limit or NAME.burst"

// ReadAssignments reads a whole file, and stops at the first row that is wrong under
// any policy. Policy is for the rows that name none.
func ReadAssignments(file io.Reader, policy string) ([]Row, error) {
	text, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if err != nil {
		return nil, err
	}
	var (
		columns []column
		rows    []Row
		seen    = make(map[[2]string]int)
	)
	for r := newReader(text); ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%w; put a cell that has a quote in quotes, and double that one", err)
		}
		row := Row{Assignment: api.Assignment{Policy: policy}}
		switch row.Line, _ = r.FieldPos(0); {
		case !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }):
		case columns == nil:
			columns, err = readHeader(cells)
		default:
			if err = row.read(columns, cells); err == nil {
				rows, err = addOnce(rows, row, seen)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", row.Line, err)
		}
	}
	if len(rows) == 0 {
		return nil, errors.New("it has no rows; write a header such as key,tier, and under it a row for each key")
	}
	return rows, nil
}

// newReader splits cells at the first comma, semicolon or tab, which is in the header.
func newReader(text []byte) *csv.Reader {
	if bytes.IndexByte(text, '\n') < 0 {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	comma := ','
	if i := bytes.IndexAny(text, ",;\t"); i >= 0 {
		comma = rune(text[i])
	}
	r := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("sep="+string(comma)))))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.ReuseRecord = comma, -1, comma != '\t', true
	return r
}

// readHeader refuses a heading that it does not know, since a row with no tier and no
// numbers removes an assignment.
func readHeader(cells []string) (columns []column, _ error) {
	for _, cell := range cells {
		heading := strings.TrimSpace(cell)
		dot := strings.LastIndexByte(heading, '.')
		c := column{strings.ToLower(heading[dot+1:]), heading[:max(dot, 0)]}
		switch {
		case heading == "":
		case c.field != "limit" && c.field != "burst" && (dot >= 0 || !slices.Contains([]string{"key", "policy", "tier"}, c.field)):
			return nil, fmt.Errorf("%.64q is not a heading; the first row must have only %s", heading, headings)
		case slices.ContainsFunc(columns, func(d column) bool { return d.field == c.field && strings.EqualFold(d.limit, c.limit) }):
			return nil, fmt.Errorf("the heading %.64q is there twice; remove one", heading)
		}
		columns = append(columns, c)
	}
	if !slices.Contains(columns, column{field: "key"}) || !slices.ContainsFunc(columns, func(c column) bool { return c.field == "tier" || c.field == "limit" || c.field == "burst" }) {
		return nil, errors.New("the header needs a key, and a tier or a limit; write one such as key,tier")
	}
	return columns, nil
}

// rounded is how a spreadsheet saves a long number that it has taken a key for.
var rounded = regexp.MustCompile(`^[0-9][.,][0-9]+E\+[0-9]+$`)

// totals is the label of the row that a spreadsheet adds under a column of numbers.
var totals = regexp.MustCompile(`(?i)^(grand )?totals?:?$`)

func (row *Row) read(columns []column, cells []string) error {
	if len(cells) < len(columns) && columns[len(cells)].field != "" {
		return fmt.Errorf("it has %d cells, and the header has %d; end it with the empty ones", len(cells), len(columns))
	}
	for i, cell := range cells {
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case i >= len(columns) || columns[i].field == "":
			return fmt.Errorf("cell %d has no heading; remove it, or put a cell that has the separator in quotes", i+1)
		case strings.ContainsRune(cell, utf8.RuneError):
			return errors.New(`it is not UTF-8; save the file as "CSV UTF-8"`)
		default:
			if err := row.set(columns[i], cell); err != nil {
				return err
			}
		}
	}
	if row.Tier == "" && len(row.Limits) > 0 && totals.MatchString(row.Key) {
		return fmt.Errorf("%q looks like a spreadsheet's row of totals; remove it, and if it is a key, assign it without a file", row.Key)
	}
	if row.Policy == "" {
		return errors.New("it names no policy; give --policy, or a policy column")
	}
	return request.Validate(algo.Assign, &api.Request{Policy: row.Policy, Key: row.Key})
}

func (row *Row) set(c column, cell string) error {
	switch c.field {
	case "key":
		if row.Key = Unquote(cell); rounded.MatchString(cell) {
			return fmt.Errorf("the key %s is a number that a spreadsheet has rounded; format the column as text, and enter it again", cell)
		}
	case "policy":
		if row.Policy != "" && row.Policy != Unquote(cell) {
			return fmt.Errorf("its policy is %.64q, and --policy is %q; leave that out", cell, row.Policy)
		}
		row.Policy = Unquote(cell)
	case "tier":
		row.Tier = Unquote(cell)
	default:
		return row.SetNumber(c.limit, c.field, cell)
	}
	return nil
}

// zeroFraction is how pandas and spreadsheets end a whole number. Three zeros may be thousands.
var zeroFraction = regexp.MustCompile(`[.,]00?$`)

// SetNumber sets the field "limit" or "burst" of the limit that is named.
func (row *Row) SetNumber(limit, field, text string) error {
	number, err := strconv.ParseInt(zeroFraction.ReplaceAllString(text, ""), 10, 64)
	if err != nil || number < 0 || number > algo.MaxAmount {
		return fmt.Errorf("the %s %.32q is not a whole number up to %d; write it in digits alone, such as 2000000", field, text, int64(algo.MaxAmount))
	}
	if row.Limits == nil {
		row.Limits = make(map[string]api.Numbers)
	}
	n := row.Limits[limit]
	if field == "limit" {
		n.Limit = &number
	} else {
		n.Burst = &number
	}
	row.Limits[limit] = n
	return nil
}

// addOnce drops a row that is there already, and refuses one that contradicts another.
func addOnce(rows []Row, row Row, seen map[[2]string]int) ([]Row, error) {
	name := [2]string{row.Policy, row.Key}
	i, known := seen[name]
	if !known {
		seen[name] = len(rows)
		return append(rows, row), nil
	}
	if !reflect.DeepEqual(rows[i].Assignment, row.Assignment) {
		return nil, fmt.Errorf("line %d gives this key something else; remove one of them", rows[i].Line)
	}
	return rows, nil
}

// NameLimits gives an assignment's limits the names that its policy has for them,
// which may be in another case. The empty name is that of a lone limit.
func NameLimits(a *api.Assignment, names []string) error {
	named := make(map[string]api.Numbers, len(a.Limits))
	for given, n := range a.Limits {
		i := slices.Index(names, given)
		if i < 0 {
			i = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, given) || given == "" && len(names) == 1 })
		}
		if i < 0 {
			return fmt.Errorf("the policy has no limit %.64q; name one of %q", given, names)
		}
		named[names[i]] = api.Numbers{Limit: cmp.Or(n.Limit, named[names[i]].Limit), Burst: cmp.Or(n.Burst, named[names[i]].Burst)}
	}
	a.Limits = named
	return nil
}
