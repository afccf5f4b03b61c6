package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"lakeward/internal/config"
	"lakeward/internal/importer"
)

type importFlags struct {
	source, sourceConfig, fromTime, fromOffsets string
	forget                                      bool
	options                                     importer.Options
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import TOPIC...",
		Short: "Copy topics from a Kafka cluster into their tables",
		Long: `Copy the committed records of Kafka topics into their tables, through a running
server, and compare the counts. The server remembers how far each partition has
come, so the same command goes on after any interruption, with no gap and no
duplicate.`,
		Example: `  lakeward import orders --source kafka-1:9092
  lakeward import orders --source-config client.properties --from-time 2026-03-01
  lakeward import --source kafka-1:9092 --from-offsets ./checkpoint --follow`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.source, "source", "", "the brokers to copy from, as `HOST:PORT,...`")
	flags.StringVar(&f.sourceConfig, "source-config", "", "a client.properties `FILE` with the source's TLS and SASL settings")
	flags.StringVar(&f.fromTime, "from-time", "", "start at this `TIME`, like 2026-03-01T12:00:00Z (default: the earliest offset)")
	flags.StringVar(&f.fromOffsets, "from-offsets", "", "start at these `OFFSETS`: a Spark checkpoint's directory, an offsets file, or startingOffsets JSON")
	flags.BoolVar(&f.options.Follow, "follow", false, "keep copying until interrupted, then catch up and compare")
	flags.StringVar(&f.options.Table, "table", "", "copy one topic into the table of this `NAME`")
	flags.BoolVar(&f.options.SkipLost, "skip-lost", false, "go on past offsets that the source removed before they were copied")
	flags.BoolVar(&f.options.SkipOversized, "skip-oversized", false, "go on past records beyond the server's limits; the counts will differ")
	flags.BoolVar(&f.forget, "forget", false, "copy nothing, and make the server forget how far these topics were imported")
	addJSONFlag(cmd)
	config.AddFlags(flags, config.ServerFlags...)
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command, topics []string) error {
	c, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	o := &f.options
	display := &importDisplay{progress: newProgress(cmd.ErrOrStderr())}
	o.Notice, o.Progress, o.Server.URL = display.notice, display.copied, c.Server
	if o.Server.Client, err = serverClient(c); err != nil {
		return err
	}
	if err := f.readStart(cmd); err != nil {
		return misuse(err)
	}
	// Spark's subscribe option separates topics with commas.
	o.Topics = strings.Fields(strings.ReplaceAll(strings.Join(topics, " "), ",", " "))
	if len(topics) == 0 {
		o.Topics = o.Start.Offsets.Topics()
	}
	switch {
	case len(o.Topics) == 0:
		return misusef("name the topics to copy, like 'lakeward import orders --source kafka-1:9092'")
	case o.Table != "" && len(o.Topics) > 1:
		return misusef("--table takes one topic; run an import for each")
	case f.forget:
		return forgetImports(cmd, o)
	}
	if o.Source, err = importer.Connect(f.source, f.sourceConfig, os.Getenv); err != nil {
		return misuse(err)
	}
	comparisons, err := importer.Run(cmd.Context(), *o)
	display.end()
	if comparisons == nil {
		return err
	}
	return errors.Join(printComparisons(cmd, comparisons, err == nil), err)
}

// readStart goes by whether a flag was given, so that an unset shell variable
// does not quietly import everything.
func (f *importFlags) readStart(cmd *cobra.Command) (err error) {
	start, given := &f.options.Start, cmd.Flags().Changed
	switch {
	case given("from-time") && given("from-offsets"):
		return errors.New("give --from-time or --from-offsets, not both")
	case f.forget && (given("from-time") || given("from-offsets") || f.options.Follow):
		return errors.New("--forget copies nothing; run it with only the topics, and then import")
	case given("from-time"):
		if start.Time, err = importer.ParseTime(f.fromTime, time.Now()); err != nil {
			return fmt.Errorf("--from-time: %w", err)
		}
	case given("from-offsets"):
		var notice string
		if start.Offsets, notice, err = importer.ReadOffsets(f.fromOffsets); err != nil {
			return fmt.Errorf("--from-offsets: %w", err)
		}
		if notice != "" {
			f.options.Notice(notice)
		}
	}
	return nil
}

func forgetImports(cmd *cobra.Command, o *importer.Options) error {
	for _, topic := range o.Topics {
		table := cmp.Or(o.Table, topic)
		partitions, err := o.Server.Forget(cmd.Context(), topic, table)
		if err != nil {
			return err
		}
		if partitions == 0 {
			return fmt.Errorf("the server knows of no import of topic %q into table %q; check the name, and --table", topic, table)
		}
		forgotten := struct {
			Topic      string `json:"topic"`
			Table      string `json:"table"`
			Partitions int    `json:"forgotten_partitions"`
		}{topic, table, partitions}
		if err := printResult(cmd, fmt.Sprintf("Forgot the import of %q. Its rows stay in table %q.", topic, table), forgotten); err != nil {
			return err
		}
	}
	return nil
}
