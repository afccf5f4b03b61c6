package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/definitions"
	"lakeward/internal/entry"
	"lakeward/lakewriter"
)

// holdMax bounds how long a reload waits for the commits of topics that refuse bad records.
const holdMax = 10 * time.Second

var errHeld = errors.New("its settings are being reloaded")

// hold keeps the word of topics that refuse bad records: what was accepted under the
// old settings is committed under them, and meanwhile further batches get no verdict.
type hold struct {
	topics []string
	over   chan struct{}
}

func newHold(catalog *definitions.Catalog, next *config.Config) *hold {
	h := &hold{over: make(chan struct{})}
	for _, name := range catalog.Names() {
		if now := catalog.Settings(name); now.RefuseBadRecords && !decodesAlike(now, catalog.SettingsUnder(name, next.Topic(name))) {
			h.topics = append(h.topics, name)
		}
	}
	slices.Sort(h.topics)
	return h
}

func decodesAlike(a, b config.Topic) bool {
	return a.Format == b.Format && a.Timezone.String() == b.Timezone.String() && a.Evolve == b.Evolve && a.Columns == b.Columns &&
		a.UnwrapDebezium == b.UnwrapDebezium && a.Schema == b.Schema && a.Message == b.Message && a.PartitionBy == b.PartitionBy
}

// commit returns the topics that keep a backlog. That stops no reload, which may be what mends their tables.
func (h *hold) commit(ctx context.Context, writer *lakewriter.Writer) (uncommitted []string) {
	ctx, cancel := context.WithTimeout(ctx, holdMax)
	defer cancel()
	failed := make([]bool, len(h.topics))
	var flushes sync.WaitGroup
	for i, name := range h.topics {
		flushes.Go(func() {
			// The second is for the batches that had their verdict, and were on their way to the WAL.
			for range 2 {
				failed[i] = writer.Flush(ctx, name) != nil
			}
		})
	}
	flushes.Wait()
	for i, name := range h.topics {
		if failed[i] {
			uncommitted = append(uncommitted, name)
		}
	}
	return uncommitted
}

type judge = func(ctx context.Context, topic string, e entry.Entry, report func(index int, reason string)) (bad int, err error)

// judge makes the batches of held topics wait for the new settings.
func (r *reloads) judge(catalog *definitions.Catalog, decide judge) judge {
	return func(ctx context.Context, topic string, e entry.Entry, report func(int, string)) (int, error) {
		if h := r.held.Load(); h != nil && slices.Contains(h.topics, topic) {
			select {
			case <-h.over:
			case <-ctx.Done():
				return 0, errHeld
			}
			if !catalog.Settings(topic).RefuseBadRecords {
				return 0, nil
			}
		}
		return decide(ctx, topic, e, report)
	}
}
