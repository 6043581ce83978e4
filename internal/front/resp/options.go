package resp

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/algo"
	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/core/request"
)

// An option is a name and the values after it. It fills in a part of a T.
type option[T any] struct {
	name   string
	values int
	set    func(into *T, values []string) error
	// repeats says that it may be given more than once.
	repeats bool
}

// checkWord starts each check of a command that has several.
const checkWord = "CHECK"

// readOptions reads args up to their end or the next check, and returns the rest.
func readOptions[T any](table []option[T], into *T, args []string) (rest []string, _ error) {
	var given uint64
	for len(args) > 0 && !strings.EqualFold(args[0], checkWord) {
		i := slices.IndexFunc(table, func(o option[T]) bool { return strings.EqualFold(o.name, args[0]) })
		if i < 0 {
			return nil, unknownOption(table, args[0])
		}
		o := &table[i]
		switch {
		case len(args) <= o.values:
			return nil, request.Invalid(o.name, "takes %d values, and has %d", o.values, len(args)-1)
		case given&(1<<i) != 0 && !o.repeats:
			return nil, request.Invalid(o.name, "is given twice; remove one")
		}
		if err := o.set(into, args[1:1+o.values]); err != nil {
			return nil, request.Invalid(o.name, "%v", err)
		}
		given, args = given|1<<i, args[1+o.values:]
	}
	return args, nil
}

// noChecks refuses what is left of a command that takes no checks.
func noChecks(rest []string, err error) error {
	if err == nil && len(rest) > 0 {
		return request.Invalid(checkWord, "applies only to WEIR.BATCH; remove it")
	}
	return err
}

func unknownOption[T any](table []option[T], word string) error {
	names := make([]string, len(table))
	for i, o := range table {
		names[i] = o.name
	}
	return request.Invalid("option", "%.64q is unknown here; use %s", word, strings.Join(names, ", "))
}

func flag[T any](name string, field func(*T) *bool) option[T] {
	return option[T]{name: name, set: func(into *T, _ []string) error {
		*field(into) = true
		return nil
	}}
}

// value is an option with one value.
func value[T, V any](name string, parse func(string) (V, error), field func(*T) *V) option[T] {
	return option[T]{name: name, values: 1, set: func(into *T, values []string) (err error) {
		*field(into), err = parse(values[0])
		return err
	}}
}

// A draft is a request that is being read.
type draft struct {
	api.Request
	costGiven bool
}

// requestOptions are a request's fields. The node knows which of them each operation takes.
var requestOptions = []option[draft]{
	value("COST", parseInteger, func(d *draft) *int64 { d.costGiven = true; return &d.Cost }),
	{name: "COSTS", values: 2, repeats: true, set: (*draft).addCost},
	value("TIER", parseText, func(d *draft) *string { return &d.Tier }),
	value("ID", parseID, func(d *draft) *string { return &d.ID }),
	value("WAIT", parseMilliseconds, func(d *draft) *time.Duration { return &d.Wait }),
	flag("RESERVE", func(d *draft) *bool { return &d.Reserve }),
	value("LIMITS", parseLimits, func(d *draft) *[]algo.Limit { return &d.Limits }),
	value("STARTS_ON", parseDay, func(d *draft) *int { return &d.StartsOn }),
	value("AT", parseTime, func(d *draft) *time.Time { return &d.At }),
	value("NAME", parseText, func(d *draft) *string { return &d.Name }),
	value("AMOUNT", parseInteger, func(d *draft) *int64 { return &d.Amount }),
	flag("DETAIL", func(d *draft) *bool { return &d.Detail }),
}

func (d *draft) addCost(pair []string) (err error) {
	if _, twice := d.Costs[pair[0]]; twice {
		return fmt.Errorf("%.64q is given twice; remove one", pair[0])
	}
	if d.Costs == nil {
		d.Costs = map[string]int64{}
	}
	d.Costs[pair[0]], err = parseInteger(pair[1])
	return err
}

// onTicket reports whether an operation takes a ticket in place of a policy and a key.
func onTicket(op algo.Op) bool { return op.Traits().Needs&algo.FieldTicket != 0 }

// read takes what the operation is on and its options from args, and returns the rest.
func (d *draft) read(op algo.Op, args []string) (rest []string, err error) {
	switch *d = (draft{}); {
	case onTicket(op):
		d.Ticket, args = args[0], args[1:]
	case len(args) >= 2:
		d.Policy, d.Key, args = args[0], args[1], args[2:]
	default:
		return nil, request.Invalid(checkWord, "needs a policy and a key")
	}
	if rest, err = readOptions(requestOptions, d, args); err != nil {
		return nil, err
	}
	var cost *int64
	if d.costGiven {
		cost = &d.Cost
	}
	return rest, request.SetCost(op, &d.Request, cost)
}

// readChecks reads args that are empty or start with checkWord.
func (d *draft) readChecks(args []string) (checks []api.Request, err error) {
	for len(args) > 0 {
		if len(checks) == api.MaxBatch {
			return nil, request.Invalid("checks", "there are too many; send at most %d at a time", api.MaxBatch)
		}
		if args, err = d.read(algo.Check, args[1:]); err == nil && d.Wait != 0 {
			err = request.Invalid("WAIT", "applies only to WEIR.CHECK; remove it")
		}
		if err != nil {
			return nil, request.InBatch(len(checks), err)
		}
		checks = append(checks, d.Request)
	}
	return checks, nil
}
