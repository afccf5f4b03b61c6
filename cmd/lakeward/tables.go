package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/lakereader"
	"lakeward/internal/status"
	"lakeward/internal/store/lakes"
	"lakeward/internal/store/location"
)

func newTablesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tables [TABLE...]",
		Short: "List tables, their state, and what holds their records back",
		Long: `List the tables that a running server writes: their state, how many records wait
for a commit, and for how long the oldest has. Below the list it says why a
table's records do not arrive. Any node of a pool answers for all of it.

Given --lake, list the tables in that lake instead, with their sizes; that needs
no server.`,
		Example: `  lakeward tables
  lakeward tables users orders
  lakeward tables --server http://127.0.0.1:8081 --json
  lakeward tables --lake ./lake`,
		SuggestFor: []string{"status", "list", "ls", "topics"},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if cmd.Flags().Changed("lake") {
				return completeMany(lakeTables)(cmd, args, typed)
			}
			return completeMany(serverTables)(cmd, args, typed)
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			c, err := loadConfig(cmd)
			// Only the flag selects the lake: beside a server, LAKEWARD_LAKE is always set.
			switch given := cmd.Flags().Changed; {
			case err != nil:
				return err
			case given("lake") && given("server"):
				return misusef("give --server or --lake, not both")
			case given("lake"):
				return listLake(cmd, c.Defaults.Lake, names)
			}
			return listServer(cmd, c, names)
		},
	}
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), append([]string{"lake"}, config.ServerFlags...)...)
	lake := cmd.Flags().Lookup("lake")
	lake.Usage, lake.DefValue = "read the lake at this `DIR` or URL instead of asking a server", ""
	return cmd
}

// pick returns the named tables, or all if none is named.
func pick[T any](tables []T, names []string, nameOf func(T) string) (picked []T, missing error) {
	if len(names) == 0 {
		return tables, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(tables, func(t T) bool { return nameOf(t) == tableName(name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no table %q", tableName(name))
		}
		picked = append(picked, tables[i])
	}
	return picked, nil
}

func listServer(cmd *cobra.Command, c *config.Config, names []string) error {
	client, err := statusClient(c)
	if err != nil {
		return err
	}
	tables, err := client.Tables(cmd.Context())
	if exitCodeOf(err) == exitUnreachable {
		return fmt.Errorf("%w (--lake DIR needs no server)", err)
	} else if err != nil {
		return err
	}
	if tables, err = pick(tables, names, func(t status.Table) string { return t.Name }); err != nil {
		return fmt.Errorf("%w among those that you may read; check the producer's topic, address and errors, and see %s/ for what the server refused", err, config.Redact(c.Server))
	}
	if wantsJSON(cmd) {
		return printJSONLines(cmd, tables)
	}
	rows := [][]string{{"TABLE", "STATE", "VERSION", "PENDING", "PENDING SIZE", "OLDEST", "LAST COMMIT", "LOCATION"}}
	var notes [][]string
	var watermarks []time.Time
	for _, t := range tables {
		watermarks = append(watermarks, t.Watermark)
		lastCommit := "-"
		if !t.LastCommit.IsZero() {
			lastCommit = t.LastCommit.Format(time.RFC3339)
		}
		rows = append(rows, []string{
			t.Name, t.State, countCell(t.Version), countCell(t.PendingRecords), humanize.IBytes(uint64(t.PendingBytes)), ageCell(t.PendingAgeSeconds), lastCommit, t.Location,
		})
		for _, note := range explainTable(t) {
			notes = append(notes, []string{t.Name + ":", note})
		}
	}
	if len(tables) > 0 && len(tables[0].SilentLanes) > 0 {
		notes = append(notes, []string{"lanes:", fmt.Sprintf("%v did not answer, so their records are not counted", tables[0].SilentLanes)})
	}
	return printListing(cmd, withWatermarks(rows, watermarks), notes)
}

// explainTable says what keeps a table's records from its readers.
func explainTable(t status.Table) (notes []string) {
	switch {
	case t.Reason != "":
		notes = append(notes, t.Reason)
	case t.Version >= 0:
	case t.PendingRecords > 0:
		notes = append(notes, "its first commit is still to come, which makes the table; --commit-interval sets the wait")
	default:
		notes = append(notes, "no record has come for it yet, unless in a transaction that is still open")
	}
	if t.RejectedRecords > 0 {
		notes = append(notes, fmt.Sprintf("%s rejected since the server started, for example: %s; see 'lakeward cat %s%s'",
			recordsWere(t.RejectedRecords), t.RejectedReason, t.Name, rejectedSuffix))
	}
	if t.WatermarkNotice != "" {
		notes = append(notes, t.WatermarkNotice)
	}
	if t.CatalogTrouble != "" {
		notes = append(notes, "catalog entry "+t.CatalogEntry+": "+t.CatalogTrouble)
	}
	for _, n := range t.Rescuing {
		notes = append(notes, fmt.Sprintf("column %s (%s) has had %s rescued; mend it with: %s", n.Column, n.Type, counted(n.Values, "value"), n.Command))
	}
	return notes
}

func listLake(cmd *cobra.Command, lake string, names []string) error {
	// To a store, a mistyped directory is just an empty lake.
	if _, err := os.Stat(lake); err != nil && !location.IsURL(lake) {
		return fmt.Errorf("%w; give --lake the directory that holds the tables", err)
	}
	tables, err := lakereader.List(cmd.Context(), lakes.Open(lake))
	if err != nil {
		return err
	}
	if tables, err = pick(tables, names, func(t lakereader.Summary) string { return t.Name }); err != nil {
		return fmt.Errorf("%w in %s; without a name, all are listed", err, lake)
	}
	rows := [][]string{{"TABLE", "VERSION", "ROWS", "FILES", "SIZE", "LOCATION"}}
	var notes [][]string
	var watermarks []time.Time
	for _, t := range tables {
		watermarks = append(watermarks, t.Watermark)
		count, files, size := "-", countCell(int64(t.Files)), humanize.IBytes(uint64(t.Bytes))
		if t.Rows != nil {
			count = countCell(*t.Rows)
		}
		if t.Error != "" {
			files, size = "-", "-"
			notes = append(notes, []string{t.Name + ":", t.Error})
		}
		rows = append(rows, []string{t.Name, countCell(t.Version), count, files, size, t.Location})
	}
	if wantsJSON(cmd) {
		err = printJSONLines(cmd, tables)
	} else {
		err = printListing(cmd, withWatermarks(rows, watermarks), notes)
	}
	if err == nil && len(notes) > 0 {
		return problemsf("%d of %d tables could not be read; the list gives the reasons", len(notes), len(tables))
	}
	return err
}
