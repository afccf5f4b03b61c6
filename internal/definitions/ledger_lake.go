package definitions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"slices"

	"github.com/google/uuid"

	"lakeward/wal"
)

const (
	ledgerFormatVersion = 1
	// chunkBytes is where a copy between the lake and the WAL starts another write.
	chunkBytes = 4 << 20
)

// ledgerObject is one object of the ledger's log.
type ledgerObject struct {
	Version int `json:"version"`
	// ID makes each object differ from those of any other lake.
	ID      uuid.UUID `json:"id"`
	Records []Record  `json:"records"`
}

// stamp stands for a record. Revisions start at 1.
type stamp struct {
	revision uint64
	checksum uint32
}

func stampOf(r Record) stamp { return stamp{r.Revision, crc32.ChecksumIEEE(r.Value)} }

type outcome struct{ unread, unwritten, refusal error }

// reconcile makes the lake and the WAL both hold the newest records that either
// has, and only then the decision's.
func (l *Ledger) reconcile(ctx context.Context, decide func() ([]Record, error)) outcome {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	for ctx.Err() == nil {
		if err := l.lake.read(ctx, l.forgetLake, l.replay); err != nil {
			return outcome{unread: err}
		}
		if err := l.adopt(ctx); err != nil {
			return outcome{unread: err}
		}
		l.loaded.Store(true)
		err := l.republish(ctx)
		if err == nil && decide != nil {
			records, refusal := decide()
			if refusal != nil || len(records) == 0 {
				return outcome{refusal: refusal}
			}
			for i, r := range records {
				records[i].Revision = l.held[r.Key].revision + 1
			}
			if err = l.publish(ctx, records); err == nil {
				err = l.adopt(ctx)
			}
		}
		if !errors.Is(err, fs.ErrExist) {
			return outcome{unwritten: err}
		}
	}
	return outcome{unread: ctx.Err()}
}

func (l *Ledger) forgetLake() {
	l.published, l.incoming, l.compared = map[string]stamp{}, map[string]Record{}, false
}

func (l *Ledger) replay(number uint64, data []byte) error {
	var o ledgerObject
	err := json.Unmarshal(data, &o)
	if o.Version > ledgerFormatVersion {
		return fmt.Errorf("%s has format version %d and this build reads up to %d; run a newer Lakeward", l.lake.location(number), o.Version, ledgerFormatVersion)
	}
	for _, r := range o.Records {
		err = errors.Join(err, l.options.Check(r))
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; delete it, and the server writes the schemas that it knows again", l.lake.location(number), err)
	}
	for _, r := range o.Records {
		if r.Revision <= l.published[r.Key].revision {
			continue
		}
		l.published[r.Key] = stampOf(r)
		switch held := l.held[r.Key]; {
		case r.Revision > held.revision:
			l.incoming[r.Key] = r
		case r.Revision == held.revision && stampOf(r) != held:
			l.options.Logger.Warn("the lake and the data directory define this differently, as they were used apart; the data directory's stands, since its records rely on it", "definition", r.Key)
		}
	}
	return nil
}

// adopt copies what is newer in the lake to the WAL.
func (l *Ledger) adopt(ctx context.Context) error {
	for _, records := range chunks(slices.Collect(maps.Values(l.incoming))) {
		values := make([][]byte, len(records))
		for i, r := range records {
			var err error
			if values[i], err = json.Marshal(r); err != nil {
				return err
			}
		}
		err := l.log.Append(func(tx *wal.Tx) {
			for i, r := range records {
				tx.Set([]byte(ledgerKeyPrefix+r.Key), values[i])
			}
		}).Wait(ctx)
		if err != nil {
			return err
		}
	}
	l.apply(slices.Collect(maps.Values(l.incoming)))
	clear(l.incoming)
	return nil
}

func (l *Ledger) apply(records []Record) {
	for _, r := range records {
		l.held[r.Key] = stampOf(r)
	}
	if len(records) > 0 {
		l.options.Apply(records)
	}
}

// republish copies what is newer in the WAL to the lake.
func (l *Ledger) republish(ctx context.Context) error {
	if l.compared {
		return nil
	}
	missing, err := l.readHeld(func(key string) bool { return l.held[key].revision > l.published[key].revision })
	if err != nil {
		return err
	}
	for _, records := range chunks(missing) {
		if err := l.publish(ctx, records); err != nil {
			return err
		}
	}
	l.compared = true
	return nil
}

func (l *Ledger) publish(ctx context.Context, records []Record) error {
	data, err := json.Marshal(ledgerObject{ledgerFormatVersion, uuid.New(), records})
	if err != nil {
		return err
	}
	return l.lake.put(ctx, data, l.replay)
}

func (l *Ledger) readHeld(wanted func(key string) bool) (records []Record, _ error) {
	err := l.log.State([]byte(ledgerKeyPrefix), func(key, value []byte) error {
		if !wanted(string(key[len(ledgerKeyPrefix):])) {
			return nil
		}
		var r Record
		if err := errors.Join(json.Unmarshal(value, &r), l.options.Check(r)); err != nil {
			return fmt.Errorf("definition %q in the WAL is damaged: %w; restore the data directory from a backup", key, err)
		}
		records = append(records, r)
		return nil
	})
	return records, err
}

func chunks(records []Record) (all [][]Record) {
	start, size := 0, 0
	for i, r := range records {
		if size += len(r.Key) + len(r.Value); size >= chunkBytes || i == len(records)-1 {
			all, start, size = append(all, records[start:i+1]), i+1, 0
		}
	}
	return all
}
