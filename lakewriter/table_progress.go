package lakewriter

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"lakeward/internal/repair"
	"lakeward/wal"
)

const progressPrefix, sourcePrefix = "w/", "lakeward/"

// progress is what the WAL remembers of a topic's table.
type progress struct {
	// Source is the txn application id. It is durable before it is first used.
	Source string `json:"source"`
	// Base is the offset at which Source begins.
	Base int64 `json:"base"`
	// Offset is how far the commits are confirmed; the WAL is trimmed up to it.
	Offset int64 `json:"offset"`
	// Version is the table version up to which our commits are confirmed.
	Version int64 `json:"version"`
	// Location and TableID say where the last confirmed commit went.
	Location string `json:"location,omitempty"`
	TableID  string `json:"table_id,omitempty"`
	// FoundEnd is where the topic ended at the first start-up since the table was
	// last seen. A txn beyond it comes from entries that this log never had.
	FoundEnd *int64 `json:"found_end,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	// Rescuing are the columns whose values have been rescued since their last repair.
	Rescuing []repair.Notice `json:"rescuing,omitempty"`
	// Resending says that a repair may have left records in both tables.
	Resending bool `json:"resending,omitempty"`
	// Accepted is that of the cluster's orders when the table was last held against this progress.
	Accepted int64 `json:"accepted,omitempty"`
	// Began is when a lane's Source took the place of another, in seconds since 1970.
	Began int64 `json:"began,omitempty"`
}

// hasConfirmed says whether the table must still hold a commit from Source.
func (p *progress) hasConfirmed() bool { return p.Offset > p.Base }

// restart begins a new source at offset. Its random part keeps it apart from any
// source that another copy of this log has used or will use.
func (p *progress) restart(logID, topic string, offset int64) {
	source := sourceName(logID, topic, uuid.NewString()[:8])
	*p = progress{Source: source, Base: offset, Offset: offset, Paused: p.Paused, Rescuing: p.Rescuing, Resending: p.Resending}
}

func sourceName(logID, topic, tag string) string {
	return sourcePrefix + logID + "/" + topic + "/" + tag
}

func (p *progress) write(tx *wal.Tx, topic string) {
	value, _ := json.Marshal(p) // strings, integers and booleans always marshal
	tx.Set([]byte(progressPrefix+topic), value)
}

// loadProgress returns every topic's progress, with FoundEnd set and durable.
func loadProgress(log *wal.Log) (map[string]progress, error) {
	known := map[string]progress{}
	err := log.State([]byte(progressPrefix), func(key, value []byte) error {
		topic := string(key[len(progressPrefix):])
		var p progress
		if err := json.Unmarshal(value, &p); err != nil {
			return fmt.Errorf("table %q: its progress in the WAL is damaged: %w", topic, err)
		}
		if p.FoundEnd == nil {
			p.FoundEnd = new(log.Extent(topic).End)
		}
		known[topic] = p
		return nil
	})
	if err != nil {
		return nil, err
	}
	return known, log.Append(func(tx *wal.Tx) {
		for topic, p := range known {
			p.write(tx, topic)
		}
	}).Wait(context.Background())
}

func (t *table) currentProgress() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress
}

// save changes the progress and trims the WAL to it, atomically and durably.
func (t *table) save(ctx context.Context, change func(*progress)) error {
	t.mu.Lock()
	before := t.progress.Offset
	change(&t.progress)
	receipt := t.log.Append(func(tx *wal.Tx) {
		t.progress.write(tx, t.name)
		if t.progress.Offset > before {
			tx.Trim(t.name, t.progress.Offset)
		}
	})
	t.mu.Unlock()
	return receipt.Wait(ctx)
}
