package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/admin"
	"github.com/weir/weir/internal/app/sheet"
)

type usageCommand struct {
	Policy   string `env:"-" short:"p" required:"" placeholder:"NAME" help:"The policy."`
	Previous bool   `env:"-" help:"The totals of the calendar windows that ended last."`
	CSV      bool   `env:"-" help:"Print CSV, for spreadsheets."`
	format
	remote
}

func (usageCommand) Help() string {
	return "Prints a row for each key and limit. If any may be missing, it prints the rest, says why, and exits with 1.\n\n" +
		"  weir usage --policy quota --previous --csv > last-month.csv"
}

func (cmd *usageCommand) Run(c *console) error {
	path := "/v1/usage?policy=" + url.QueryEscape(cmd.Policy)
	if cmd.Previous {
		path += "&window=previous"
	}
	switch {
	case cmd.CSV && cmd.JSON:
		return verdict{exitUsage, "--csv and --json are both set; remove one"}
	case cmd.CSV:
		return cmd.copyExport(c, path+"&format=csv", sheet.ContentType)
	case cmd.JSON:
		return cmd.copyExport(c, path, jsonType)
	}
	return tabulate(c, &cmd.remote, path, []string{"KEY", "LIMIT", "TIER", "USED", "OF", "WINDOW ENDS"}, func(u *api.Usage) []string {
		ends := "-"
		if !u.WindowEnd.IsZero() {
			ends = u.WindowEnd.Local().Format(time.DateTime + " MST")
		}
		return []string{u.Key, u.LimitName, cmp.Or(u.Tier, "-"), humanize.Comma(u.Used), humanize.Comma(u.Limit), ends}
	})
}

type assignmentsCommand struct {
	Policy string `env:"-" short:"p" placeholder:"NAME" help:"List this policy's only."`
	format
	remote
}

func (cmd *assignmentsCommand) Run(c *console) error {
	path := "/v1/assignments?policy=" + url.QueryEscape(cmd.Policy)
	if cmd.JSON {
		return cmd.copyExport(c, path, jsonType)
	}
	return tabulate(c, &cmd.remote, path, []string{"POLICY", "KEY", "ASSIGNED"}, func(a *api.Assignment) []string {
		return []string{a.Policy, a.Key, describeAssignment(a)}
	})
}

// export visits the lines of an export as they come. One that is cut off has said why
// in the last.
func (r *remote) export(path, contentType string, visit func(line []byte) error) error {
	r.streams = true
	body, err := r.send(context.Background(), http.MethodGet, path, nil, contentType)
	if err != nil {
		return err
	}
	defer body.Close()
	var last []byte
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return incomplete(last, err)
		}
		if err := visit(line); err != nil {
			return err
		}
		last = line
	}
}

func incomplete(last []byte, cause error) error {
	var end struct{ Error string }
	if json.Unmarshal(append([]byte(`{"rows":[`), last...), &end) != nil {
		if cells, err := csv.NewReader(bytes.NewReader(last)).Read(); err == nil && len(cells) == 1 {
			end.Error = cells[0]
		}
	}
	if !strings.HasPrefix(end.Error, api.ErrIncomplete.Error()) {
		return fmt.Errorf("%w: %w", api.ErrIncomplete, cause)
	}
	return errors.New(admin.Visible(end.Error))
}

func (r *remote) copyExport(c *console, path, contentType string) error {
	out := bufio.NewWriter(c.out)
	err := r.export(path, contentType, func(line []byte) error {
		_, err := out.Write(line)
		return err
	})
	return cmp.Or(out.Flush(), err)
}

// tableRows is how many rows line up with one another, and so are held in memory.
const tableRows = 1000

// tabulate prints an export in JSON, whose rows are the lines between the first and the last.
func tabulate[Row any](c *console, r *remote, path string, header []string, cells func(*Row) []string) error {
	p, lines := page{tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)}, 0
	err := r.export(path, jsonType, func(line []byte) error {
		var row Row
		switch lines++; {
		case lines == 1:
			p.row(header...)
		case line[0] == '{':
			if err := json.Unmarshal(bytes.TrimRight(line, ",\n"), &row); err != nil {
				return err
			}
			if p.row(cells(&row)...); lines%tableRows == 0 {
				return p.out.Flush()
			}
		}
		return nil
	})
	return cmp.Or(p.out.Flush(), err)
}
