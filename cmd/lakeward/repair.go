package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/repair"
	"lakeward/internal/tail"
)

type repairFlags struct {
	columns, types   []string
	since, until     string
	rejected, dryRun bool
}

func newRepairCommand() *cobra.Command {
	var f repairFlags
	cmd := &cobra.Command{
		Use:   "repair TABLE",
		Short: "Change a column's type, fold rescued values in, or retry rejected records",
		Long: `Move rescued values into the columns that now hold them. With --column and --type,
first give a column another type, which rewrites the whole table; stored values
that the type cannot hold go to _rescued. With --rejected, send rejected records
through again instead.

The server does the work, beside ingest. It is safe to stop the command or the
server at any time, and to repeat the command. Restart Spark streaming readers of
the table afterwards.`,
		Example: `  lakeward repair orders --column price --type double --dry-run
  lakeward repair orders --column items.element.price --type 'decimal(12,2)'
  lakeward repair orders --since 2h
  lakeward repair orders --rejected`,
		SuggestFor:        []string{"fix", "alter"},
		Args:              oneTable,
		ValidArgsFunction: completeOne(serverTables),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, tableName(args[0])) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.columns, "column", nil, "the `PATH` of a column to change, like a.b; repeat with --type for more")
	flags.StringArrayVar(&f.types, "type", nil, "the column's new `TYPE`, like double, timestamp or decimal(12,2)")
	flags.BoolVar(&f.rejected, "rejected", false, "send the table's rejected records through again")
	flags.StringVar(&f.since, "since", "", "only what was ingested at or after this `TIME`: 2026-01-31T10:00:00Z, a date in UTC, or an age like 2h")
	flags.StringVar(&f.until, "until", "", "only what was ingested before this `TIME`")
	addDryRunFlag(cmd, &f.dryRun)
	addJSONFlag(cmd)
	config.AddFlags(flags, config.ServerFlags...)
	return cmd
}

func (f *repairFlags) run(cmd *cobra.Command, table string) error {
	request, err := f.request(time.Now())
	if err != nil {
		return misuse(err)
	}
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	client, err := statusClient(c)
	if err != nil {
		return err
	}
	display := newProgress(cmd.ErrOrStderr())
	report, err := client.Repair(cmd.Context(), table, request, func(p repair.Progress) {
		display.draw(func() string { return describeRepair(p) })
	})
	display.end()
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return errors.New("the repair was stopped; the table is whole, and repeating the command finishes it")
	case err != nil && !request.DryRun && (report.Files > 0 || len(report.Changed) > 0):
		return fmt.Errorf("%w\nA part of the repair was committed before that; repeating the command finishes it", err)
	case err != nil:
		return err
	case wantsJSON(cmd):
		return printJSONLines(cmd, []repair.Report{report})
	}
	return printRepair(cmd.OutOrStdout(), request, report)
}

func (f *repairFlags) request(now time.Time) (r repair.Request, err error) {
	if len(f.columns) != len(f.types) {
		return r, errors.New("--column and --type go together; give one --type for each --column")
	}
	r = repair.Request{Rejected: f.rejected, DryRun: f.dryRun}
	for i, column := range f.columns {
		r.Changes = append(r.Changes, repair.Change{Column: column, Type: f.types[i]})
	}
	if r.Since, err = parseMoment("--since", f.since, now); err != nil {
		return r, err
	}
	if r.Until, err = parseMoment("--until", f.until, now); err != nil {
		return r, err
	}
	return r, r.Check()
}

// parseMoment reads a time or an age as tail does.
func parseMoment(flag, text string, now time.Time) (time.Time, error) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, nil
	}
	switch from, err := tail.ParseFrom(text); {
	case err == nil && from.Kind == tail.FromAgo:
		return now.Add(-from.Ago), nil
	case err == nil && from.Kind == tail.FromTime:
		return from.Time, nil
	}
	return time.Time{}, fmt.Errorf("%s: %q is not a time; write it like 2026-01-31T10:00:00Z, 2026-01-31 or 2h", flag, text)
}
