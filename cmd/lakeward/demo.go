package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"lakeward/internal/config"
	"lakeward/internal/lakereader"
	"lakeward/internal/node"
	"lakeward/internal/store"
	"lakeward/internal/store/lakes"
)

const (
	demoTopic   = "users"
	demoTimeout = time.Minute
)

// demoSteps each add one row to the table that they name.
var demoSteps = []struct{ caption, value, table string }{
	{"The first record creates the table", `{"id":1,"name":"Ada","joined":"2026-01-31T09:30:00+01:00"}`, demoTopic},
	{"New fields add columns", `{"id":2,"name":"Grace","address":{"city":"Arlington"},"tags":["navy"]}`, demoTopic},
	{"A value that does not fit is kept in _rescued", `{"id":"three","name":"Edsger"}`, demoTopic},
	{"A broken record goes to the rejected table", `{"id":4,"name":`, demoTopic + rejectedSuffix},
}

func newDemoCommand() *cobra.Command {
	var keep string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Send a few records through a temporary server and show the table",
		Long: `Start a server on free ports in a temporary directory, send it a few records with
a real Kafka client, and show the timings, the table's schema and its rows.
Nothing is left behind, but for the tables in an empty lake given with --keep-lake.`,
		Example: "  lakeward demo\n  lakeward demo --keep-lake s3://bucket/demo",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "lakeward-demo-")
			if err != nil {
				return fmt.Errorf("%w; set TMPDIR to a writable directory", err)
			}
			return errors.Join(runDemo(cmd, dir, cmp.Or(keep, filepath.Join(dir, "lake"))), os.RemoveAll(dir))
		},
	}
	addKeepLakeFlag(cmd, &keep)
	return cmd
}

func runDemo(cmd *cobra.Command, dir, place string) error {
	c, err := config.FromArgs("--data", filepath.Join(dir, "data"), "--lake", place,
		"--kafka", "127.0.0.1:0", "--http", "127.0.0.1:0", "--memory", "256MiB", "--commit-interval", "100ms")
	if err != nil {
		return misuse(err)
	}
	lake := lakes.Open(c.Defaults.Lake)
	if names, err := lake.List(cmd.Context(), "", ""); err != nil {
		return err
	} else if len(names) > 0 {
		return fmt.Errorf("%s is not empty, and the demo would add a topic and rows to it; name a new directory or prefix", c.Defaults.Lake)
	}
	logger, flush := newLogger(slog.LevelError, false, cmd.ErrOrStderr())
	defer flush()
	n, err := node.Start(c, node.Options{Logger: logger})
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(cmd.Context(), demoTimeout)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return n.Run(ctx) })
	group.Go(func() error {
		defer stop()
		out := cmd.OutOrStdout()
		_, _ = fmt.Fprintf(out, "Producing to topic %q on a temporary server at %s, which commits every %s.\n",
			demoTopic, n.KafkaAddress(), c.Defaults.CommitInterval)
		if err := demoProduce(ctx, out, n.KafkaAddress(), lake); err != nil {
			return err
		}
		for _, name := range []string{demoTopic, demoTopic + rejectedSuffix} {
			if err := demoShow(ctx, out, lake, name); err != nil {
				return err
			}
		}
		_, err := fmt.Fprintln(out, "\nTo do the same with your own producer, run 'lakeward serve'.")
		return err
	})
	return group.Wait()
}

func demoProduce(ctx context.Context, out io.Writer, address string, lake store.Store) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.AllowAutoTopicCreation())
	if err != nil {
		return err
	}
	defer client.Close()
	rows := map[string]int64{}
	for _, step := range demoSteps {
		_, _ = fmt.Fprintf(out, "\n%s:\n  %s\n", step.caption, step.value)
		sent := time.Now()
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: demoTopic, Value: []byte(step.value)}).FirstErr(); err != nil {
			return fmt.Errorf("producing to the temporary server: %w", err)
		}
		acknowledged := time.Since(sent)
		rows[step.table]++
		if err := demoAwait(ctx, lake, step.table, rows[step.table]); err != nil {
			return fmt.Errorf("waiting for a row in table %q: %w", step.table, err)
		}
		_, _ = fmt.Fprintf(out, "  acknowledged after %.1f ms, in %s after %.1f ms\n",
			acknowledged.Seconds()*1000, step.table, time.Since(sent).Seconds()*1000)
	}
	return nil
}

// demoAwait watches the lake as any reader would, so the time is one that a reader sees.
func demoAwait(ctx context.Context, lake store.Store, name string, rows int64) error {
	for {
		table, err := lakereader.Open(ctx, lake, name)
		if err == nil {
			if count := table.Summary().Rows; count != nil && *count >= rows {
				return nil
			}
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func demoShow(ctx context.Context, out io.Writer, lake store.Store, name string) error {
	table, err := lakereader.Open(ctx, lake, name)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "\nSchema of %s:\n", name)
	var columns [][]string
	for _, f := range table.Schema().Fields {
		kind := f.Type.String()
		if f.Name == "_meta" {
			kind = "struct: stream, offset, arrival time, key, headers and more"
		}
		columns = append(columns, []string{"  " + f.Name, kind})
	}
	if err := printColumns(out, columns); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(out, "Rows, without _meta:")
	return table.Rows(ctx, lakereader.Options{OmitMeta: true}, func(row []byte) error {
		return printRow(out, append([]byte("  "), row...))
	})
}
