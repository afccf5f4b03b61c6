package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/status"
)

func newPauseCommand() *cobra.Command {
	return switchCommand(&cobra.Command{
		Use:   "pause TABLE",
		Short: "Stop a table's commits",
		Long: `Stop a table's commits until 'lakeward resume', across restarts too. Producers
are still acknowledged, within the topic's quota. When the command returns, no
commit is under way, on any node of a pool.`,
		Example:    "  lakeward pause users\n  lakeward pause users --server https://lakeward.example.com:8081",
		SuggestFor: []string{"stop"},
	}, status.Client.Pause, true)
}

func newResumeCommand() *cobra.Command {
	return switchCommand(&cobra.Command{
		Use:   "resume TABLE",
		Short: "Restart a paused or parked table's commits",
		Long: `Restart a table's commits. For a parked table this accepts whatever table is now
at its location, or starts a new one if there is none, and commits the records
that wait in the WAL there. Read the reason in 'lakeward tables' first.`,
		Example:    "  lakeward tables users\n  lakeward resume users",
		SuggestFor: []string{"unpause", "unpark"},
	}, status.Client.Resume, false)
}

// switchCommand makes cmd turn a table's commits off or on.
func switchCommand(cmd *cobra.Command, call func(status.Client, context.Context, string) error, paused bool) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = oneTable, completeOne(serverTables)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(cmd)
		if err != nil {
			return err
		}
		client, err := statusClient(c)
		if err != nil {
			return err
		}
		table := tableName(args[0])
		if err := call(client, cmd.Context(), table); err != nil {
			return err
		}
		done := "Resumed"
		if paused {
			done = "Paused"
		}
		return printResult(cmd, fmt.Sprintf("%s %q.", done, table), struct {
			Table  string `json:"table"`
			Paused bool   `json:"paused"`
		}{table, paused})
	}
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), config.ServerFlags...)
	return cmd
}
