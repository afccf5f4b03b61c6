package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish; a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
		for i, line := range lines {
			lines[i] = printable(strings.ReplaceAll(line, "\t", "  "))
		}
		fmt.Fprintln(os.Stderr, "lakeward:", strings.Join(lines, "\n"))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "lakeward",
		Short: "Point Kafka producers at it, and get Delta tables",
		Long: `Lakeward speaks Kafka to producers, acknowledges each batch once it is on disk,
and commits the records to Delta tables about a second later.`,
		Example: `  lakeward demo
  lakeward serve
  lakeward cat users`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("lakeward {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newServeCommand(),
		newDemoCommand(),
		newSendCommand(),
		newImportCommand(),
		newImportSchemasCommand(),
		newTablesCommand(),
		newCatCommand(),
		newTailCommand(),
		newCheckCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newRepairCommand(),
		newUserCommand(),
		newBenchCommand(),
		newVersionCommand(),
	)
	return root
}

func oneTable(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one table, like '%s users'; 'lakeward tables' lists them", cmd.CommandPath())
	}
	return nil
}

// loadConfig reads the settings of a command that called config.AddFlags.
func loadConfig(cmd *cobra.Command) (*config.Config, error) {
	c, warnings, err := config.Load(cmd.Flags(), os.Environ())
	for _, warning := range warnings {
		cmd.PrintErrln("lakeward: warning:", printable(warning))
	}
	return c, err
}
