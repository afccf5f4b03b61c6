package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/lakereader"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/location"
)

func newTablesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tables",
		Short: "List tables and their state",
		Long: `List the tables that a running server writes, with their state and backlog.
Any node of a pool answers for all of it.
Given --lake, list the tables in that lake instead, with their sizes; that needs
no server.`,
		Example: `  lakeward tables
  lakeward tables --server http://127.0.0.1:8081 --json
  lakeward tables --lake ./lake`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			// Only the flag selects the lake: beside a server, LAKEWARD_LAKE is always set.
			if cmd.Flags().Changed("lake") {
				return listLake(cmd, c.Defaults.Lake, asJSON)
			}
			return listServer(cmd, c, asJSON)
		},
	}
	config.AddFlags(cmd.Flags(), append([]string{"lake"}, config.ServerFlags...)...)
	lake := cmd.Flags().Lookup("lake")
	lake.Usage, lake.DefValue = "read the lake at this `DIR` or URL instead of asking a server", ""
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each table")
	cmd.MarkFlagsMutuallyExclusive("server", "lake")
	return cmd
}

func listServer(cmd *cobra.Command, c *config.Config, asJSON bool) error {
	client, err := statusClient(c)
	if err != nil {
		return err
	}
	tables, err := client.Tables(cmd.Context())
	if err != nil {
		return fmt.Errorf("%w (--lake DIR needs no server)", err)
	}
	if asJSON {
		return printJSONLines(cmd, tables)
	}
	rows := [][]string{{"TABLE", "STATE", "VERSION", "PENDING", "PENDING SIZE", "LAST COMMIT", "LOCATION"}}
	var notes [][]string
	var watermarks []time.Time
	for _, t := range tables {
		watermarks = append(watermarks, t.Watermark)
		lastCommit := "-"
		if !t.LastCommit.IsZero() {
			lastCommit = t.LastCommit.Format(time.RFC3339)
		}
		rows = append(rows, []string{
			t.Name, t.State, countCell(t.Version), countCell(t.PendingRecords), humanize.IBytes(uint64(t.PendingBytes)), lastCommit, t.Location,
		})
		if t.Reason != "" {
			notes = append(notes, []string{t.Name + ":", t.Reason})
		}
		if t.WatermarkNotice != "" {
			notes = append(notes, []string{t.Name + ":", t.WatermarkNotice})
		}
		if t.CatalogTrouble != "" {
			notes = append(notes, []string{t.Name + ":", "catalog entry " + t.CatalogEntry + ": " + t.CatalogTrouble})
		}
		for _, n := range t.Rescuing {
			notes = append(notes, []string{t.Name + ":", fmt.Sprintf("column %s (%s) has had %s rescued; mend it with: %s", n.Column, n.Type, counted(n.Values, "value"), n.Command)})
		}
	}
	if len(tables) > 0 && len(tables[0].SilentLanes) > 0 {
		notes = append(notes, []string{"lanes:", fmt.Sprintf("%v did not answer, so their records are not counted", tables[0].SilentLanes)})
	}
	return printListing(cmd, withWatermarks(rows, watermarks), notes)
}

func listLake(cmd *cobra.Command, lake string, asJSON bool) error {
	// To a store, a mistyped directory is just an empty lake.
	if _, err := os.Stat(lake); err != nil && !location.IsURL(lake) {
		return fmt.Errorf("%w; give --lake the directory that holds the tables", err)
	}
	tables, err := lakereader.List(cmd.Context(), lakes.Open(lake))
	if err != nil {
		return err
	}
	rows := [][]string{{"TABLE", "VERSION", "ROWS", "FILES", "SIZE", "LOCATION"}}
	var notes [][]string
	var watermarks []time.Time
	for _, t := range tables {
		watermarks = append(watermarks, t.Watermark)
		count, files, size := "-", strconv.Itoa(t.Files), humanize.IBytes(uint64(t.Bytes))
		if t.Rows != nil {
			count = countCell(*t.Rows)
		}
		if t.Error != "" {
			files, size = "-", "-"
			notes = append(notes, []string{t.Name + ":", t.Error})
		}
		rows = append(rows, []string{t.Name, countCell(t.Version), count, files, size, t.Location})
	}
	if asJSON {
		err = printJSONLines(cmd, tables)
	} else {
		err = printListing(cmd, withWatermarks(rows, watermarks), notes)
	}
	if err == nil && len(notes) > 0 {
		return fmt.Errorf("%d of %d tables could not be read; the list gives the reasons", len(notes), len(tables))
	}
	return err
}

// withWatermarks adds a column before the last, if any table has a watermark.
func withWatermarks(rows [][]string, watermarks []time.Time) [][]string {
	if !slices.ContainsFunc(watermarks, func(at time.Time) bool { return !at.IsZero() }) {
		return rows
	}
	last := len(rows[0]) - 1
	rows[0] = slices.Insert(rows[0], last, "WATERMARK")
	for i, at := range watermarks {
		cell := "-"
		if !at.IsZero() {
			cell = at.Format(time.RFC3339Nano)
		}
		rows[i+1] = slices.Insert(rows[i+1], last, cell)
	}
	return rows
}

// countCell shows a count or version, where a negative one means none.
func countCell(n int64) string {
	if n < 0 {
		return "-"
	}
	return strconv.FormatInt(n, 10)
}

// printListing prints a heading and rows, then the notes that are too long for a column.
func printListing(cmd *cobra.Command, rows, notes [][]string) error {
	if len(rows) == 1 {
		cmd.PrintErrln("No tables yet. A topic's first record creates its table.")
		return nil
	}
	if len(notes) > 0 {
		rows = append(append(rows, nil), notes...)
	}
	return printColumns(cmd.OutOrStdout(), rows)
}

func printJSONLines[T any](cmd *cobra.Command, items []T) error {
	for _, item := range items {
		line, err := json.Marshal(item)
		if err != nil {
			return err
		}
		if err := printRow(cmd.OutOrStdout(), line); err != nil {
			return err
		}
	}
	return nil
}
