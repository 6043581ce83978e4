package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/weir/weir/internal/app/admin"
)

// The exit codes of a command that worked, but whose answer is no.
const (
	exitNo       = 3 // denied, limited, or in need of attention
	exitNotFound = 4
)

// verdict is an error with an exit code of its own.
type verdict struct {
	code int
	text string
}

func (v verdict) Error() string { return v.text }
func (v verdict) ExitCode() int { return v.code }

// format chooses between people and scripts.
type format struct {
	JSON bool `env:"-" help:"Print JSON, for scripts."`
}

// print writes value as JSON, or else what forPeople writes.
func (f format) print(c *console, value any, forPeople func(*page)) error {
	if f.JSON {
		out := json.NewEncoder(c.out)
		out.SetEscapeHTML(false)
		out.SetIndent("", "  ")
		return out.Encode(value)
	}
	p := page{tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)}
	forPeople(&p)
	return p.out.Flush()
}

// page writes for a terminal. All that passes through it stays text.
type page struct{ out *tabwriter.Writer }

// row writes cells that line up with those of the rows around it.
func (p *page) row(cells ...string) {
	for i := range cells {
		cells[i] = admin.Visible(cells[i])
	}
	io.WriteString(p.out, strings.Join(cells, "\t")+"\n") //nolint:errcheck // Flush reports it.
}

func (p *page) linef(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// warnOfGaps says what a reply lacks.
func warnOfGaps(c *console, coverage admin.Coverage) {
	if len(coverage.Silent) > 0 {
		fmt.Fprintf(c.err, "weir: no answer from %s, so this may not be all\n", admin.Visible(strings.Join(coverage.Silent, ", ")))
	}
	if coverage.Truncated {
		fmt.Fprintln(c.err, "weir: there is more than one reply holds; narrow it with --policy")
	}
}

// moment gives a time to come, rounded up so that it is never early.
func moment(t time.Time) string {
	return fmt.Sprintf("%s (in %s)", t.Add(time.Second-1).Local().Format(time.DateTime+" MST"), waitText(time.Until(t)))
}

// waitText rounds a wait up to what people care for.
func waitText(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		hours := (d-1)/time.Hour + 1
		return fmt.Sprintf("%dd%dh", hours/24, hours%24)
	case d >= time.Second:
		return (d + time.Second - 1).Truncate(time.Second).String()
	}
	return max(d+time.Millisecond-1, 0).Truncate(time.Millisecond).String()
}

func millis(ms int64) string {
	return waitText(time.Duration(min(ms, int64(time.Duration(1<<63-1)/time.Millisecond))) * time.Millisecond)
}
