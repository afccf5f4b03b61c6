package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakeward/internal/definitions"
	"lakeward/internal/schemas"
	"lakeward/internal/store"
	"lakeward/wal"
)

// refreshTimeout is how long a look-up waits for the lake.
const refreshTimeout = 5 * time.Second

// WaitDefault is how long records wait for a registry that cannot be reached.
const WaitDefault = 5 * time.Minute

// ErrUnknown is why a record is rejected whose schema the registry does not have.
var ErrUnknown = errors.New("the schema registry does not know it; register or import the schema, and 'lakeward repair' can send the record through again")

// Options configures Open. Only Lake is required.
type Options struct {
	Lake store.Store
	// MemoryBytes bounds all definitions, deleted ones too: 64 MiB.
	MemoryBytes int64
	// Wait is how long records with an unknown id wait for an unreadable lake.
	Wait     time.Duration
	Announce definitions.Announcer
	Logger   *slog.Logger
}

// Registry is the built-in registry. It is safe for concurrent use.
type Registry struct {
	options Options
	state   *state
	ledger  *definitions.Ledger
	parser  parser
	// bodies bounds the bytes of all requests in progress.
	bodies *semaphore.Weighted

	mu     sync.Mutex
	outage Outage
}

// Open loads the WAL's copy, and does not wait for the lake.
func Open(log *wal.Log, o Options) (_ *Registry, err error) {
	o.MemoryBytes, o.Wait = cmp.Or(o.MemoryBytes, 64<<20), cmp.Or(o.Wait, WaitDefault)
	r := &Registry{options: o, state: newState(), bodies: semaphore.NewWeighted(4 * bodyBytesMax)}
	r.parser.places = semaphore.NewWeighted(parsersMax)
	r.ledger, err = definitions.OpenLedger(log, definitions.LedgerOptions{
		Lake: o.Lake, Apply: r.state.apply, Announce: o.Announce, Logger: o.Logger,
		Check: func(record definitions.Record) error { _, err := decode(record); return err },
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close stops the work on the lake.
func (r *Registry) Close() { r.ledger.Close() }

// Known implements schemas.Resolver. It finds deleted schemas too.
func (r *Registry) Known(ref schemas.Ref) *schemas.Source {
	if schema := r.state.find(ref); schema != nil {
		return schema.source
	}
	return nil
}

// Resolve implements schemas.Resolver. Its fresh look is at the lake.
func (r *Registry) Resolve(ctx context.Context, refs []schemas.Ref) ([]*schemas.Source, []error) {
	missing := ErrUnknown
	if slices.ContainsFunc(refs, func(ref schemas.Ref) bool { return r.Known(ref) == nil }) {
		err := r.Refresh(ctx)
		r.mu.Lock()
		if err == nil {
			r.outage = Outage{}
		} else {
			r.outage.Note(time.Now())
			missing = r.outage.Explain(err, r.options.Wait)
		}
		r.mu.Unlock()
	}
	sources, errs := make([]*schemas.Source, len(refs)), make([]error, len(refs))
	for i, ref := range refs {
		if sources[i] = r.Known(ref); sources[i] == nil {
			errs[i] = missing
		}
	}
	return sources, errs
}

// Refresh takes in what other nodes have registered.
func (r *Registry) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	return r.ledger.Refresh(ctx)
}

// change stores the definitions that decide returns, as Ledger.Update does, and
// returns its answer.
func change[T any](ctx context.Context, r *Registry, decide func() (T, []definition, error)) (none T, _ error) {
	var answer T
	err := r.ledger.Update(ctx, func() (records []definitions.Record, err error) {
		var changed []definition
		if answer, changed, err = decide(); err != nil {
			return nil, err
		}
		for _, d := range changed {
			value, err := json.Marshal(d)
			if err != nil {
				return nil, err
			}
			records = append(records, definitions.Record{Key: d.key(), Value: value})
		}
		_, size := r.state.usage()
		if growth := r.state.growth(records); growth > 0 && size+growth > r.options.MemoryBytes {
			return nil, refuse(codeNotPermitted, "the registry is full: its definitions, deleted ones too, may take %d bytes; give the server more --memory", r.options.MemoryBytes)
		}
		return records, nil
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}

// outageGap is longer than any pause between a waiting table's attempts.
const outageGap = 2 * time.Minute

// Outage is a run of failed look-ups. The zero value is none.
type Outage struct{ First, Last time.Time }

// Note adds a failure. After a long time without any, it begins a new run.
func (o *Outage) Note(now time.Time) {
	if o.Over(now) {
		o.First = now
	}
	o.Last = now
}

// Over reports whether nothing is known to have failed lately.
func (o *Outage) Over(now time.Time) bool { return now.Sub(o.Last) > outageGap }

// Explain returns an error that makes records wait or, once wait has passed, rejects them.
func (o *Outage) Explain(cause error, wait time.Duration) error {
	if o.Last.Sub(o.First) < wait {
		return fmt.Errorf("%w: %w; such records are rejected from %s on", schemas.ErrUnreachable, cause, o.First.Add(wait).UTC().Format(time.RFC3339))
	}
	return fmt.Errorf("%w for more than %v: %w; once it is back, 'lakeward repair' can send the record through again", schemas.ErrLongOutage, wait, cause)
}
