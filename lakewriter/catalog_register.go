package lakewriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"lakeward/internal/config"
	"lakeward/internal/delta"
	"lakeward/lakewriter/internal/catalog"
)

const (
	// Each round checks at most roundEntriesMax entries, one after the other.
	roundInterval   = time.Second
	roundEntriesMax = 20
	// lastRoundMax is how long stopping waits for the catalog. The next start catches up.
	lastRoundMax = 3 * time.Second
	// recheckInterval is how soon a change to the entry of a table that gets commits is noticed.
	recheckInterval                    = 15 * time.Minute
	entryRetryFirst, entryRetryLongest = time.Second, 5 * time.Minute
)

// registrar keeps the entries of one log's tables in step with them, and watches those of
// tables that were looked up. It compares what the tables have last seen with what it has
// last told the catalog, so the tables never call it or wait for it. It starts out knowing
// nothing, which makes a restart check every entry once.
type registrar struct {
	*attachment
	*catalogLink

	// Only run changes entries, and it holds entriesMu to do so.
	entriesMu sync.Mutex
	entries   map[string]entryState
}

// entryState is the outcome of the last check of a table's entry.
type entryState struct {
	name    string
	trouble error
	// The table had this schema and location.
	schema   *delta.Type
	location string

	checked  time.Time
	failures int
}

func newRegistrar(a *attachment) *registrar {
	return &registrar{attachment: a, catalogLink: a.writer.catalog, entries: map[string]entryState{}}
}

func (r *registrar) run(ctx context.Context, drained <-chan struct{}) {
	rounds := time.NewTicker(roundInterval)
	defer rounds.Stop()
	for last := false; !last; r.round(ctx) {
		select {
		case <-rounds.C:
		case <-drained:
			last = true
		}
	}
}

// sighting is a table as of one moment.
type sighting struct {
	*table
	settings   config.TopicCatalog
	schema     *delta.Type
	partitions []string
	lastCommit time.Time
	// reshaped says that another lane has changed the schema.
	reshaped bool
}

func sight(t *table) sighting {
	s := sighting{table: t, settings: t.configure(t.name).Catalog}
	t.contract.mu.Lock()
	s.schema, s.partitions = t.contract.schema, t.contract.layout.Partitions
	t.contract.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.lastCommit, s.reshaped = t.health.lastCommit, t.heard.reshaped; t.heard.at.After(s.lastCommit) {
		s.lastCommit = t.heard.at
	}
	return s
}

func (r *registrar) round(ctx context.Context) {
	var due []sighting
	for _, t := range r.list() {
		s := sight(t)
		state := r.entries[t.name]
		switch {
		case !t.leads():
			if state.name != "" || state.trouble != nil {
				r.forget(t)
			}
		case s.schema == nil && !s.reshaped, s.settings.Location == "" && s.settings.Mode != config.CatalogRegister:
		// A deleted topic's entry gets one try at its last columns, and may then be dropped for good.
		case s.settings.Deleted && state.trouble != nil:
			r.record(s, entryState{name: state.name, schema: state.schema})
		case s.settings.Deleted && (s.settings.Location != "" || s.lastCommit.IsZero() || s.schema == state.schema && !s.reshaped):
		case state.due(s):
			due = append(due, s)
		}
	}
	// After a restart, a table that is in use must not wait for thousands that are not.
	slices.SortFunc(due, func(a, b sighting) int {
		return cmp.Or(r.entries[a.name].failures-r.entries[b.name].failures, b.lastCommit.Compare(a.lastCommit))
	})
	for _, s := range due[:min(len(due), roundEntriesMax)] {
		state := r.check(ctx, s)
		if ctx.Err() != nil {
			return
		}
		r.record(s, state)
	}
}

func (e entryState) due(s sighting) bool {
	since := time.Since(e.checked)
	switch {
	case e.checked.IsZero(), s.settings.Location != e.location:
		return true
	case e.trouble != nil:
		return since >= min(entryRetryFirst<<min(e.failures-1, 16), entryRetryLongest)
	case s.settings.Location == "" && (s.reshaped || s.schema != e.schema && !s.schema.Equal(e.schema)):
		return true
	}
	return since >= recheckInterval && s.lastCommit.After(e.checked)
}

func (r *registrar) check(ctx context.Context, s sighting) entryState {
	state := entryState{schema: s.schema, location: s.settings.Location}
	if state.location != "" {
		state.name, state.trouble = r.checkFound(ctx, s)
	} else {
		name := r.client.RegisteredName(s.name, s.settings)
		state.name, state.trouble = name.String(), r.register(ctx, name, &s)
		state.schema = s.schema
	}
	if state.checked = time.Now(); state.trouble != nil {
		state.failures = r.entries[s.name].failures + 1
	}
	return state
}

func (r *registrar) register(ctx context.Context, name catalog.Name, s *sighting) error {
	var kept catalog.Memos = memos{r.log}
	if s.cluster != nil {
		// What this lane has last seen may be older than what the last leader told the catalog.
		s.setReshaped(false)
		snapshot, err := s.openLog(ctx, s.name)
		if err != nil || snapshot.Version() < 0 {
			if err != nil {
				s.setReshaped(true)
			}
			return err
		}
		s.contract.saw(snapshot)
		s.schema, s.partitions = snapshot.Schema(), snapshot.Layout().Partitions
		kept = storedMemos{ctx, s.table}
	}
	return r.client.Register(ctx, name, catalog.Table{
		Topic: s.name, Location: s.store.Location(s.name), Schema: s.schema, Partitions: s.partitions, Memos: kept,
	})
}

func (t *table) setReshaped(reshaped bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heard.reshaped = reshaped
}

// forget drops the entry of a table that another node leads now.
func (r *registrar) forget(t *table) {
	r.entriesMu.Lock()
	defer r.entriesMu.Unlock()
	delete(r.entries, t.name)
	r.failing.DeleteLabelValues(t.name)
}

// checkFound never follows an entry: only a person knows whether the table moved with it.
func (r *registrar) checkFound(ctx context.Context, s sighting) (string, error) {
	name, err := r.client.SoughtName(s.name, s.settings)
	if err != nil {
		return s.name, err
	}
	now, err := r.client.Find(ctx, name)
	switch {
	case errors.Is(err, catalog.ErrMissing):
		err = errors.New("it is gone, but records still go to the table's location; delete the topic to stop that")
	case errors.As(err, new(catalog.UnfitError)):
		err = fmt.Errorf("records still go to the table's location until the topic is deleted, although now %w", err)
	case err == nil && now != s.settings.Location:
		err = fmt.Errorf("it now points to %s, but records still go to the old location; delete the topic, and it is looked up again", now)
	}
	return name.String(), err
}

func (r *registrar) record(s sighting, state entryState) {
	old := r.entries[s.name]
	r.entriesMu.Lock()
	r.entries[s.name] = state
	r.entriesMu.Unlock()
	if state.trouble == nil {
		if r.failing.WithLabelValues(s.name).Set(0); old.trouble != nil && !s.settings.Deleted {
			s.logger.Info("the table's entry in the catalog is in order again", "entry", state.name)
		}
		return
	}
	r.failing.WithLabelValues(s.name).Set(1)
	if old.trouble == nil || time.Since(old.checked) >= entryRetryLongest {
		s.logger.Warn("the table's entry in the catalog is not in order; commits go on", "entry", state.name, "reason", state.trouble)
	}
}

// describe adds a table's entry to its status. A log without a catalog has no registrar.
func (r *registrar) describe(s *TableStatus) {
	if r == nil {
		return
	}
	r.entriesMu.Lock()
	state := r.entries[s.Name]
	r.entriesMu.Unlock()
	if s.CatalogEntry = state.name; state.trouble != nil {
		s.CatalogTrouble = state.trouble.Error()
	}
}
