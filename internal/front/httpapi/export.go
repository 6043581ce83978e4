package httpapi

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/sheet"
)

func (s *Server) usage(w http.ResponseWriter, r *http.Request) error {
	query, err := queryOf(r, "policy", "window", "format")
	if err != nil {
		return err
	}
	window, known := map[string]api.Window{"current": api.Current, "previous": api.Previous}[cmp.Or(query.Get("window"), "current")]
	if !known {
		return invalidf("window: %.32q is unknown; use current or previous", query.Get("window"))
	}
	rows := s.node.Exporter().Usage(r.Context(), query.Get("policy"), window)
	switch format := query.Get("format"); format {
	case "", "json":
		return stream(w, rows, jsonRows[api.Usage]("usage"))
	case "csv":
		return stream(w, rows, csvRows)
	default:
		return invalidf("format: %.32q is unknown; use json or csv", format)
	}
}

func (s *Server) assignments(w http.ResponseWriter, r *http.Request) error {
	query, err := queryOf(r, "policy")
	if err != nil {
		return err
	}
	return stream(w, s.node.Exporter().Assignments(r.Context(), query.Get("policy")), jsonRows[api.Assignment]("assignments"))
}

// queryOf refuses a parameter that is mistyped, which would export something else.
func queryOf(r *http.Request, known ...string) (url.Values, error) {
	query := r.URL.Query()
	for name := range query {
		if !slices.Contains(known, name) {
			return nil, invalidf("%.32q is not a known parameter; use %s", name, strings.Join(known, ", "))
		}
	}
	return query, nil
}

// A format writes the start of an export, and returns how to write the rest. Errors
// stay in the writer.
type format[Row any] func(h http.Header, out *bufio.Writer) (row func(*Row), end func(error))

// jsonRows writes an object whose rows are each on a line, and whose last line says
// whether they are all.
func jsonRows[Row any](name string) format[Row] {
	return func(h http.Header, out *bufio.Writer) (func(*Row), func(error)) {
		h["Content-Type"] = jsonType
		_, _ = out.WriteString(`{"` + name + `":[`)
		separator := "\n"
		row := func(row *Row) {
			_, _ = out.WriteString(separator)
			_ = json.MarshalWrite(out, row, encoding)
			separator = ",\n"
		}
		return row, func(err error) {
			last := []byte("\n" + `],"complete":true`)
			if err != nil {
				last = appendString([]byte("\n"+`],"complete":false,"error":`), err.Error())
			}
			_, _ = out.Write(append(last, "}\n"...))
		}
	}
}

func csvRows(h http.Header, out *bufio.Writer) (func(*api.Usage), func(error)) {
	h.Set("Content-Type", sheet.ContentType)
	rows := csv.NewWriter(out)
	_ = rows.Write(sheet.UsageHeader)
	return func(u *api.Usage) { _ = rows.Write(sheet.UsageRow(u)) }, func(err error) {
		if err != nil {
			_ = rows.Write([]string{err.Error()})
		}
		rows.Flush()
	}
}

// stream writes rows as they come. By the time that an export turns out to be
// incomplete its status has been sent, so it says why in its last line, and the
// connection is cut, which every HTTP client takes for a failure.
func stream[Row any](w http.ResponseWriter, rows iter.Seq2[Row, error], begin format[Row]) error {
	control := http.NewResponseController(w)
	out := bufio.NewWriterSize(patientWriter{w, control}, 64<<10)
	write, end := begin(w.Header(), out)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = control.SetReadDeadline(time.Time{}) // which would end the request's context
	var failure error
	for row, err := range rows {
		if failure = err; err == nil {
			write(&row)
		}
	}
	if failure != nil && !errors.Is(failure, api.ErrIncomplete) {
		return failure // it comes before any row
	}
	if end(failure); out.Flush() == nil && failure != nil {
		_ = control.Flush() // A client that has gone cannot be told.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// patientWriter gives a client writeTimeout for each write, and not for all.
type patientWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (p patientWriter) Write(data []byte) (int, error) {
	_ = p.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // fails only if the write will
	return p.w.Write(data)
}
