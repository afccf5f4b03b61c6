package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
)

// The flags that several commands have are declared here, so that they read the same in all.

func addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print the result as JSON, one object a line")
}

func wantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json") // It is false for a command without the flag.
	return wanted
}

func addDryRunFlag(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "show what would be done, and change nothing")
}

func addRetryFlag(cmd *cobra.Command, retryFor *time.Duration) {
	cmd.Flags().DurationVar(retryFor, "retry-for", 5*time.Minute, "give up on a server that is away or busy after this `DURATION`")
}

func addKeepLakeFlag(cmd *cobra.Command, lake *string) {
	cmd.Flags().StringVar(lake, "keep-lake", "", "write the tables to this `DIR` or URL, and leave them there")
}

// loadConfig reads the settings of a command that called config.AddFlags.
func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	c, warnings, err := config.Load(cmd.Flags(), os.Environ())
	for _, warning := range warnings {
		printWarning(cmd, warning)
	}
	return c, misuse(err)
}
