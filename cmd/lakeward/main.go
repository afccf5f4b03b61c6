package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	// A closed pipe is then an error like any other, so a command cleans up, and a server goes on.
	signal.Ignore(syscall.SIGPIPE)
	if err := newRootCommand().ExecuteContext(untilSignal()); err != nil {
		os.Exit(reportFailure(os.Stderr, err))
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
  lakeward send users users.csv
  lakeward tables
  lakeward cat users`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		Args:          noSubcommand,
		RunE:          showHelp,
	}
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	help := newHelpCommand()
	group("Run a server", newServeCommand(), newDemoCommand(), newBenchCommand())
	group("Bring records in", newSendCommand(), newImportCommand(), newImportSchemasCommand())
	group("Look at tables", newTablesCommand(), newCatCommand(), newTailCommand())
	group("Operate", newCheckCommand(), newPauseCommand(), newResumeCommand(), newRepairCommand(), newUserCommand())
	group("This program", newVersionCommand(), newCompletionCommand(), help)
	root.SetHelpCommand(help)
	root.SetHelpFunc(printHelp)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("lakeward {{.Version}}\n")
	root.Flags().Bool("version", false, "print the version")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	eachCommand(root, func(cmd *cobra.Command) {
		cmd.Flags().BoolP("help", "h", false, "print this help")
		completeFlags(cmd)
		cmd.RunE = withExitCode(cmd.RunE)
	})
	return root
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}
