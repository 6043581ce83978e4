// Package cli is the weir command. Each subcommand is one file, with a struct
// for its flags and a Run method, and one line in commands.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/weir/weir/internal/config/suggest"
	"github.com/weir/weir/internal/front/answer"
)

type commands struct {
	Serve       serveCommand       `cmd:"" default:"withargs" help:"Run a node. This is the default command."`
	Dev         devCommand         `cmd:"" help:"Run a local cluster of three with sample traffic, to try Weir."`
	Status      statusCommand      `cmd:"" help:"Show the whole cluster: members, partitions, memory and policies."`
	Check       checkCommand       `cmd:"" help:"Make one check."`
	Top         topCommand         `cmd:"" help:"List the keys that are denied most."`
	Inspect     inspectCommand     `cmd:"" help:"Say where a key stands under every policy, and why."`
	Reset       resetCommand       `cmd:"" help:"Forget a key's usage, or one limit's."`
	Override    overrideCommand    `cmd:"" help:"Deny or allow a key outright, for a time."`
	Assign      assignCommand      `cmd:"" help:"Give a key, or each key of a CSV file, a tier and its own numbers."`
	Assignments assignmentsCommand `cmd:"" help:"List the assignments."`
	Grant       grantCommand       `cmd:"" help:"Raise one of a key's limits until its window ends."`
	Usage       usageCommand       `cmd:"" help:"Export what every key of a policy has used."`
	Backup      backupCommand      `cmd:"" help:"Save a running cluster's usage to a file."`
	Restore     restoreCommand     `cmd:"" help:"Add a backup's usage to a running cluster."`
	Forget      forgetCommand      `cmd:"" help:"Stop waiting for a node that went without leaving."`
	Validate    validateCommand    `cmd:"" help:"Check a policy file, or Envoy's rate limit files."`
	Explain     explainCommand     `cmd:"" help:"Say which route and checks apply to an HTTP request."`
	Compare     compareCommand     `cmd:"" help:"Run the four algorithms on the same simulated traffic."`
	Replay      replayCommand      `cmd:"" help:"Try a policy file on access logs, and report who would have been limited."`
	Keygen      keygenCommand      `cmd:"" help:"Print a new random secret, for --secret or for a token."`
	Version     versionCommand     `cmd:"" help:"Print the version."`
}

// console is what a command's Run method takes to reach its user.
type console struct{ out, err io.Writer }

// The exit codes. A command's error may give its own, as a kong.ExitCoder.
const (
	exitFailure = 1
	exitUsage   = 2
)

// Run runs the command line args, and returns the exit code.
func Run(args []string, stdout, stderr io.Writer) int {
	parser := newParser(&commands{}, stdout, stderr)
	ctx, err := parser.Parse(args)
	if err != nil {
		err = cmp.Or(unknownCommand(parser, args), err)
		fmt.Fprintf(stderr, "weir: %v\nRun \"weir --help\" for the commands, and \"weir serve --help\" for a node's flags.\n", err)
		return exitUsage
	}
	if err = ctx.Run(&console{stdout, stderr}); err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "weir: %v\n", err)
	var coder kong.ExitCoder
	if errors.As(err, &coder) {
		return coder.ExitCode()
	}
	return exitFailure
}

// unknownCommand names the nearest command, if the first argument is none. The
// parser takes such a word for a stray argument of the default command.
func unknownCommand(parser *kong.Kong, args []string) error {
	var names []string
	for _, command := range parser.Model.Children {
		names = append(names, command.Name)
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") || slices.Contains(names, args[0]) {
		return nil
	}
	return fmt.Errorf("%.64q is not a command; %s", args[0], suggest.Remedy(args[0], names))
}

func newParser(into *commands, stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(into,
		kong.Name("weir"),
		kong.Description("Weir is a rate limiter cluster. With no command it serves: see \"weir serve --help\"."),
		kong.Writers(stdout, stderr),
		kong.Vars{"default_server": defaultServer, "ietf_draft": answer.IETFDraft},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		// No flag may be called port or service-host, or end so: Kubernetes sets
		// WEIR_PORT and the like in every pod beside a Service called weir.
		kong.DefaultEnvars("WEIR"),
		kong.PostBuild(ignoreEmptyVariables),
	)
}

// ignoreEmptyVariables lets an empty variable, such as Compose's ${X:-} makes,
// leave a switch, a number or a choice at its default. For text, empty is a
// value: WEIR_DATA_DIR= means none.
func ignoreEmptyVariables(k *kong.Kong) error {
	return kong.Visit(k.Model, func(part kong.Visitable, next kong.Next) error {
		if flag, ok := part.(*kong.Flag); ok && len(flag.Envs) == 1 {
			text := flag.Target.Kind() == reflect.String && flag.Enum == ""
			if value, set := os.LookupEnv(flag.Envs[0]); set && value == "" && !text {
				flag.Tag.Envs = nil
			}
		}
		return next(nil)
	})
}
