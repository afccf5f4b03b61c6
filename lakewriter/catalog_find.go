package lakewriter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"lakeward/internal/definitions"
	"lakeward/internal/delta"
	"lakeward/internal/warn"
	"lakeward/lakewriter/internal/catalog"
	"lakeward/lakewriter/internal/decode"
	"lakeward/wal"
)

const (
	findersMax = 4
	// These also bound the searches that wait, and the answers that are kept.
	searchesPerSecond, searchesBurst = 20, 200
	// searchTimeout covers the wait for a finder, the catalog and the table's log.
	searchTimeout = time.Minute
	// An answer is kept for answerKept, or for uncollectedKept if its client has to come back for it.
	answerKept, uncollectedKept = 5 * time.Second, time.Minute
)

var errManySearches = errors.New("too many topics are being looked up in the catalog")

// Locate returns the broker's Locate for an attached log, which is nil without a catalog.
func (w *Writer) Locate(log *wal.Log) func(topic string) (wait func(context.Context) (location string, err error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.attached[log]; a != nil && a.finder != nil {
		return a.finder.locate
	}
	return nil
}

// finder looks up the tables of new topics. All who ask for a topic share one search,
// which goes on when they stop waiting.
type finder struct {
	writer   *Writer
	limiter  *rate.Limiter
	queue    chan *search
	warnings warn.Limiter

	mu       sync.Mutex
	searches map[string]*search
}

type search struct {
	topic   string
	started time.Time
	// done is closed once location and err are set.
	done     chan struct{}
	location string
	err      error
	// The finder's mu guards these. Until the search is done, it does not expire.
	ended, expires time.Time
}

func newFinder(a *attachment) *finder {
	return &finder{
		writer: a.writer, limiter: rate.NewLimiter(searchesPerSecond, searchesBurst),
		queue: make(chan *search, searchesBurst), searches: map[string]*search{}, warnings: warn.Limiter{Logger: a.writer.options.Logger},
	}
}

func (s *search) expired() bool { return !s.expires.IsZero() && !time.Now().Before(s.expires) }

func unavailable(topic string, cause error) error {
	return fmt.Errorf("topic %q: %w: %w; try again", topic, definitions.ErrUnavailable, cause)
}

func (f *finder) locate(topic string) func(context.Context) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.searches[topic]
	if s == nil || s.expired() {
		if len(f.queue) == cap(f.queue) || !f.limiter.Allow() {
			f.writer.catalog.lookups.WithLabelValues("throttled").Inc()
			return func(context.Context) (string, error) { return "", unavailable(topic, errManySearches) }
		}
		maps.DeleteFunc(f.searches, func(_ string, s *search) bool { return s.expired() })
		s = &search{topic: topic, started: time.Now(), done: make(chan struct{})}
		f.searches[topic] = s
		f.queue <- s
	}
	return func(ctx context.Context) (string, error) { return f.wait(ctx, s) }
}

func (f *finder) wait(ctx context.Context, s *search) (string, error) {
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	if !isClosed(s.done) {
		return "", unavailable(s.topic, definitions.ErrSearching)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A location goes into the topic's definition. Once that is deleted, the catalog is asked again.
	if s.expires = s.ended; s.err != nil {
		s.expires = s.ended.Add(answerKept)
	}
	return s.location, s.err
}

func (f *finder) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-f.queue:
			bounded, cancel := context.WithDeadline(ctx, s.started.Add(searchTimeout))
			location, err := f.find(bounded, s.topic)
			cancel()
			f.finish(s, location, err)
		}
	}
}

func (f *finder) find(ctx context.Context, topic string) (string, error) {
	w := f.writer
	settings := w.options.Settings(topic)
	name, err := w.catalog.client.SoughtName(topic, settings.Catalog)
	if err != nil {
		return "", err
	}
	location, err := w.catalog.client.Find(ctx, name)
	if errors.Is(err, catalog.ErrMissing) {
		return "", missingEntry(name.String())
	} else if err != nil {
		return "", err
	}
	if strings.HasSuffix(location, rejectedSuffix) {
		// Records would give it new columns, and park the topic whose rejected records it takes.
		return "", parkedf("%s is a rejected table, which only Lakeward writes; send to its topic instead", location)
	}
	// No record is acknowledged for a table that could never take it, and no entry makes the server create one.
	lake, dir := w.place(topic, settings.Lake, location)
	table, err := delta.Open(ctx, lake, dir)
	switch {
	case err != nil:
		return "", err
	case table.Version() < 0:
		return "", parkedf("there is no Delta log at %s; create the table there, or correct the entry", location)
	}
	if err := table.Writable(); err != nil {
		return "", err
	}
	if err := decode.CheckTable(table.Schema(), table.Layout(), settings.Timezone); err != nil {
		return "", parkedError{err}
	}
	return location, nil
}

type missingEntry string

func (e missingEntry) Error() string { return "create " + string(e) + " there, or check the name" }
func (missingEntry) Unwrap() error   { return catalog.ErrMissing }

func (f *finder) finish(s *search, location string, err error) {
	outcome := "found"
	switch {
	case err == nil:
		s.location = location
		f.writer.options.Logger.Info("found a topic's table in the catalog", "topic", s.topic, "location", location)
	case errors.Is(err, catalog.ErrMissing):
		outcome, s.err = "missing", fmt.Errorf("topic %q: %w; %w", s.topic, definitions.ErrUnlisted, err)
	case errors.As(err, new(catalog.UnfitError)), isParked(err):
		outcome, s.err = "refused", fmt.Errorf("topic %q: %w: %w", s.topic, definitions.ErrUnfit, err)
	default:
		outcome, s.err = "failed", unavailable(s.topic, fmt.Errorf("looking it up in the catalog: %w", err))
	}
	f.writer.catalog.lookups.WithLabelValues(outcome).Inc()
	f.mu.Lock()
	defer f.mu.Unlock()
	s.ended = time.Now()
	// A failure is no news to a client that was told to try again.
	if s.expires = s.ended.Add(uncollectedKept); outcome == "failed" {
		s.expires = s.ended.Add(answerKept)
		f.warnings.Warn(outcome, "a new topic cannot be looked up; known topics go on", "reason", s.err)
	}
	close(s.done)
}
