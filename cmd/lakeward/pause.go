package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
)

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause TABLE",
		Short: "Stop a table's commits",
		Long: `Stop a table's commits until 'lakeward resume', across restarts too. Producers
are still acknowledged, within the topic's quota. When the command returns, no
commit is under way, on any node of a pool.`,
		Example: "  lakeward pause users",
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
			if err := client.Pause(cmd.Context(), args[0]); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Paused %q.\n", args[0])
			return err
		},
	}
	config.AddFlags(cmd.Flags(), config.ServerFlags...)
	return cmd
}
