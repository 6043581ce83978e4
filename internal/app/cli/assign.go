package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/app/sheet"
	"github.com/weir/weir/internal/front/route"
)

const (
	// loaders is how many batches are on their way at once. Each waits for two disks.
	loaders = 8
	// loadTries lets a long load outlast a slow disk or a takeover.
	loadTries = 5
)

type assignCommand struct {
	Key    keyArgument `arg:"" optional:"" help:"The key, exactly as a program would send it."`
	Policy string      `env:"-" short:"p" placeholder:"NAME" help:"The key's policy. A file may have a column for it instead."`
	Tier   string      `env:"-" placeholder:"NAME" help:"One of the policy's tiers."`
	Limit  []string    `env:"-" sep:"none" placeholder:"[NAME=]N" help:"The key's own limit. May be repeated."`
	Burst  []string    `env:"-" sep:"none" placeholder:"[NAME=]N" help:"The key's own burst. May be repeated."`
	Remove bool        `env:"-" help:"Remove the key's assignment."`
	From   string      `env:"-" placeholder:"FILE" help:"A CSV file with the columns key, policy, tier, NAME.limit and NAME.burst."`
	Digest bool        `env:"-" help:"The keys are credentials that a route digests."`
	DryRun bool        `env:"-" help:"Only say whether it is valid."`
	format
	remote
}

func (assignCommand) Help() string {
	return "An assignment replaces the key's last, and keeps its usage. In a file, a row with no tier and no numbers removes one, " +
		"and nothing is changed unless every row is valid.\n\n" +
		"  weir assign acme --policy quota --tier pro --limit monthly=2000000\n  weir assign --policy quota --from customers.csv"
}

// Validate is called by kong.
func (cmd *assignCommand) Validate() error {
	gives := cmd.Tier != "" || len(cmd.Limit)+len(cmd.Burst) > 0
	switch {
	case cmd.From != "" && (cmd.Key != "" || gives || cmd.Remove):
		return errors.New("--from takes keys, tiers and numbers from the file; leave them out here")
	case cmd.From != "":
		return nil
	case cmd.Key == "" || cmd.Policy == "":
		return errors.New("give a key and --policy, or --from")
	case gives == cmd.Remove:
		return errors.New("give --tier, --limit or --burst, or else --remove")
	}
	return nil
}

// assigned is what the command reports.
type assigned struct {
	Assigned int  `json:"assigned"`
	Removed  int  `json:"removed"`
	DryRun   bool `json:"dry_run,omitempty"`
}

func (cmd *assignCommand) Run(c *console) error {
	rows, err := cmd.rows()
	if err == nil {
		err = cmd.check(rows)
	}
	if err != nil && cmd.From != "" {
		return fmt.Errorf("nothing was changed: %s: %w", cmd.From, err)
	} else if err != nil {
		return err
	}
	done := assigned{DryRun: cmd.DryRun}
	for i := range rows {
		if cmd.Digest {
			rows[i].Key = route.Digest(rows[i].Key)
		}
		if rows[i].Tier == "" && len(rows[i].Limits) == 0 {
			done.Removed++
		}
	}
	if done.Assigned = len(rows) - done.Removed; !cmd.DryRun {
		if err := cmd.load(rows); err != nil {
			return fmt.Errorf("%w; some may be stored, and it is safe to run this again", err)
		}
	}
	return cmd.print(c, done, func(p *page) {
		if p.linef("Assigned: %s. Removed: %s.", humanize.Comma(int64(done.Assigned)), humanize.Comma(int64(done.Removed))); cmd.DryRun {
			p.row("That was a dry run, so nothing was changed.")
		}
	})
}

func (cmd *assignCommand) rows() ([]sheet.Row, error) {
	if cmd.From != "" {
		file, err := os.Open(cmd.From)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return sheet.ReadAssignments(file, cmd.Policy)
	}
	row := sheet.Row{Assignment: api.Assignment{Policy: cmd.Policy, Key: string(cmd.Key), Tier: cmd.Tier}}
	for field, values := range map[string][]string{"limit": cmd.Limit, "burst": cmd.Burst} {
		for _, value := range values {
			i := strings.LastIndexByte(value, '=')
			if err := row.SetNumber(value[:max(i, 0)], field, value[i+1:]); err != nil {
				return nil, err
			}
		}
	}
	return []sheet.Row{row}, nil
}

// check has the node judge each different plan that the rows give, and names the
// first row that has a bad one.
func (cmd *assignCommand) check(rows []sheet.Row) error {
	var samples []sheet.Row
	limitNames, seen := make(map[string][]string), make(map[[2]string]bool)
	for i := range rows {
		row := &rows[i]
		if err := cmd.nameLimits(&row.Assignment, limitNames); err != nil {
			return atLine(row, err)
		}
		if plan := [2]string{row.Policy, describeAssignment(&row.Assignment)}; !seen[plan] {
			seen[plan], samples = true, append(samples, *row)
		}
	}
	for batch := range slices.Chunk(samples, api.MaxBatch) {
		err := cmd.assign(batch, true)
		for i := 0; err != nil && i < len(batch); i++ {
			if err := cmd.assign(batch[i:i+1], true); err != nil {
				return atLine(&batch[i], err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func atLine(row *sheet.Row, err error) error {
	if row.Line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", row.Line, err)
}

// nameLimits learns each policy's limits from a peek.
func (cmd *assignCommand) nameLimits(a *api.Assignment, known map[string][]string) error {
	if len(a.Limits) == 0 {
		return nil
	}
	if known[a.Policy] == nil {
		var res checkResult
		if err := cmd.ask("/v1/peek", operation{Policy: a.Policy, Key: a.Key}, &res); err != nil {
			return err
		}
		for _, l := range res.Limits {
			known[a.Policy] = append(known[a.Policy], l.Name)
		}
	}
	return sheet.NameLimits(a, known[a.Policy])
}

func (cmd *assignCommand) load(rows []sheet.Row) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(loaders)
	for batch := range slices.Chunk(rows, api.MaxBatch) {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			err := cmd.assign(batch, false)
			for try := 1; err != nil && try < loadTries && ctx.Err() == nil; try++ {
				time.Sleep(time.Duration(try) * 250 * time.Millisecond)
				err = cmd.assign(batch, false)
			}
			return err
		})
	}
	return group.Wait()
}

func (cmd *assignCommand) assign(rows []sheet.Row, dryRun bool) error {
	body := struct {
		Assignments []api.Assignment `json:"assignments"`
		DryRun      bool             `json:"dry_run"`
	}{DryRun: dryRun}
	for _, row := range rows {
		body.Assignments = append(body.Assignments, row.Assignment)
	}
	return cmd.ask("/v1/assignments", body, new(struct{}))
}

// describeAssignment gives its tier and its numbers, for people.
func describeAssignment(a *api.Assignment) string {
	parts := []string{"tier " + cmp.Or(a.Tier, "-")}
	for _, name := range slices.Sorted(maps.Keys(a.Limits)) {
		if n := a.Limits[name].Limit; n != nil {
			parts = append(parts, name+".limit "+strconv.FormatInt(*n, 10))
		}
		if n := a.Limits[name].Burst; n != nil {
			parts = append(parts, name+".burst "+strconv.FormatInt(*n, 10))
		}
	}
	return strings.Join(parts, ", ")
}
