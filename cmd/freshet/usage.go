package main

import (
	"flag"
	"fmt"
	"io"

	"github.com/freshet-go/freshet/internal/codec"
)

// usageError marks a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// parse returns the arguments that are not flags. Flags may stand anywhere before "--".
func parse(flags *flag.FlagSet, args []string) (positional []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if taken := len(args) - len(rest); len(rest) == 0 || taken > 0 && args[taken-1] == "--" {
			return append(positional, rest...), nil
		}
		positional = append(positional, rest[0])
		args = rest[1:]
	}
}

// oneName returns the only argument, which is a topic's name or part of one.
func oneName(what string, args []string) (string, error) {
	if len(args) != 1 {
		return "", usagef("give one %s, not %d arguments", what, len(args))
	}
	return args[0], checkName(what, args[0])
}

func checkName(what, name string) error {
	if err := codec.CheckName(what, name); err != nil {
		return usageError{err}
	}
	return nil
}

// repeated declares a flag that can be given many times.
func repeated(flags *flag.FlagSet, values *[]string, name, usage string) {
	flags.Func(name, usage+"; can be repeated", func(value string) error {
		*values = append(*values, value)
		return nil
	})
}

func printOverview(w io.Writer) {
	fmt.Fprint(w, "Usage: freshet COMMAND [arguments and flags]\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-12s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun \"freshet COMMAND -h\" for a command's flags.\n")
}

// printHelp lists the command's own flags apart from those of the connection.
func (c command) printHelp(w io.Writer, flags *flag.FlagSet) {
	var own, shared flag.FlagSet
	newConnection(&shared)
	connects := false
	flags.VisitAll(func(f *flag.Flag) {
		if shared.Lookup(f.Name) != nil {
			connects = true
			return
		}
		own.Var(f.Value, f.Name, f.Usage)
		own.Lookup(f.Name).DefValue = f.DefValue
	})
	fmt.Fprintf(w, "Usage: freshet %s %s\n\n%s\n\nFlags:\n", c.name, c.arguments, c.help)
	own.SetOutput(w)
	own.PrintDefaults()
	if connects {
		fmt.Fprint(w, "\nConnection flags:\n")
		shared.SetOutput(w)
		shared.PrintDefaults()
	}
}
