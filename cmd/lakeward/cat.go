package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/lakereader"
	"lakeward/internal/store/lakes"
)

const rejectedSuffix = "~rejected"

func newCatCommand() *cobra.Command {
	var options lakereader.Options
	cmd := &cobra.Command{
		Use:   "cat TABLE",
		Short: "Print a table's rows as JSON Lines",
		Long: `Print the rows of a table's latest version as JSON Lines, in the order in which
they arrived. It reads the lake directly and needs no server.`,
		Example: `  lakeward cat users
  lakeward cat users~rejected | jq .reason
  lakeward cat --lake /srv/lake --no-meta orders | head`,
		SuggestFor:        []string{"read", "show", "select", "query"},
		Args:              oneTable,
		ValidArgsFunction: completeOne(lakeTables),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			name := tableName(args[0])
			settings := c.Topic(strings.TrimSuffix(name, rejectedSuffix))
			if cmd.Flags().Changed("lake") {
				settings.Lake = c.Defaults.Lake
			}
			lake, err := definitions.Located(cmd.Context(), c.Defaults.Lake, name, settings, lakes.Open)
			if err != nil {
				return err
			}
			table, err := lakereader.Open(cmd.Context(), lake, name)
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w; 'lakeward tables --lake %s' lists the tables there", err, settings.Lake)
			} else if err != nil {
				return err
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			err = table.Rows(cmd.Context(), options, func(row []byte) error { return printRow(out, row) })
			flushErr := out.Flush()
			if errors.Is(err, lakereader.ErrShuffled) {
				return fmt.Errorf("%w; use --unordered", err)
			} else if err != nil {
				return err
			}
			return flushErr
		},
	}
	cmd.Flags().BoolVar(&options.OmitMeta, "no-meta", false, "leave out the _meta column")
	cmd.Flags().BoolVar(&options.Unordered, "unordered", false, "print file by file, without sorting by _meta")
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), "lake")
	return cmd
}
