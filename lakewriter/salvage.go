package lakewriter

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"

	"lakeward/internal/delta"
	"lakeward/internal/store"
	"lakeward/wal"
)

// Realign holds what an inspection found of a topic against the topic's table,
// and returns the first offset that the table lacks. Offsets below it are no
// longer lost, and progress that the log has lost is rebuilt from the table, so
// that a salvaged log commits nothing twice. It changes only its arguments.
func Realign(ctx context.Context, lake store.Store, in *wal.Inspection, topic *wal.Remains) (committed int64, err error) {
	var p progress
	key := progressPrefix + topic.Name
	known := json.Unmarshal(in.State[key], &p) == nil && p.Source != ""
	if parts := strings.Split(p.Source, "/"); in.ID == "" && len(parts) > 1 {
		in.ID = parts[1]
	}
	current, err := delta.Open(ctx, lake, topic.Name)
	if err != nil {
		return 0, err
	}
	// Trimming follows the progress, so progress that lies behind it is an old version.
	if !known || p.Offset < topic.Start {
		p = progress{Offset: topic.Start, Base: topic.Start, Paused: p.Paused}
		if err := p.rebuild(ctx, lake, topic.Name, in.ID, current.Version()); err != nil {
			return 0, err
		}
		in.State[key], _ = json.Marshal(p) // strings, integers and booleans always marshal
	}
	committed = current.Txn(p.Source)
	if p.FoundEnd != nil {
		committed = min(committed, *p.FoundEnd) // The table may have seen later offsets with other records.
	}
	committed = max(committed, p.Offset)
	topic.Forgo(committed)
	return committed, nil
}

// rebuild finds the log's latest source in the table, and goes back to its
// earliest commit there. All its commits then await confirmation, so that no
// rejected record misses its roll-forward.
func (p *progress) rebuild(ctx context.Context, lake store.Store, topic, logID string, version int64) error {
	prefix := "lakeward/"
	if logID != "" {
		prefix += logID + "/"
	}
	for ; version >= 0; version-- {
		commit, err := delta.ReadCommit(ctx, lake, topic, version)
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		for source, text := range commit.Notes {
			var n note
			if !strings.HasPrefix(source, prefix) || p.Source != "" && source != p.Source || json.Unmarshal([]byte(text), &n) != nil {
				continue
			}
			if logID == "" {
				return errors.New("the WAL has lost both its id and its progress, so its commits cannot be told from another's; restore its FORMAT file, whose id is in the table's txn actions")
			}
			p.Source, p.Base, p.Offset, p.Version = source, n.From, n.From, version-1
		}
	}
	return nil
}
