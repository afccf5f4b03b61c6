package main

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/tail"
)

func newTailCommand() *cobra.Command {
	var o tail.Options
	var from string
	cmd := &cobra.Command{
		Use:   "tail TABLE",
		Short: "Print a table's records as they arrive",
		Long: `Print the records that a running server acknowledges for a table, as JSON Lines,
decoded whatever their format. It reconnects by itself, and neither skips nor
repeats a record. It reaches back as far as the topic's retention; 'lakeward cat'
prints the whole table.`,
		Example: `  lakeward tail orders
  lakeward tail orders --from 10m | jq .value
  lakeward tail orders --from start --to-end
  lakeward tail orders --from 42 --count 1`,
		SuggestFor:        []string{"follow", "watch", "consume"},
		Args:              oneTable,
		ValidArgsFunction: completeOne(serverTables),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.ToEnd && !cmd.Flags().Changed("from") {
				from = "start"
			}
			if o.From, err = tail.ParseFrom(from); err != nil {
				return misusef("--from: %w", err)
			}
			switch o.Table = tableName(args[0]); {
			case strings.HasSuffix(o.Table, rejectedSuffix):
				return misusef("a rejected table has no tail of its own; the tail of %q shows the records that cannot be decoded", strings.TrimSuffix(o.Table, rejectedSuffix))
			case cmd.Flags().Changed("count") && o.Count < 1:
				return misusef("--count: give a number of records, from 1")
			case o.RetryFor < 0:
				return misusef("--retry-for: give a duration from 0s")
			}
			c, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if o.Client, err = serverClient(c); err != nil {
				return err
			}
			o.Server, o.Notice = c.Server, func(text string) { cmd.PrintErrln("lakeward:", printable(text)) }
			return follow(cmd, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&from, "from", "now", "start at this `PLACE`: now, start, an offset, -10 for the last ten, an age like 10m, a date or a time in UTC")
	flags.Int64VarP(&o.Count, "count", "n", 0, "stop after `N` records")
	flags.BoolVar(&o.ToEnd, "to-end", false, "stop after the records that are there now; without --from, print them all")
	addJSONFlag(cmd)
	addRetryFlag(cmd, &o.RetryFor)
	config.AddFlags(flags, config.ServerFlags...)
	return cmd
}

// follow takes an interrupt or a closed pipe for the usual end of a tail.
func follow(cmd *cobra.Command, o tail.Options) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	// Neither goroutine is waited for without a limit, as each may be held by the pipe.
	go func() {
		if awaitClosedOutput() {
			cancel()
		}
	}()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = tail.Follow(ctx, o, cmd.OutOrStdout())
	}()
	select {
	case <-done:
		if ctx.Err() == nil && !errors.Is(err, syscall.EPIPE) {
			return err
		}
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
	return nil
}
