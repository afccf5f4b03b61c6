package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// listedValues matches a usage that lists its flag's values, like "the FORMAT: text or json".
var listedValues = regexp.MustCompile(`: ((?:\w+, )*\w+) or (\w+)(?: \(default.*)?$`)

// describedValues are those of the flags whose usage says more than a list can.
var describedValues = map[string][]string{
	"on-bad-record": {"keep", "refuse"},
	"catalog-mode":  {"register", "lookup", "off"},
	"decimal":       {"point", "comma"},
	"delimiter":     {"comma", "semicolon", "tab", "pipe"},
	"from":          {"now", "start"},
	"type":          {"string", "long", "double", "boolean", "timestamp", "date"},
}

func flagValues(f *pflag.Flag) []string {
	if list := listedValues.FindStringSubmatch(f.Usage); list != nil {
		return append(strings.Split(list[1], ", "), list[2])
	}
	return describedValues[f.Name]
}

// completeFlags goes by each flag's usage, so that help and completion agree.
func completeFlags(cmd *cobra.Command) {
	// Visiting would otherwise sort the flags, and help shows them as declared.
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		var directive cobra.ShellCompDirective
		switch placeholder, _ := pflag.UnquoteUsage(f); placeholder {
		case "":
			return
		case "FILE", "OFFSETS":
			directive = cobra.ShellCompDirectiveDefault
		case "DIR":
			directive = cobra.ShellCompDirectiveFilterDirs
		default:
			directive = cobra.ShellCompDirectiveNoFileComp
		}
		// This fails only for a flag that is unknown, or registered twice.
		_ = cmd.RegisterFlagCompletionFunc(f.Name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			if f.Name == "table" {
				return lookUp(cmd, serverTables, typed), directive
			}
			return startingWith(typed, flagValues(f)), directive
		})
	})
}

func startingWith(typed string, words []string) (found []string) {
	for _, word := range words {
		if strings.HasPrefix(word, typed) {
			found = append(found, word)
		}
	}
	return found
}
