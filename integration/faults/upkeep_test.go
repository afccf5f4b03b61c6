package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"lakeward/internal/store"
	"lakeward/lakewriter"
)

const fileRetention = 12 * time.Hour

// calendar is the clock of the table path and of the lake. It leaps ahead by hours
// and days, in the middle of whatever they do. Without dice it never does.
type calendar struct {
	dice *dice

	mu    sync.Mutex
	leaps []leap
}

// leap says how far ahead the calendar is from a real time on.
type leap struct {
	at    time.Time
	ahead time.Duration
}

func (c *calendar) now() time.Time { return c.timeOf(time.Now()) }

func (c *calendar) timeOf(actual time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.leaps) - 1; i >= 0; i-- {
		if !c.leaps[i].at.After(actual) {
			return actual.Add(c.leaps[i].ahead).Round(0)
		}
	}
	return actual.Round(0)
}

func (c *calendar) leap(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.leaps) > 0 {
		by += c.leaps[len(c.leaps)-1].ahead
	}
	c.leaps = append(c.leaps, leap{time.Now(), by})
}

func (c *calendar) perhapsLeap() {
	if c.dice != nil && c.dice.chance(25) {
		c.leap(pick(c.dice, 20*time.Minute, 2*time.Hour, 2*time.Hour, 7*time.Hour, 30*time.Hour))
	}
}

func (s faultyStore) Walk(ctx context.Context, dir string, visit func(store.Object) error) error {
	return s.Store.Walk(ctx, dir, func(o store.Object) error {
		o.Modified = s.calendar.timeOf(o.Modified)
		return visit(o)
	})
}

// idle lets days go by without records. A restart of its session makes a table read the clock.
func (r *run) idle(ctx context.Context, writer *lakewriter.Writer) {
	for i := 0; i < 4 && ctx.Err() == nil; i++ {
		r.calendar.leap(pick(r.calendar.dice, 7*time.Hour, 25*time.Hour))
		for _, topic := range r.topics {
			writer.Reconfigure(topic)
		}
		time.Sleep(8 * time.Millisecond)
	}
}

// upkeepTally is a log that counts what upkeep has done.
type upkeepTally struct{ *tally }

func (upkeepTally) Enabled(context.Context, slog.Level) bool { return true }
func (t upkeepTally) WithAttrs([]slog.Attr) slog.Handler     { return t }
func (t upkeepTally) WithGroup(string) slog.Handler          { return t }

func (t upkeepTally) Handle(_ context.Context, record slog.Record) error {
	for words, deed := range map[string]string{
		"were compacted": "compaction", "left the table before": "vacuum", "deleted log files": "log clean-up", "left behind": "orphans",
	} {
		if strings.Contains(record.Message, words) {
			t.add("upkeep: " + deed)
		}
	}
	return nil
}

// checkRetention checks that a reader of a version within the retention would find its files.
func (r *run) checkRetention() error {
	ctx, lake := context.Background(), r.directLake()
	cutoff := r.calendar.now().Add(-fileRetention).UnixMilli()
	for _, topic := range r.topics {
		names, err := lake.List(ctx, topic+"/_delta_log", "")
		if err != nil {
			return err
		}
		for _, name := range names {
			if !strings.HasSuffix(name, ".json") {
				continue
			}
			commit, err := lake.Get(ctx, topic+"/_delta_log/"+name)
			if err != nil {
				return err
			}
			for line := range bytes.Lines(commit) {
				var action struct {
					Remove struct {
						Path              string
						DeletionTimestamp int64
					}
				}
				if err := json.Unmarshal(line, &action); err != nil {
					return err
				}
				if action.Remove.DeletionTimestamp > cutoff {
					if _, err := lake.Get(ctx, topic+"/"+action.Remove.Path); err != nil {
						return fmt.Errorf("lost: a file that %s removed is gone within its retention: %w", name, err)
					}
				}
			}
		}
	}
	return nil
}
