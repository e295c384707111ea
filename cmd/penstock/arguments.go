package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func withHelpHint(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
}

// exactArgs is cobra's check with a pointer to the help.
func exactArgs(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := cobra.ExactArgs(count)(cmd, args); err != nil {
			return withHelpHint(cmd, fmt.Errorf("%s %w", cmd.CommandPath(), err))
		}
		return nil
	}
}

// namesBetween is like exactArgs, for a range. It refuses an empty argument, which to a broker often means "all".
func namesBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return withHelpHint(cmd, fmt.Errorf("usage: %s", cmd.UseLine()))
		}
		if slices.Contains(args, "") {
			return withHelpHint(cmd, errors.New("an argument is empty"))
		}
		return nil
	}
}

// pairs reads the NAME=VALUE arguments of a flag or command.
func pairs(of string, texts []string) (map[string]*string, error) {
	values := map[string]*string{}
	for _, text := range texts {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%s takes NAME=VALUE, not %q", of, text)
		}
		if values[name] != nil {
			return nil, fmt.Errorf("%s has %s twice", of, name)
		}
		values[name] = &value
	}
	return values, nil
}

// unescape lets a flag hold what is hard to type.
var unescape = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\\`, `\`).Replace
