package wal

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"lakeward/wal/internal/bulk"
)

const (
	// A scan ends after scanStepsMax entries, wanted or not, or once it has touched
	// scanBytesSpare more than it was asked for.
	scanStepsMax   = 1 << 14
	scanBytesSpare = 16 << 20
	// scanAheadBytesMax bounds what a scan reads from the disk at once.
	scanAheadBytesMax = 4 << 20
	scanAheadStepsMax = 1 << 10
)

// ErrNotKept is what Scan returns for offsets that are no longer stored.
var ErrNotKept = errors.New("they are no longer kept")

// Scan asks for a topic's durable entries in the order of their offsets, whether
// they are held or not. Below the stable offset, all held ones have been released.
type Scan struct {
	Topic    string
	From, To int64
	// AheadBytes is about how much will be visited.
	AheadBytes int64
	// Wanted, if set, spares the scan the data of entries that the visit would pass
	// over. It gets the offset after an entry and at least the first 24 bytes of its
	// data. It is asked about some entries twice or ahead of time, and about some never.
	Wanted func(end int64, head []byte) bool
}

// Scanned is an entry, or the release of a hold.
type Scanned struct {
	Offset     int64
	Count      int
	TimeMicros int64
	// Data is valid, and must not be changed, during the visit.
	Data []byte
	// Release says that Owner's hold is released here. There is no data then.
	Release bool
	Owner   int64
}

// Scan visits entries, starting with the one that holds From, until visit returns
// false. It may end before To, because its work is bounded. It returns the offset
// after all that it has visited or passed over. The offsets of dropped holds are
// passed over, but not before the drop is durable. Like any read it pins Pebble's
// memtables, so visit must not wait for long.
func (l *Log) Scan(ctx context.Context, s Scan, visit func(*Scanned) bool) (next int64, err error) {
	if err := l.enter(); err != nil {
		return s.From, err
	}
	defer l.users.Done()
	bounds, ownEnd := l.bounds(s.Topic)
	s.To = min(s.To, bounds.End)
	r := scanner{Scan: s, log: l, stable: bounds.Stable, passed: s.From, walk: walk{topic: s.Topic, at: s.From, ownEnd: ownEnd, end: bounds.End}}
	if s.From < bounds.Kept {
		err = ErrNotKept
	} else if s.From < s.To {
		err = r.run(ctx, visit)
	}
	switch {
	case err == nil, errors.Is(err, ctx.Err()), errors.Is(err, ErrClosed):
		return r.passed, err
	case errors.Is(err, ErrNotKept):
		return r.passed, fmt.Errorf("topic %q: the records at offset %d: %w", s.Topic, r.passed, err)
	}
	return r.passed, fmt.Errorf("topic %q: the records at offset %d cannot be read from the WAL in %q: %w; stop the server and run 'lakeward check'", s.Topic, r.passed, l.dir, err)
}

// scanner is one Scan.
//
// The bounds are taken before Pebble's view, so what the view has below them is
// durable. What it lacks proves nothing yet: Pebble shows a deletion before its sync,
// and a power loss would bring the entry back.
type scanner struct {
	Scan
	log    *Log
	walk   walk
	loan   Loan
	stable int64
	passed int64
	// Below trusted, a gap in the view is known to be holds that are durably dropped.
	trusted      int64
	touchedBytes int64
}

func (r *scanner) run(ctx context.Context, visit func(*Scanned) bool) (err error) {
	if r.walk.own, err = r.log.db.NewIter(r.walk.ownBounds()); err != nil {
		return err
	}
	defer r.walk.close()
	defer r.loan.reader.Rest()
	var s step
	var found Scanned
	for steps, more := 0, true; more && r.passed < r.To && steps < scanStepsMax && r.touchedBytes-scanBytesSpare < r.AheadBytes; steps++ {
		if err := r.walk.next(&s); err != nil {
			return r.explain(ctx, err)
		}
		switch {
		case s.gap:
			err = r.trustGap(ctx, s.to)
		case s.own:
			found = Scanned{Offset: s.from, Count: 1, TimeMicros: s.TimeMicros, Release: true, Owner: s.owner}
			more = visit(&found)
		case r.wants(&s):
			if err = r.load(ctx, &s); err == nil && !s.gap {
				found = Scanned{Offset: s.from, Count: int(s.to - s.from), TimeMicros: s.TimeMicros, Data: s.Data}
				more = visit(&found)
			}
		}
		if err != nil {
			return err
		}
		r.passed = s.to
		r.touchedBytes += int64(len(s.Data))
	}
	return nil
}

func (r *scanner) wants(s *step) bool {
	head := s.dataHead()
	return r.Wanted == nil || len(head) < headBytes-heldHeaderBytes || r.Wanted(s.to, head)
}

// load gives a step its entry's own data, or finds that it has become a gap.
func (r *scanner) load(ctx context.Context, s *step) error {
	if s.inBulk() {
		if !r.loan.reader.Has(r.log.bulk, s.address) {
			r.fetch(s)
		}
		if err := r.log.resolve(&s.stored, s.name, &r.loan); err != nil {
			// Bulk files are outside the view, so the hold may have gone since it was taken.
			if s.gap = s.held && r.deleted(s); s.gap {
				return r.explain(ctx, nil)
			}
			return r.explain(ctx, err)
		}
	}
	if s.held {
		held, ok := s.unwrap()
		if !ok || held.Offset != s.from {
			return errDamaged
		}
		s.Data = held.Data
	}
	return nil
}

func (r *scanner) deleted(s *step) bool {
	_, closer, err := r.log.db.Get(appendEntryKey(nil, s.name, s.Offset))
	if err == nil {
		_ = closer.Close() // It only lets go of the value.
	}
	return errors.Is(err, pebble.ErrNotFound)
}

// fetch reads a step's record from the disk, and with it the next that are wanted.
func (r *scanner) fetch(first *step) {
	records := []bulk.Address{first.address}
	// An error here is met again when its entry's turn comes.
	if ahead, err := r.walk.fork(); err == nil {
		defer ahead.close()
		var s step
		wantedBytes := min(r.AheadBytes-r.touchedBytes, scanAheadBytesMax) - first.sizeBytes()
		for steps := 0; wantedBytes > 0 && steps < scanAheadStepsMax && ahead.at < r.To && ahead.next(&s) == nil; steps++ {
			if s.gap || s.own || !r.wants(&s) {
				continue
			}
			if wantedBytes -= s.sizeBytes(); s.inBulk() {
				if r.loan.reader.Has(r.log.bulk, s.address) {
					break
				}
				records = append(records, s.address)
			}
		}
	}
	r.loan.reader.Fetch(r.log.bulk, records)
}

// trustGap returns nil if the scan may pass over offsets that its view lacks.
func (r *scanner) trustGap(ctx context.Context, end int64) error {
	if end <= r.trusted {
		return nil
	}
	// The holds below the stable offset had ended durably, so there is no sync to wait for.
	if kept, _ := r.kept(); kept <= r.passed && end <= r.stable {
		r.trusted = r.stable
		return nil
	}
	r.trusted = r.walk.end
	return r.explain(ctx, nil)
}

// explain waits until all deletions so far are durable. It returns ErrNotKept if they
// took the next offset along, and otherwise the cause that it was given.
func (r *scanner) explain(ctx context.Context, cause error) error {
	kept, receipt := r.kept()
	if err := receipt.Wait(ctx); err != nil {
		return err
	}
	if r.passed < kept {
		return ErrNotKept
	}
	return cause
}

// kept returns the first offset that the sequencer has not given up, and when that is
// durable. If the log has stopped, any offset may be given up, and the receipt fails.
func (r *scanner) kept() (kept int64, _ Receipt) {
	kept = math.MaxInt64
	receipt := r.log.Append(func(*Tx) { kept = r.log.topics[r.Topic].extent.Kept })
	return kept, receipt
}
