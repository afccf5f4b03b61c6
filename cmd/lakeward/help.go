package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

const (
	helpWidthMax = 110
	// helpTextWidthMin is the least room for which a description is wrapped.
	helpTextWidthMin = 30
)

const exitCodesHelp = `  0 done   1 failed   2 wrong usage or settings   3 no server answered
  4 not allowed   5 found problems   130, 143 interrupted`

func newHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Print a command's help",
		Example: "  lakeward help serve\n  lakeward help user add",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
			if topic, rest, err := cmd.Root().Find(args); err == nil && len(rest) == 0 {
				for _, sub := range topic.Commands() {
					if sub.IsAvailableCommand() {
						names = append(names, sub.Name())
					}
				}
			}
			return startingWith(typed, names), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil && topic.HasSubCommands() {
				err = noSubcommand(topic, rest)
			}
			if err != nil {
				return err
			}
			return topic.Help()
		},
	}
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// helpSection is a list of commands or flags.
type helpSection struct {
	title   string
	entries []helpEntry
}

type helpEntry struct{ name, text string }

func printHelp(cmd *cobra.Command, _ []string) {
	var b strings.Builder
	s := screenOf(cmd.OutOrStdout())
	heading := func(title string) { fmt.Fprintf(&b, "\n%s\n", s.paint(bold, title+":")) }
	fmt.Fprintln(&b, cmp.Or(cmd.Long, cmd.Short+"."))
	heading("Usage")
	if cmd.HasSubCommands() {
		fmt.Fprintf(&b, "  %s COMMAND [flags]\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(&b, "  %s\n", cmd.UseLine())
	}
	heading("Examples")
	fmt.Fprintln(&b, cmd.Example)
	for _, sections := range [][]helpSection{commandSections(cmd), flagSections(cmd)} {
		nameWidth := 0
		for _, section := range sections {
			for _, entry := range section.entries {
				nameWidth = max(nameWidth, len(entry.name))
			}
		}
		indent := nameWidth + 4
		for _, section := range sections {
			heading(section.title)
			for _, entry := range section.entries {
				lines := wrap(entry.text, min(s.width, helpWidthMax)-indent)
				fmt.Fprintf(&b, "  %-*s  %s\n", nameWidth, entry.name, strings.Join(lines, "\n"+strings.Repeat(" ", indent)))
			}
		}
	}
	if !cmd.HasParent() {
		heading("Exit codes")
		fmt.Fprintln(&b, exitCodesHelp)
	}
	if cmd.HasSubCommands() {
		fmt.Fprintf(&b, "\n'%s COMMAND --help' has a command's examples and flags.\n", cmd.CommandPath())
	}
	_, _ = io.WriteString(cmd.OutOrStdout(), b.String()) // cobra's help cannot fail.
}

func commandSections(cmd *cobra.Command) (sections []helpSection) {
	for _, sub := range cmd.Commands() {
		if sub.Hidden {
			continue
		}
		if title := cmp.Or(sub.GroupID, "Commands"); len(sections) == 0 || sections[len(sections)-1].title != title {
			sections = append(sections, helpSection{title: title})
		}
		last := &sections[len(sections)-1]
		last.entries = append(last.entries, helpEntry{sub.Name(), sub.Short})
	}
	return sections
}

// wrap leaves a text on one line where there is no terminal, so that grep finds all of it.
func wrap(text string, width int) (lines []string) {
	if width < helpTextWidthMin {
		return []string{text}
	}
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
