package remote

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"lakeward/internal/registry"
	"lakeward/internal/schemas"
	"lakeward/internal/warn"
	"lakeward/wal"
)

const (
	// concurrency bounds the schemas that are being fetched, for all tables.
	concurrency = 4
	// retryInterval is the least time between two attempts at what has failed.
	retryInterval = time.Second
	// failuresMax bounds the ids that are remembered to fail.
	failuresMax = 1 << 14
)

// Options configures Open. Only Wait and Logger may be left out.
type Options struct {
	Client *Client
	// Origin names the registry's set of ids.
	Origin string
	// Wait is how long records wait for the registry.
	Wait time.Duration
	// MemoryBytes bounds the kept schemas.
	MemoryBytes int64
	Logger      *slog.Logger
}

// Resolver finds schemas in an existing registry. It is safe for concurrent use.
//
// Failures are timed for the registry as a whole, from the first one since its
// last answer, and for each id, since a registry may fail for only some. Records
// are rejected once either has lasted too long. While the whole is failing, one
// goroutine asks whether it is back, so that no table has to.
type Resolver struct {
	options  Options
	kept     *kept
	places   *semaphore.Weighted
	stop     context.CancelFunc
	watcher  sync.WaitGroup
	answers  answers
	warnings warn.Limiter

	mu       sync.Mutex
	whole    failure
	lastRef  schemas.Ref // of whole
	failures map[schemas.Ref]failure
}

type failure struct {
	registry.Outage
	cause error // nil if there is none
}

func (f *failure) overdue(wait time.Duration) bool {
	return f.cause != nil && f.Last.Sub(f.First) >= wait
}

// Open loads the kept schemas, and does not call the registry.
func Open(log *wal.Log, o Options) (*Resolver, error) {
	k, err := openKept(log, o.Origin, o.MemoryBytes)
	if err != nil {
		return nil, err
	}
	return start(k, o), nil
}

func start(k *kept, o Options) *Resolver {
	o.Wait, o.Logger = cmp.Or(o.Wait, registry.WaitDefault), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	r := &Resolver{options: o, kept: k, places: semaphore.NewWeighted(concurrency), stop: cancel, failures: map[schemas.Ref]failure{}}
	r.answers.turn, r.warnings.Logger = semaphore.NewWeighted(1), o.Logger
	r.watcher.Go(func() { r.watch(ctx) })
	return r
}

// Close ends the calls to the registry.
func (r *Resolver) Close() {
	r.stop()
	r.watcher.Wait()
	r.options.Client.HTTP.CloseIdleConnections()
}

// Known implements schemas.Resolver.
func (r *Resolver) Known(ref schemas.Ref) *schemas.Source { return r.kept.find(ref) }

// Resolve implements schemas.Resolver.
func (r *Resolver) Resolve(ctx context.Context, refs []schemas.Ref) ([]*schemas.Source, []error) {
	sources, errs := make([]*schemas.Source, len(refs)), make([]error, len(refs))
	// Once the records must wait, more look-ups could only add their timeouts.
	var waiting atomic.Pointer[error]
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, ref := range refs {
		group.Go(func() error {
			sources[i], errs[i] = r.resolve(ctx, ref, &waiting)
			if err := errs[i]; errors.Is(err, schemas.ErrUnreachable) {
				waiting.Store(&err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return sources, errs
}

func (r *Resolver) resolve(ctx context.Context, ref schemas.Ref, waiting *atomic.Pointer[error]) (*schemas.Source, error) {
	if source := r.Known(ref); source != nil {
		return source, nil
	}
	if ref = plain(ref); ref.ID < 0 {
		return nil, registry.ErrUnknown
	}
	if err := r.recall(ref); err != nil {
		return nil, err
	}
	if err := waiting.Load(); err != nil {
		return nil, r.note(ref, nil, *err)
	}
	source, err := r.look(ctx, ref)
	if ctx.Err() != nil {
		return nil, errors.Join(schemas.ErrUnreachable, ctx.Err())
	}
	if _, ok := errors.AsType[final](err); ok || err == nil {
		r.answered(ref)
		return source, err
	}
	return nil, r.note(ref, err, nil)
}

func (r *Resolver) look(ctx context.Context, ref schemas.Ref) (*schemas.Source, error) {
	if err := r.places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.places.Release(1)
	digest, parts, err := r.options.Client.fetch(ctx, ref)
	if err != nil {
		return nil, err
	}
	return r.kept.keep(ctx, ref, digest, parts)
}

// recall returns the failure that stands in for a look-up, or nil.
func (r *Resolver) recall(ref schemas.Ref) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.whole.overdue(r.options.Wait) {
		return r.whole.Explain(r.whole.cause, r.options.Wait)
	}
	if f := r.failures[ref]; time.Since(f.Last) < retryInterval {
		return f.Explain(f.cause, r.options.Wait)
	}
	return nil
}

// note records that a look-up failed with cause, and returns what to tell the table.
// One that was skipped, since another had returned instead, starts its id's wait too.
func (r *Resolver) note(ref schemas.Ref, cause, instead error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if len(r.failures) >= failuresMax {
		maps.DeleteFunc(r.failures, func(_ schemas.Ref, f failure) bool { return f.Over(now) })
	}
	f, remembered := r.failures[ref]
	if cause == nil {
		if !remembered && len(r.failures) < failuresMax {
			r.failures[ref] = failure{registry.Outage{First: now, Last: now.Add(-retryInterval)}, instead}
		}
		return instead
	}
	if r.whole.cause == nil {
		r.options.Logger.Warn("cannot fetch from the schema registry; known schemas go on, and tables that need another wait", "wait", r.options.Wait, "error", cause)
	}
	r.whole.Note(now)
	f.Note(now)
	r.whole.cause, r.lastRef, f.cause = cause, ref, cause
	if remembered || len(r.failures) < failuresMax {
		r.failures[ref] = f
	}
	if r.whole.First.Before(f.First) {
		f = r.whole
	}
	return f.Explain(cause, r.options.Wait)
}

func (r *Resolver) answered(refs ...schemas.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.whole.cause != nil {
		r.options.Logger.Info("the schema registry answers again")
	}
	r.whole = failure{}
	for _, ref := range refs {
		delete(r.failures, ref)
	}
}

func (r *Resolver) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
		r.mu.Lock()
		ref := r.lastRef
		own := r.failures[ref]
		// An id that fails alone is let be once no record needs it.
		failing := r.whole.cause != nil && (!r.whole.First.IsZero() || !own.Over(time.Now()))
		r.mu.Unlock()
		if !failing {
			continue
		}
		_, _, err := r.options.Client.fetch(ctx, ref)
		if _, ok := errors.AsType[final](err); ok || err == nil {
			r.answered(ref)
			continue
		}
		// One id that fails must not have others rejected without a look.
		up := r.options.Client.probe(ctx) == nil
		r.mu.Lock()
		if r.whole.cause != nil {
			if r.whole.Note(time.Now()); up {
				r.whole.Outage = registry.Outage{}
			}
		}
		r.mu.Unlock()
	}
}
