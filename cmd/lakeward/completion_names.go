package main

import (
	"context"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lakeward/internal/auth"
	"lakeward/internal/config"
	"lakeward/internal/store/lakes"
)

// lookUpTimeout is how long a press of Tab may take.
const lookUpTimeout = time.Second

// plainName matches what no shell expands. Others can write to a lake, and so choose its names.
var plainName = regexp.MustCompile(`^\w[\w.~@-]*$`)

// nameSource lists names. It has none if it fails, as a prompt is no place for an error.
type nameSource func(context.Context, *config.Config) []string

// completeOne completes a command's only argument.
func completeOne(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeMany(source)(cmd, args, typed)
	}
}

// completeMany offers the names that are not yet on the line.
func completeMany(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := slices.DeleteFunc(lookUp(cmd, source, typed), func(name string) bool { return slices.Contains(args, name) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func lookUp(cmd *cobra.Command, source nameSource, typed string) []string {
	c, _, err := config.Load(cmd.Flags(), os.Environ())
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), lookUpTimeout)
	defer cancel()
	// A file system can hang whatever the context says. The goroutine then ends with the process.
	found := make(chan []string, 1)
	go func() { found <- source(ctx, c) }()
	select {
	case names := <-found:
		return slices.DeleteFunc(startingWith(typed, names), func(name string) bool { return !plainName.MatchString(name) })
	case <-ctx.Done():
		return nil
	}
}

func serverTables(ctx context.Context, c *config.Config) (names []string) {
	client, err := statusClient(c)
	if err != nil {
		return nil
	}
	tables, _ := client.Tables(ctx)
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return names
}

// lakeTables takes every entry for a table, since opening each would be slow.
func lakeTables(ctx context.Context, c *config.Config) (names []string) {
	for _, lake := range c.Lakes() {
		entries, _ := lakes.Open(lake).List(ctx, "", "")
		for _, entry := range entries {
			if name := tableName(entry); name != "_lakeward" {
				names = append(names, name)
			}
		}
	}
	return names
}

func userNames(_ context.Context, c *config.Config) (names []string) {
	users, err := auth.ReadUsers(c.Security.Guard.UsersFile)
	if err != nil {
		return nil
	}
	for _, user := range users.List {
		names = append(names, user.Name)
	}
	return names
}
