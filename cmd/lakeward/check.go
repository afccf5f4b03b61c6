package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakeward/internal/check"
	"lakeward/internal/config"
)

func newCheckCommand() *cobra.Command {
	var sample, salvage string
	cmd := &cobra.Command{
		Use:   "check [TABLE...]",
		Short: "Verify the settings, the lake, the WAL or tables; try sample records",
		Long: `Without a table, validate serve's settings, probe each lake, and read every
pending entry of the WAL without changing it. With tables, verify each against
its log and its files' footers. With --sample, show where each value of some
records would go, and write nothing.

It needs no server, and exits 5 if it finds a problem.`,
		Example: `  lakeward check --config lakeward.yaml
  lakeward check users orders
  lakeward check users --sample users.jsonl
  lakeward check --data /var/lib/lakeward --salvage /var/lib/lakeward-salvaged`,
		SuggestFor:        []string{"verify", "validate", "doctor"},
		ValidArgsFunction: completeMany(lakeTables),
		RunE: func(cmd *cobra.Command, tables []string) error {
			for i, name := range tables {
				tables[i] = tableName(name)
			}
			switch sampling := cmd.Flags().Changed("sample"); {
			case cmd.Flags().Changed("salvage") && (salvage == "" || len(tables) > 0 || sampling):
				return misusef("--salvage takes a new directory and no table, like 'lakeward check --salvage NEWDIR'")
			case sampling && len(tables) != 1:
				return misusef("name the sample's topic, like 'lakeward check users --sample users.jsonl'")
			case sampling:
				return checkSample(cmd, tables[0], sample)
			}
			return runChecks(cmd, tables, salvage)
		},
	}
	cmd.Flags().StringVar(&sample, "sample", "", "show where the records in this `FILE` would go; - is standard input; up to 4 MiB and 10,000 records")
	cmd.Flags().StringVar(&salvage, "salvage", "", "copy all that is readable of the WAL into this new data `DIR`")
	addJSONFlag(cmd)
	config.AddFlags(cmd.Flags(), config.NodeSettings()...)
	return cmd
}

func runChecks(cmd *cobra.Command, tables []string, salvage string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	problems := 0
	var printErr error
	report := func(f check.Finding) {
		if f.Status == check.Problem {
			if ctx.Err() != nil {
				// A check that was cut short has found nothing.
				printErr = ctx.Err()
			}
			problems++
		}
		if printErr != nil {
			return
		}
		if wantsJSON(cmd) {
			printErr = printJSONLines(cmd, []check.Finding{f})
		} else {
			verdict := screenOf(out).paint(verdictStyle(f.Status), fmt.Sprintf("%-8s", f.Status))
			_, printErr = fmt.Fprintln(out, verdict, printable(strings.TrimSpace(f.Subject+" "+f.Name)+": "+f.Message))
		}
	}
	c, err := loadConfig(cmd)
	if err == nil && len(tables) == 0 {
		err = c.CheckCatalog()
	}
	switch {
	case err != nil:
		report(check.Finding{Status: check.Problem, Subject: "config", Message: err.Error()})
	case len(tables) > 0:
		for _, name := range tables {
			check.Table(ctx, c, name, report)
		}
	default:
		report(check.Finding{Status: check.OK, Subject: "config", Message: "the settings are valid"})
		check.Lakes(ctx, c, report)
		check.Lanes(ctx, c, report)
		// The damage is what a salvage was asked to get past.
		if before := problems; check.WAL(ctx, c, salvage, report) {
			problems = before
		}
	}
	if printErr == nil && problems > 0 {
		return problemsf("problems found: %d; the report says how to go on", problems)
	}
	return printErr
}

func checkSample(cmd *cobra.Command, topic, name string) error {
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	sample := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return fmt.Errorf("%w; give --sample a file of records, or - for standard input", err)
		}
		defer func() { _ = file.Close() }()
		sample = file
	}
	p, err := interruptibly(cmd, func() (*check.Preview, error) { return check.Sample(cmd.Context(), c, topic, sample) })
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		err = printJSONLines(cmd, []*check.Preview{p})
	} else {
		err = printColumns(cmd.OutOrStdout(), previewRows(p))
	}
	if err == nil && slices.ContainsFunc(p.Records, func(o check.Outcome) bool { return o.Rejected != "" }) {
		return problemsf("some records would go to %s%s; change them, the table or the topic's format", topic, rejectedSuffix)
	}
	return err
}

func previewRows(p *check.Preview) (rows [][]string) {
	for i, o := range p.Records {
		heading := fmt.Sprintf("Record %d, line %d", i+1, o.Line)
		if o.Rejected != "" {
			heading += ": rejected: " + o.Rejected
		} else if len(o.Values)+len(o.Rescued) == 0 {
			heading += ": a row of nulls"
		}
		rows = append(rows, []string{heading})
		for _, v := range o.Values {
			rows = append(rows, []string{"", v.Name, v.Type, string(v.Stored)})
		}
		for _, path := range slices.Sorted(maps.Keys(o.Rescued)) {
			rows = append(rows, []string{"", path, "rescued", string(o.Rescued[path])})
		}
	}
	heading := "Table %s would be created with:"
	if p.Exists && len(p.Added) == 0 {
		heading = "Table %s would gain no columns."
	} else if p.Exists {
		heading = "Table %s would gain:"
	}
	rows = append(rows, nil, []string{fmt.Sprintf(heading, p.Table)})
	for _, column := range p.Added {
		rows = append(rows, []string{"", column.Name, column.Type})
	}
	return rows
}
