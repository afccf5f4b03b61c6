package main

import (
	"github.com/spf13/cobra"
)

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for bash, zsh or fish",
		Long: `Print a script with which bash, zsh or fish completes commands, flags and their
values, and the names of tables and users. Bash needs the bash-completion
package, and zsh needs compinit and the file in a directory of its fpath.`,
		Example: `  lakeward completion bash > ~/.local/share/bash-completion/completions/lakeward
  lakeward completion zsh > ~/.zfunc/_lakeward
  lakeward completion fish > ~/.config/fish/completions/lakeward.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
				return seeHelp(cmd, "name one shell: bash, zsh or fish")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			}
			return root.GenFishCompletion(out, true)
		},
	}
}
