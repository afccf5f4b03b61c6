package idempotency

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"lakeward/wal"
)

const (
	// Lifetime is how long a key counts.
	Lifetime = 24 * time.Hour
	// periodLength trades the look-ups for a new key, one for each period that is
	// kept, against how long keys outlast their lifetime on the disk.
	periodLength   = 6 * time.Hour
	expiryInterval = time.Minute

	countPrefix = "b/keys/"
	memoBytes   = 3 * 8
)

// ID stands for a key in its scope.
type ID [16]byte

// NewID digests a key and its scope.
func NewID(parts ...string) ID {
	var text []byte
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return ID(sum[:])
}

// Outcome is what is remembered of a request.
type Outcome struct {
	Offset int64
	Digest uint64
}

// period numbers a stretch of time. Its keys sort together, so they are dropped
// with one range delete, and no compaction rewrites those of a past one.
type period uint32

func periodOf(t time.Time) period { return period(t.Unix() / int64(periodLength/time.Second)) }

func (p period) append(dst []byte) []byte { return binary.BigEndian.AppendUint32(dst, uint32(p)) }

// Table is safe for concurrent use.
//
// A look-up may read the disk, so it cannot run under the WAL's sequencer. Instead
// a request claims its key from before the look-up until its append is durable.
// Whoever has the claim therefore finds only what is durable, and all that ever will be.
type Table struct {
	log     *wal.Log
	keysMax int64
	now     func() time.Time

	mu     sync.Mutex // may be taken under the sequencer
	counts map[period]int64
	// claims has a channel that is closed at the release.
	claims map[ID]chan struct{}
	// abandoned has the receipts of claims that were released before their sync.
	abandoned map[ID]wal.Receipt
}

// Load reads how many keys the log has, and none of them.
func Load(log *wal.Log, keysMax int64, now func() time.Time) (*Table, error) {
	t := &Table{log: log, keysMax: keysMax, now: now, counts: map[period]int64{}, claims: map[ID]chan struct{}{}, abandoned: map[ID]wal.Receipt{}}
	return t, log.State([]byte(countPrefix), func(key, value []byte) error {
		if len(key) != len(countPrefix)+4 || len(value) != 8 {
			return fmt.Errorf("the WAL's count of idempotency keys %q is malformed; run 'lakeward check'", key)
		}
		t.counts[period(binary.BigEndian.Uint32(key[len(countPrefix):]))] = int64(binary.BigEndian.Uint64(value))
		return nil
	})
}

// Len returns how many keys are kept. Some may be past their lifetime.
func (t *Table) Len() (keys int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, count := range t.counts {
		keys += count
	}
	return keys
}

// Full reports whether the limit is reached. Requests that ask at the same
// instant may together overshoot it.
func (t *Table) Full() bool { return t.Len() >= t.keysMax }

// Claim waits until no other request has the key and all that was stored under it
// is durable. It calls waiting before it blocks. After nil the caller must Release.
func (t *Table) Claim(ctx context.Context, id ID, waiting func()) error {
	for {
		t.mu.Lock()
		released, receipt := t.claims[id], t.abandoned[id]
		if released == nil && receipt.Done() {
			defer t.mu.Unlock()
			if err := receipt.Wait(ctx); err != nil {
				return err
			}
			t.claims[id] = make(chan struct{})
			return nil
		}
		t.mu.Unlock()
		waiting()
		if err := receipt.Wait(ctx); err != nil {
			return err
		} else if released == nil {
			continue
		}
		select {
		case <-released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Release ends a claim. The receipt is that of its append, if it made one.
func (t *Table) Release(id ID, receipt wal.Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !receipt.Done() {
		t.abandoned[id] = receipt
	}
	close(t.claims[id])
	delete(t.claims, id)
}

// Find needs the claim.
func (t *Table) Find(id ID) (_ Outcome, found bool, _ error) {
	t.mu.Lock()
	// Those ahead of the clock count too, as it may have been set back.
	periods := slices.Sorted(maps.Keys(t.counts))
	t.mu.Unlock()
	for _, p := range slices.Backward(periods) {
		switch memo, err := t.log.Memo(append(p.append(nil), id[:]...)); {
		case err != nil:
			return Outcome{}, false, err
		case len(memo) == memoBytes:
			stored := time.UnixMilli(int64(binary.BigEndian.Uint64(memo)))
			return Outcome{int64(binary.BigEndian.Uint64(memo[8:])), binary.BigEndian.Uint64(memo[16:])}, t.now().Sub(stored) <= Lifetime, nil
		case memo != nil:
			return Outcome{}, false, fmt.Errorf("the WAL's record of an idempotency key is malformed: %x", memo)
		}
	}
	return Outcome{}, false, nil
}

// Store needs the claim.
func (t *Table) Store(tx *wal.Tx, id ID, o Outcome) {
	now := t.now()
	p, order := periodOf(now), binary.BigEndian
	memo := order.AppendUint64(make([]byte, 0, memoBytes), uint64(now.UnixMilli()))
	tx.SetMemo(append(p.append(nil), id[:]...), order.AppendUint64(order.AppendUint64(memo, uint64(o.Offset)), o.Digest))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[p]++
	tx.Set(p.append([]byte(countPrefix)), order.AppendUint64(nil, uint64(t.counts[p])))
}

// Run expires keys until ctx ends.
func (t *Table) Run(ctx context.Context) {
	for ticks := time.Tick(expiryInterval); ; {
		t.Expire()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// Expire drops the periods whose keys are all past their lifetime.
func (t *Table) Expire() {
	t.log.Append(func(tx *wal.Tx) {
		t.mu.Lock()
		defer t.mu.Unlock()
		maps.DeleteFunc(t.abandoned, func(_ ID, receipt wal.Receipt) bool { return receipt.Done() })
		if len(t.counts) == 0 {
			return
		}
		oldest, before := periodOf(t.now().Add(-Lifetime)), len(t.counts)
		for p := range t.counts {
			if p < oldest {
				delete(t.counts, p)
				tx.Delete(p.append([]byte(countPrefix)))
			}
		}
		if len(t.counts) < before {
			tx.DropMemos(oldest.append(nil))
		}
	})
}
