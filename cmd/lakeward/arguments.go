package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakeward/internal/config"
)

const suggestionsMax = 3

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return seeHelp(cmd, fmt.Sprintf("%s takes only flags, and %q is none", cmd.Name(), config.Redact(args[0])))
	}
	return nil
}

func oneTable(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || tableName(args[0]) == "" {
		return misusef("name one table, like '%s users'; 'lakeward tables' lists them", cmd.CommandPath())
	}
	return nil
}

// tableName drops the slash with which a shell completes a table's directory.
func tableName(argument string) string { return strings.TrimSuffix(argument, "/") }

// noSubcommand is for a command that has subcommands, so that any argument left is a mistyped one.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return seeHelp(cmd, fmt.Sprintf("unknown command %q", args[0]), nearest(cmd, args[0])...)
}

func needsOneOf(flags ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if slices.ContainsFunc(flags, cmd.Flags().Changed) {
			return nil
		}
		return seeHelp(cmd, "give at least one of --"+strings.Join(flags, ", --"))
	}
}

func seeHelp(cmd *cobra.Command, problem string, suggestions ...string) error {
	if len(suggestions) > 0 {
		return misusef("%s; did you mean %s?", problem, strings.Join(suggestions[:min(len(suggestions), suggestionsMax)], " or "))
	}
	return misusef("%s; see '%s --help'", problem, cmd.CommandPath())
}

// nearest returns the subcommands that start with a word, stand for it, or are the fewest edits away, up to two.
func nearest(parent *cobra.Command, typed string) (names []string) {
	for edits := 0; len(names) == 0 && edits <= min(2, len(typed)/2) && typed != ""; edits++ {
		parent.SuggestionsMinimumDistance = edits
		names = parent.SuggestionsFor(typed)
	}
	return names
}

// nearestFlags presents the flags as commands, since cobra measures only those.
func nearestFlags(cmd *cobra.Command, typed string) []string {
	flags := &cobra.Command{}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		flag := &cobra.Command{Use: f.Name, RunE: showHelp}
		if _, rest, ok := strings.Cut(f.Name, "-"); ok {
			flag.SuggestFor = []string{rest}
		}
		flags.AddCommand(flag)
	})
	names := nearest(flags, typed)
	for i, name := range names {
		names[i] = "--" + name
	}
	return names
}

// valueKinds words the types of pflag whose parsing can fail.
var valueKinds = map[string]string{
	"bool": "true or false", "duration": "a duration, like 30s or 5m",
	"int": "a whole number", "int64": "a whole number", "uint64": "a whole number from 0",
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if cmd.HasSubCommands() {
		if cmd.Flags().NArg() > 0 {
			return noSubcommand(cmd, cmd.Flags().Args())
		}
		return seeHelp(cmd, err.Error()+"; a command's flags come after its name")
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		dashes, name := "--", unknown.GetSpecifiedName()
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			dashes = "-"
			name, _, _ = strings.Cut(letters, "=")
		}
		return seeHelp(cmd, "unknown flag "+dashes+name, nearestFlags(cmd, name)...)
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		_, usage := pflag.UnquoteUsage(missing.GetFlag())
		return misusef("--%s needs a value: %s", missing.GetFlag().Name, usage)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if kind, ok := valueKinds[invalid.GetFlag().Value.Type()]; ok {
			return misusef("--%s %q: give %s", invalid.GetFlag().Name, invalid.GetValue(), kind)
		}
	}
	return seeHelp(cmd, err.Error())
}
