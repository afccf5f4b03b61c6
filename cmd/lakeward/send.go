package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lakeward/internal/config"
	"lakeward/internal/sender"
	"lakeward/internal/sender/input"
)

type sendFlags struct {
	input    input.Options
	resume   string
	retryFor time.Duration
	dryRun   bool
}

func newSendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send TOPIC [FILE...]",
		Short: "Send JSON, CSV or Parquet files to a table",
		Long: `Send the records of files, or of standard input, to a running server: JSON Lines,
a JSON array, CSV, TSV or Parquet, also compressed with gzip or zstd. Files are
checked before anything is sent. Records keep their order, and are stored once
even if the server restarts meanwhile. --dry-run prints them as JSON Lines.`,
		Example: `  lakeward send users users.csv
  lakeward send orders export/*.parquet
  lakeward send prices prices.csv --decimal comma --dry-run
  echo '{"id":1,"name":"Ada"}' | lakeward send users`,
		SuggestFor: []string{"produce", "load", "upload", "insert"},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return lookUp(cmd, serverTables, typed), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: f.run,
	}
	flags, in := cmd.Flags(), &f.input
	flags.StringVar(&in.Format, "format", "", "read the input as this `FORMAT`: json, csv, tsv or parquet (default: by its start and name)")
	flags.StringVar(&in.Encoding, "encoding", "", "the `NAME` of the text's encoding, like windows-1252, unless it has a byte order mark")
	flags.StringVar(&in.Delimiter, "delimiter", "", "the `CHARACTER` between cells, or comma, semicolon, tab or pipe")
	flags.StringVar(&in.Decimal, "decimal", "", "the decimal `MARK`: point for 1,234.5, or comma for 1.234,5")
	flags.Int64Var(&in.HeaderLine, "header-line", 0, "the `LINE` that names the columns; those above it are left out")
	flags.StringSliceVar(&in.Names, "names", nil, "the columns' `NAMES`, for a file without a header, or with --header-line in place of its own")
	flags.StringSliceVar(&in.Text, "text", nil, "send these `COLUMNS` as text, or '*' for all")
	flags.StringArrayVar(&in.Null, "null", nil, "a `TEXT` that means no value, like NA; may be repeated")
	flags.StringSliceVar(&in.SkipLines, "skip-lines", nil, "leave out these `LINES` of CSV or JSON Lines, like 2,10-12")
	flags.StringSliceVar(&in.KeepLines, "keep-lines", nil, "send these `LINES` although they look like units, totals or the header")
	flags.BoolVar(&in.Ragged, "ragged", false, "take rows with missing cells, or with empty ones to spare, at their ends")
	flags.BoolVar(&in.KeepSpaces, "keep-spaces", false, "keep the spaces around cells that have no quotes")
	flags.BoolVar(&in.NoQuotes, "no-quotes", false, "read quotes as ordinary characters")
	flags.StringVar(&f.resume, "resume", "0", "go on from the `POINT` that an earlier run printed, or after that many records")
	addDryRunFlag(cmd, &f.dryRun)
	addJSONFlag(cmd)
	addRetryFlag(cmd, &f.retryFor)
	config.AddFlags(flags, config.ServerFlags...)
	return cmd
}

func (f *sendFlags) run(cmd *cobra.Command, args []string) error {
	display := newSendDisplay(cmd.ErrOrStderr())
	defer display.end()
	o := sender.Options{RetryFor: f.retryFor, Notice: display.notice, Progress: display.sent}
	var err error
	if o.Topic, o.Files, err = sendArguments(args); err != nil {
		return misuse(err)
	}
	if o.From, err = sender.ParsePoint(f.resume); err != nil {
		return misusef("--resume: %w", err)
	}
	if len(o.Files) > 1 && len(f.input.SkipLines) > 0 {
		return misusef("--skip-lines would leave those lines out of every file; send one file at a time")
	}
	if f.retryFor < 0 || f.retryFor > sender.RetryForMax {
		return misusef("--retry-for: give a duration from 0s to %v, as the server remembers a request for a day", sender.RetryForMax)
	}
	if o.Reader, err = input.NewReader(f.input, os.Stdin); err != nil {
		return misuse(err)
	}
	o.Reader.Notice, o.Reader.Checked = display.notice, display.checked
	if f.dryRun {
		return printRecords(cmd, o, display)
	}
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	if o.Client, err = serverClient(c); err != nil {
		return err
	}
	o.Server = c.Server
	reached, err := sender.Run(cmd.Context(), o)
	display.end()
	result := sendResult{Table: o.Topic, Records: reached.Stored - o.From.Stored, Earlier: o.From.Stored}
	if err == nil {
		return printResult(cmd, fmt.Sprintf("%s acknowledged for table %q%s.", recordsWere(result.Records), o.Topic, afterEarlier(o.From)), result)
	}
	if wantsJSON(cmd) {
		result.Unsure, result.Resume = reached.Unsure, fmt.Sprint(reached)
		_ = printJSONLines(cmd, []sendResult{result}) // The error below says the same.
	}
	return fmt.Errorf("%w\n%s", err, howToGoOn(o.From, reached))
}

func sendArguments(args []string) (topic string, files []string, _ error) {
	const example = "like 'lakeward send users users.csv'"
	if len(args) == 0 || args[0] == "" {
		return "", nil, errors.New("name the topic and the files, " + example)
	}
	// As in 'lakeward send *.csv', which would make a table of the first name.
	if info, err := os.Stat(args[0]); err == nil && info.Mode().IsRegular() && input.IsDataName(args[0]) {
		return "", nil, fmt.Errorf("%q is a file; name the topic first, %s", args[0], example)
	}
	if files = args[1:]; len(files) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return "", nil, errors.New("name the files, " + example + ", or pipe the records in; - reads the terminal")
		}
		files = []string{input.StandardInput}
	}
	named := map[string]bool{}
	for _, name := range files {
		if named[filepath.Clean(name)] {
			return "", nil, fmt.Errorf("%q is named twice, and its records would be stored twice; name it once", name)
		}
		named[filepath.Clean(name)] = true
	}
	return args[0], files, nil
}

// printRecords does not wait for a pipe once it is interrupted.
func printRecords(cmd *cobra.Command, o sender.Options, display *sendDisplay) error {
	done := make(chan error, 1)
	go func() {
		out := bufio.NewWriter(cmd.OutOrStdout())
		err := sender.Each(cmd.Context(), o.Reader, o.Files, o.From.Stored, func(int64) { display.end() }, func(record []byte, _ *input.File, _ int64) error {
			_, err := fmt.Fprintln(out, printable(string(record)))
			return err
		})
		if flushErr := out.Flush(); err == nil {
			err = flushErr
		}
		done <- err
	}()
	select {
	case err := <-done:
		if !errors.Is(err, context.Canceled) {
			return err
		}
	case <-cmd.Context().Done():
	}
	return sender.ErrInterrupted
}
