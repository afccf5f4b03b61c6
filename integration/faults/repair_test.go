package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/repair"
	"lakeward/lakewriter"
)

// repair is an operator who runs a few repairs beside the producers, and kills some.
// Whatever they answer, the promises must hold.
func (r *run) repair(ctx context.Context, writer *lakewriter.Writer, d *dice, format config.Format) {
	for range 1 + d.below(4) {
		request := pick(d, repair.Request{}, repair.Request{Changes: []repair.Change{{Column: "w", Type: pick(d, "double", "double", "long")}}})
		// Read as text, every rejected record makes a row.
		if format == config.FormatText {
			request = repair.Request{Rejected: true}
		}
		command, kill := context.WithTimeout(ctx, pick(d, 5*time.Millisecond, lifeMax, lifeMax))
		report, err := writer.Repair(command, pick(d, r.topics...), request, nil)
		kill()
		switch {
		case len(report.Changed) > 0:
			r.tally.add("repair: changed a type")
		case report.Resent > 0:
			r.tally.add("repair: sent records again")
		case err != nil && !errors.Is(err, repair.ErrRefused) && !errors.Is(err, lakewriter.ErrUnknownTable):
			r.tally.add("repair: cut short")
		}
	}
}

// finishRepairs repeats the one repair that can leave a record in two tables. Puts
// that are still on their way arrive first: what comes later, no repeat could finish.
func (r *run) finishRepairs(ctx context.Context, writer *lakewriter.Writer) error {
	r.network.deliver(r.directLake(), r.dice, 100)
	for _, table := range writer.Tables() {
		report, err := writer.Repair(ctx, table.Name, repair.Request{Rejected: true}, nil)
		if report.Resent > 0 {
			r.tally.add("repair: sent records again")
		}
		if err != nil && !strings.Contains(err.Error(), "no commit yet") {
			return fmt.Errorf("blocked: %w", err)
		}
	}
	return nil
}

func (r *run) countOverwrites() {
	for _, topic := range r.topics {
		for version := 0; ; version++ {
			commit, err := r.directLake().Get(context.Background(), fmt.Sprintf("%s/_delta_log/%020d.json", topic, version))
			if err != nil {
				break
			}
			if strings.Contains(string(commit), `"Overwrite"`) {
				r.tally.add("overwrite")
			}
		}
	}
}
