package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lakeward/internal/config"
)

var shellWord = regexp.MustCompile(`'[^']*'|\S+`)

// exampleArguments returns what a shell would pass to lakeward.
func exampleArguments(line string) (args []string) {
	words := shellWord.FindAllString(line, -1)
	for _, word := range words[slices.Index(words, "lakeward")+1:] {
		if word == "|" || word == "<" || word == ">" {
			break
		}
		args = append(args, strings.Trim(word, "'"))
	}
	return args
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary, or an example of itself", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			shown, args, err := newRootCommand().Find(exampleArguments(line))
			if err == nil {
				err = shown.ParseFlags(args)
			}
			if err == nil {
				err = shown.ValidateArgs(shown.Flags().Args())
			}
			if err == nil && shown.Flags().Lookup("config") != nil && !shown.Flags().Changed("config") {
				_, _, err = config.Load(shown.Flags(), nil)
			}
			if err != nil {
				t.Errorf("%s: %v", strings.TrimSpace(line), err)
			}
		}
	})
}

func TestEveryCommandThatReportsTakesJSON(t *testing.T) {
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		reports := !cmd.HasSubCommands() && !slices.Contains([]string{"demo", "completion", "help"}, cmd.Name())
		if has := cmd.Flags().Lookup("json") != nil; has != reports {
			t.Errorf("%s: --json is %v", cmd.CommandPath(), has)
		}
	})
}

func TestAFlagReadsTheSameEverywhere(t *testing.T) {
	// These commands put the flag to a use of their own.
	own := []string{"bench --format", "send --format", "bench --rate", "tables --lake", "user --users"}
	first := map[string]string{}
	eachCommand(newRootCommand(), func(cmd *cobra.Command) {
		top, _, _ := strings.Cut(strings.TrimPrefix(cmd.CommandPath(), "lakeward "), " ")
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			usage, _, _ := strings.Cut(f.Usage, " (default")
			if slices.Contains(own, top+" --"+f.Name) {
				return
			}
			if other, seen := first[f.Name]; seen && other != usage {
				t.Errorf("%s --%s says %q, and elsewhere %q", cmd.CommandPath(), f.Name, usage, other)
			}
			first[f.Name] = usage
			if f.Value.Type() != "bool" && !strings.Contains(usage, "`") {
				t.Errorf("%s --%s does not name its value", cmd.CommandPath(), f.Name)
			}
		})
	})
}

func TestEverySettingHasAGroupAndTakesTheValuesThatAreCompleted(t *testing.T) {
	var completed []string
	newServeCommand().Flags().VisitAll(func(f *pflag.Flag) {
		if !slices.Contains(config.NodeSettings(), f.Name) {
			return
		}
		if !slices.ContainsFunc(nodeGroups, func(g flagGroup) bool { return g.has(f.Name) }) {
			t.Errorf("--%s is in none of nodeGroups", f.Name)
		}
		_, err := config.FromArgs("--" + f.Name + "=nonsense")
		if fixed := err != nil && strings.Contains(err.Error(), "not a choice"); fixed && f.Value.Type() != "bool" && flagValues(f) == nil {
			t.Errorf("--%s has fixed values, and none is completed", f.Name)
		}
		for _, value := range flagValues(f) {
			completed = append(completed, f.Name+"="+value)
			if _, err := config.FromArgs("--" + f.Name + "=" + value); err != nil {
				t.Error(err)
			}
		}
	})
	if !slices.Contains(completed, "durability=lake") {
		t.Errorf("completed are only %v", completed)
	}
}
