// Package export is how usage and assignments are read out of a cluster: a page at a
// time, so that no one holds more. It needs no node, so the client uses it too.
package export

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/weir/weir/api"
)

// Subject is what an export lists. Its numbers are those of limiter.proto.
type Subject uint8

// The subjects.
const (
	CurrentUsage  = Subject(api.Current)
	PreviousUsage = Subject(api.Previous)
	Assignments   = PreviousUsage + 1
)

// Request asks for a page.
type Request struct {
	// Policy may be empty for assignments, which then are those of all.
	Policy  string
	Subject Subject
	// Page is the Next of the page before, or empty for the first.
	Page string
}

// Page is a part of an export. It may be empty and still have a Next.
type Page struct {
	Usage       []api.Usage
	Assignments []api.Assignment
	// Next is empty on the last page.
	Next string
	// Incomplete, on any page, says why the export lacks something.
	Incomplete string
}

// Reader returns a page.
type Reader func(context.Context, Request) (*Page, error)

// Usage yields a row for each key and limit of a policy, and then any error.
func (read Reader) Usage(ctx context.Context, policy string, window api.Window) iter.Seq2[api.Usage, error] {
	return rows(ctx, read, Request{Policy: policy, Subject: Subject(min(window, api.Previous))}, func(p *Page) []api.Usage { return p.Usage })
}

// Assignments yields those of a policy, or of all, and then any error.
func (read Reader) Assignments(ctx context.Context, policy string) iter.Seq2[api.Assignment, error] {
	return rows(ctx, read, Request{Policy: policy, Subject: Assignments}, func(p *Page) []api.Assignment { return p.Assignments })
}

// rows goes on past what is missing, so that a caller has all that can be had.
func rows[Row any](ctx context.Context, read Reader, first Request, of func(*Page) []Row) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var (
			none       Row
			incomplete string
		)
		for req := first; ; {
			page, err := read(ctx, req)
			if err != nil {
				if req.Page != "" {
					err = fmt.Errorf("%w: %w", api.ErrIncomplete, err)
				}
				yield(none, err)
				return
			}
			for _, row := range of(page) {
				if !yield(row, nil) {
					return
				}
			}
			if incomplete, req.Page = cmp.Or(incomplete, page.Incomplete), page.Next; req.Page == "" {
				break
			}
		}
		if incomplete != "" {
			yield(none, fmt.Errorf("%w: %s", api.ErrIncomplete, incomplete))
		}
	}
}
