package resp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/algo"
)

// A handler runs a command. It appends the answer to the session's, or returns a
// function that waits for the answer. It must not block, or keep the slice.
type handler func(s *session, args []string) (later func() []byte, _ error)

type definition struct {
	run handler
	// usage shows the arguments, of which there are from least to most.
	usage       string
	least, most int
	// open says that it needs no token, and admin that it needs the admin token.
	open, admin bool
}

var commands = func() map[string]definition {
	all := map[string]definition{
		"WEIR.BATCH":  {run: (*session).batch, usage: "[option ...] CHECK policy key [option ...] [CHECK ...]", least: 3, most: maxWords},
		"WEIR.HTTP":   {run: (*session).gate, usage: "method uri peer [option ...] [CHECK policy key [option ...] ...]", least: 3, most: maxWords},
		"WEIR.ASSIGN": {run: (*session).assign, usage: "policy key [TIER tier] [LIMITS json]", least: 2, most: 6, admin: true},
		"CL.THROTTLE": {run: (*session).throttle, usage: "key max_burst count period [quantity]", least: 4, most: 5},

		"HELLO":   {run: immediate((*session).hello), usage: "[protover [AUTH username token] [SETNAME name]]", most: 6, open: true},
		"AUTH":    {run: immediate((*session).auth), usage: "[username] token", least: 1, most: 2, open: true},
		"QUIT":    {run: immediate((*session).quit), open: true},
		"PING":    {run: immediate((*session).ping), usage: "[message]", most: 1},
		"ECHO":    {run: immediate((*session).ping), usage: "message", least: 1, most: 1},
		"SELECT":  {run: immediate((*session).selectDatabase), usage: "0", least: 1, most: 1},
		"CLIENT":  {run: immediate((*session).client), usage: "subcommand ...", least: 1, most: maxWords},
		"INFO":    {run: immediate((*session).info), most: maxWords},
		"CLUSTER": {run: immediate((*session).cluster), most: maxWords},
		"MULTI":   {run: immediate((*session).multi), open: true},
	}
	for op := range algo.Ops {
		if op != algo.Override && op != algo.Assign { // which have fields of their own
			d := definition{run: operation(op), usage: "policy key [option ...]", least: 2, most: maxWords, admin: op.Traits().Admin}
			if onTicket(op) {
				d.usage, d.least = "ticket [option ...]", 1
			}
			all["WEIR."+strings.ToUpper(op.Traits().Name)] = d
		}
	}
	return all
}()

// limiterCommands lists those that are not about the connection.
var limiterCommands = strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(commands)), func(name string) bool { return !strings.Contains(name, ".") }), ", ")

func immediate(run func(*session, []string) error) handler {
	return func(s *session, args []string) (func() []byte, error) { return nil, run(s, args) }
}

var errTransaction = errors.New("there are no transactions in Weir, and nothing was changed; use a pipeline without MULTI, or WEIR.BATCH ATOMIC")

func (s *session) run(words []string) (later func() []byte, _ error) {
	name, args := strings.ToUpper(words[0]), words[1:]
	d, known := commands[name]
	switch {
	case s.inMulti && name != "QUIT":
		// A client sends a whole transaction before it sees that MULTI failed, and
		// would throw away the answers of checks that had been charged.
		s.inMulti = name != "EXEC" && name != "DISCARD"
		return nil, errTransaction
	case s.refusal != nil && !d.open:
		return nil, s.unauthenticated()
	case !known:
		return nil, fmt.Errorf("unknown command '%.64s': this is Weir, a rate limiter, and not Redis; it has %s", words[0], limiterCommands)
	case d.admin && s.guard.Admin(s.token) != nil:
		return nil, errNeedsAdmin
	case len(args) < d.least || len(args) > d.most:
		return nil, fmt.Errorf("wrong number of arguments; send %s", strings.TrimSpace(name+" "+d.usage))
	}
	return d.run(s, args)
}
