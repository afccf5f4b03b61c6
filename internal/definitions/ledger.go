package definitions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"lakeward/internal/store"
	"lakeward/wal"
)

const (
	ledgerKeyPrefix = "d/schemas/"
	ledgerFolder    = logFolder + "/schemas"
)

// ErrNotStored is a failure of the lake or the WAL. It is worth a retry, and the
// change may have been made.
var ErrNotStored = errors.New("the schemas in the lake cannot be read or written")

// Record is one definition of the schema registry. It replaces earlier ones of its key.
type Record struct {
	Key string `json:"key"`
	// Revision is set by the ledger, and counts the changes to the key.
	Revision uint64          `json:"revision"`
	Value    json.RawMessage `json:"value"`
}

// LedgerOptions configures OpenLedger. Only Announce and Logger may be left out.
type LedgerOptions struct {
	Lake store.Store
	// Check refuses a damaged record.
	Check func(Record) error
	// Apply is given checked records once they are durable, in no order.
	Apply    func([]Record)
	Announce Announcer
	Logger   *slog.Logger
}

// Ledger is the schema registry's part of the definitions. It is safe for
// concurrent use.
//
// One goroutine does all work on the lake, and runs every decision and Apply. A
// record is applied only once it is durable in the WAL, and goes there only
// after the lake has it.
type Ledger struct {
	log      *wal.Log
	options  LedgerOptions
	requests chan request
	stop     context.CancelFunc
	stopped  chan struct{}
	loaded   atomic.Bool
	// rounds counts the readings of the lake that have begun.
	rounds atomic.Uint64

	// The rest belongs to the goroutine.
	lake            sequence
	held, published map[string]stamp  // in the WAL, and in the lake
	incoming        map[string]Record // newer in the lake
	// compared says that the lake has all that is held.
	compared bool
}

type request struct {
	decide func() ([]Record, error) // nil for a refresh
	after  uint64                   // the rounds that had begun before it
	done   chan error
}

// OpenLedger applies the WAL's copy and starts reconciling it with the lake.
func OpenLedger(log *wal.Log, o LedgerOptions) (*Ledger, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	l := &Ledger{
		log: log, options: o, requests: make(chan request), stopped: make(chan struct{}),
		lake: sequence{store: o.Lake, folder: ledgerFolder}, held: map[string]stamp{},
	}
	l.forgetLake()
	held, err := l.readHeld(func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	l.apply(held)
	l.loaded.Store(len(held) > 0 && o.Announce == nil) // A lane's copy is as old as its last owner.
	ctx, cancel := context.WithCancel(context.Background())
	l.stop = cancel
	go l.run(ctx)
	return l, nil
}

// Close stops the work on the lake.
func (l *Ledger) Close() {
	l.stop()
	<-l.stopped
}

// Loaded is false while the WAL has no records and the lake, which may have some, is unread.
func (l *Ledger) Loaded() bool { return l.loaded.Load() }

// Refresh applies all that the lake held at the call. Concurrent calls share a reading.
func (l *Ledger) Refresh(ctx context.Context) error { return l.Update(ctx, nil) }

// Update stores the records that decide returns, or returns its error. It sees all
// earlier records applied, and is called again whenever another writer was first.
// If ctx ends, decide may still be running.
func (l *Ledger) Update(ctx context.Context, decide func() ([]Record, error)) error {
	if decide == nil || l.options.Announce == nil {
		return l.update(ctx, decide)
	}
	var changed atomic.Bool
	err := l.update(ctx, func() ([]Record, error) {
		records, err := decide()
		changed.Store(len(records) > 0)
		return records, err
	})
	if err == nil && changed.Load() {
		l.options.Announce.announce(ctx)
	}
	return err
}

func (l *Ledger) update(ctx context.Context, decide func() ([]Record, error)) error {
	r := request{decide, l.rounds.Load(), make(chan error, 1)}
	select {
	case l.requests <- r:
		select {
		case err := <-r.done:
			return err
		case <-ctx.Done():
		}
	case <-l.stopped:
		return notStored(errClosed)
	case <-ctx.Done():
	}
	return notStored(errors.New("the lake has not answered"))
}

func notStored(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w; try again", ErrNotStored, cause)
}

func (l *Ledger) run(ctx context.Context) {
	defer close(l.stopped)
	var failure, unread error
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		r := request{after: l.rounds.Load(), done: make(chan error, 1)}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case r = <-l.requests:
		}
		if r.decide == nil && r.after < l.rounds.Load() {
			r.done <- notStored(unread)
			continue
		}
		l.rounds.Add(1)
		outcome := l.reconcile(ctx, r.decide)
		// A lake that is only readable still tells which schemas exist.
		if unread = outcome.unread; r.decide == nil {
			r.done <- notStored(unread)
		} else {
			r.done <- cmp.Or(outcome.refusal, notStored(cmp.Or(unread, outcome.unwritten)))
		}

		err := cmp.Or(unread, outcome.unwritten)
		// Without schemas there is nothing at stake, and the catalog warns of the lake.
		if err != nil && failure == nil && ctx.Err() == nil && len(l.held) > 0 {
			l.options.Logger.Warn("cannot keep schemas in the lake; known schemas go on, new ones and changes must wait", "error", err)
		} else if err == nil && failure != nil && len(l.held) > 0 {
			l.options.Logger.Info("schemas are in the lake again")
		}
		if failure = err; err != nil {
			timer.Reset(retryInterval)
		} else {
			timer.Reset(l.options.Announce.interval())
		}
	}
}

// HoldsLedger reports whether a WAL has any record of a ledger.
func HoldsLedger(log *wal.Log) (held bool, _ error) {
	err := log.State([]byte(ledgerKeyPrefix), func(_, _ []byte) error {
		held = true
		return nil
	})
	return held, err
}
