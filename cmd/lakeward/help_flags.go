package main

import (
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup names its flags by patterns, with spaces between.
type flagGroup struct{ title, patterns string }

// nodeGroups order the settings of a node. A flag is in the first group that has it.
var nodeGroups = []flagGroup{
	{"Storage and budgets", "data lake memory disk quota commit-interval durability segment-*"},
	{"Listening", "kafka advertise http grpc mqtt mqtt-*"},
	{"Records and columns", "format timezone columns unwrap schema message on-bad-record evolve widen widen-* partition-by"},
	{"Topics and consumers", "auto-create-topics partitions retention-*"},
	{"Late data", "event-time allowed-lateness idle-after"},
	{"Upkeep of tables", "upkeep file-* *-retention"},
	{"Security", "users allow-anonymous tls-* oidc-* session-lifetime open-metrics http-hosts"},
	{"An existing schema registry", "registry-*"},
	{"Catalog", "catalog catalog-*"},
	{"A pool of nodes", "etcd etcd-* lease peer agent-check drain-timeout"},
	{"Logs and profiles", "log-* pprof*"},
}

var clientGroups = []flagGroup{
	{"CSV", "delimiter decimal header-line names text null keep-lines ragged keep-spaces no-quotes"},
	{"Reaching the server", "server server-* retry-for"},
}

func (g flagGroup) has(name string) bool {
	return slices.ContainsFunc(strings.Fields(g.patterns), func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // A malformed pattern leaves its flag without a group.
		return matches
	})
}

// flagSections puts the flags that are in no group first.
func flagSections(cmd *cobra.Command) []helpSection {
	groups := clientGroups
	if cmd.Flags().Lookup("kafka") != nil {
		groups = nodeGroups
	}
	sections := []helpSection{{title: "Flags"}}
	for _, g := range groups {
		sections = append(sections, helpSection{title: g.title})
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		section := &sections[1+slices.IndexFunc(groups, func(g flagGroup) bool { return g.has(f.Name) })]
		section.entries = append(section.entries, flagEntry(f))
	})
	return slices.DeleteFunc(sections, func(s helpSection) bool { return len(s.entries) == 0 })
}

func flagEntry(f *pflag.Flag) helpEntry {
	placeholder, text := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + placeholder)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	switch {
	case f.DefValue == "true":
		text += " (on, unless --" + f.Name + "=false)"
	case !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue):
		text += " (default: " + strings.Replace(f.DefValue, "m0s", "m", 1) + ")"
	}
	return helpEntry{name, text}
}
