// Command freshet runs a local broker, prints topics, checks how their keys are
// placed, shows and resets applications, and replays dead letters. "freshet -h" lists the commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// The exit statuses.
const (
	exitFailed           = 1
	exitUsage            = 2
	exitNotCopartitioned = 3
	exitCannotTell       = 4
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int //nolint:errname // It is an answer, not a failure.

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// command is one subcommand.
type command struct {
	name, arguments, summary string
	// help follows the usage line.
	help string
	// setUp declares the flags, and returns what to do once they are parsed.
	setUp func(*flag.FlagSet) action
}

type action func(ctx context.Context, args []string, stdout, stderr io.Writer) error

var commands = []command{devCommand, tailCommand, checkCommand, statusCommand, deadLettersCommand, resetCommand}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	if len(args) == 0 {
		printOverview(stderr)
		return exitUsage
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		if len(args) == 1 {
			printOverview(stdout)
			return 0
		}
		args = []string{args[1], "-h"}
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprintf(stderr, "freshet: the first argument must be one of the commands below\n\n")
		printOverview(stderr)
		return exitUsage
	}
	c := commands[i]
	err := c.run(ctx, args[1:], stdout, stderr)
	if err == nil {
		return 0
	}
	if status, answered := errors.AsType[exitStatus](err); answered {
		return int(status)
	}
	fmt.Fprintf(stderr, "freshet %s: %s\n", c.name, printable(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(stderr, "Usage: freshet %s %s\nRun \"freshet %[1]s -h\" for the flags.\n", c.name, c.arguments)
		return exitUsage
	}
	return exitFailed
}

func (c command) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := c.setUp(flags)
	args, err := parse(flags, args)
	if errors.Is(err, flag.ErrHelp) {
		c.printHelp(stdout, flags)
		return nil
	}
	if err != nil {
		return usageError{err}
	}
	return act(ctx, args, stdout, stderr)
}
