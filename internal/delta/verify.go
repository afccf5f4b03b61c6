package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Verify reads what Open passes over: it returns an error unless the commits up
// to the table's Version are contiguous and parse, and the newest checkpoint is
// readable and agrees with those that lead to it.
func (t *Table) Verify(ctx context.Context) error {
	// Clean-up may take what was listed before it is read, so an error counts only if the log starts where it did.
	var failure error
	for first := int64(-1); ; {
		names, err := t.log.store.List(ctx, t.log.path(""), "")
		if err != nil {
			return t.log.wrap(err)
		}
		if oldest := commitAfter(names, -1); oldest > first {
			first = oldest
		} else {
			return failure
		}
		if failure = t.log.wrap(t.verify(ctx, names)); failure == nil {
			return nil
		}
	}
}

func (t *Table) verify(ctx context.Context, names []string) error {
	checkpoints := parseListing(names, t.now.version).withV2(names, t.now.version).checkpoints
	first := t.now.version + 1
	var oldest, previous int64 = -1, -1
	for _, name := range names {
		version, ok := parseNumber(strings.TrimSuffix(name, ".json"), versionDigits)
		if !ok || version > t.now.version {
			continue
		}
		if oldest < 0 {
			oldest, first = version, version
		}
		// Clean-up deletes several commits at once, and may have been cut short.
		if version > previous+1 && version <= oldest+raggedVersionsMax && len(checkpoints) > 0 && version <= checkpoints[0].version {
			first = version
		}
		previous = version
	}
	s := newSnapshot()
	s.version = first - 1
	if err := t.log.advanceTo(ctx, s, t.now.version); err != nil {
		return err
	}
	if len(checkpoints) == 0 {
		return nil
	}
	newest, base := checkpoints[0], noCheckpoint
	stored, err := t.log.describe(ctx, newest, newest.version)
	if errors.Is(err, errBadCheckpoint) {
		return fmt.Errorf("%w; %s", err, checkpointAdvice)
	} else if err != nil {
		return err
	}
	if first > 0 {
		// Clean-up has left only the commits since some checkpoint.
		for _, base = range slices.Backward(checkpoints) {
			if base.version >= first-1 {
				break
			}
		}
	}
	replayed, err := t.log.describe(ctx, base, newest.version)
	if err != nil {
		return err
	}
	txnsExpire := TxnsExpire(t.now.properties)
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(replayed)), slices.Sorted(maps.Keys(stored))) {
		if stored[key] != replayed[key] && (stored[key] != "" || !txnsExpire || !strings.HasPrefix(key, "txn ")) {
			return errorOf(ErrDamaged, "checkpoint %s disagrees with the commits on %s; %s", newest.parts[0], key, checkpointAdvice)
		}
	}
	return nil
}

// raggedVersionsMax is how far from its oldest commit a log may have gaps below a checkpoint.
const raggedVersionsMax = 16

const checkpointAdvice = "if the commits before it are all there, delete it and _last_checkpoint; otherwise " + restoreAdvice

// describe returns the facts of a version that readers depend on, by name.
func (l tableLog) describe(ctx context.Context, base checkpoint, version int64) (map[string]string, error) {
	s, changes, err := l.readChanges(ctx, base, version, latest)
	if err == nil {
		err = s.derive()
	}
	if err != nil {
		return nil, err
	}
	schema, err := s.schema.MarshalJSON()
	if err != nil {
		return nil, err
	}
	features := slices.Sorted(slices.Values(slices.Concat(s.protocol.ReaderFeatures, s.protocol.WriterFeatures)))
	facts := map[string]string{
		"the table's id": s.id(),
		"the schema":     string(schema),
		"the properties": fmt.Sprint(s.properties, s.metadata.PartitionColumns),
		"the protocol":   fmt.Sprint(s.protocol.MinReaderVersion, s.protocol.MinWriterVersion, features),
	}
	for source, txn := range s.txns {
		facts["txn "+source] = fmt.Sprint(txn.Version)
	}
	return facts, l.mergeFiles(ctx, base, addColumns, changes, func(a action) error {
		if a.Add != nil {
			facts["file "+decodePath(a.Add.Path)] = fmt.Sprint(a.Add.Size, a.Add.DeletionVector.id())
		}
		return nil
	})
}
