package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
)

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume TABLE",
		Short: "Restart a paused or parked table's commits",
		Long: `Restart a table's commits. For a parked table this accepts whatever table is now
at its location, or starts a new one if there is none, and commits the records
that wait in the WAL there. Read the reason in 'lakeward tables' first.`,
		Example: "  lakeward resume users",
		Args:    oneTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			client, err := statusClient(c)
			if err != nil {
				return err
			}
			if err := client.Resume(cmd.Context(), args[0]); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Resumed %q.\n", args[0])
			return err
		},
	}
	config.AddFlags(cmd.Flags(), config.ServerFlags...)
	return cmd
}
