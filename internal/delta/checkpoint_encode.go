package delta

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
)

const (
	// rowGroupBytes is how much of a checkpoint is held before it is written.
	rowGroupBytes = 1 << 20
	// rowOverheadBytes stands for a row's numbers, levels and maps.
	rowOverheadBytes = 128
)

// checkpointWriter encodes actions as Parquet.
type checkpointWriter struct {
	parquet interface {
		parquet.RowWriter
		io.Closer
		Flush() error
	}
	// typed is nil unless the table wants its statistics as a struct.
	typed *typedRows
	// countsOnly says that it wants none. Deletion vectors and row ids still need the number of rows.
	countsOnly   bool
	batch        []action
	groupBytes   int
	cutoffMillis int64
	written      pointer
}

func newCheckpointWriter(out io.Writer, s *snapshot, now time.Time) *checkpointWriter {
	w := &checkpointWriter{typed: newTypedRows(s), cutoffMillis: tombstoneCutoff(s.properties, now), written: pointer{Version: s.version}}
	w.countsOnly = w.typed == nil && s.says(statsAsJSONProperty, "false")
	// Version 1 pages and plain strings are what every engine reads.
	options := []parquet.WriterOption{
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.Compression(&parquet.Snappy),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(64 << 10),
	}
	if w.typed == nil {
		w.parquet = parquet.NewGenericWriter[action](out, options...)
	} else {
		w.parquet = parquet.NewGenericWriter[any](out, append(options, w.typed.schema)...)
	}
	return w
}

// writeTable gives all but the files a row group of its own, the only one that Open reads.
func (w *checkpointWriter) writeTable(s *snapshot) error {
	w.append(action{Protocol: s.protocol})
	w.append(action{Metadata: s.metadata})
	for _, appID := range slices.Sorted(maps.Keys(s.txns)) {
		w.append(action{Txn: s.txns[appID]})
	}
	for _, name := range slices.Sorted(maps.Keys(s.domains)) {
		w.append(action{Domain: s.domains[name]})
	}
	return w.endGroup()
}

func (w *checkpointWriter) writeFile(a action) error {
	if file := a.Add; file != nil {
		file.DataChange = false
		if w.countsOnly {
			file.Stats = rowCountOf(file)
		}
		w.groupBytes += rowOverheadBytes + len(file.Path) + len(valueOf(file.Stats))
	} else {
		if valueOf(a.Remove.DeletionTimestamp) < w.cutoffMillis {
			return nil
		}
		a.Remove.DataChange = false
		w.groupBytes += rowOverheadBytes + len(a.Remove.Path)
	}
	w.append(a)
	switch {
	case w.groupBytes >= rowGroupBytes:
		return w.endGroup()
	case len(w.batch) >= checkpointBatchRows:
		return w.endBatch()
	}
	return nil
}

func (w *checkpointWriter) append(a action) {
	w.batch = append(w.batch, a)
	w.written.count(a)
}

func (w *checkpointWriter) endBatch() error {
	batch := w.batch
	w.batch = w.batch[:0]
	if plain, ok := w.parquet.(*parquet.GenericWriter[action]); ok {
		_, err := plain.Write(batch)
		return err
	}
	for _, a := range batch {
		row, err := w.typed.row(a)
		if err == nil {
			_, err = w.parquet.WriteRows([]parquet.Row{row})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func rowCountOf(file *add) *string {
	var kept struct {
		NumRecords  *int64 `json:"numRecords"`
		TightBounds *bool  `json:"tightBounds,omitzero"`
	}
	if json.Unmarshal([]byte(valueOf(file.Stats)), &kept) != nil || kept.NumRecords == nil {
		return nil
	}
	text, _ := json.Marshal(kept) // integers and booleans always marshal
	return new(string(text))
}

func (w *checkpointWriter) endGroup() error {
	if err := w.endBatch(); err != nil {
		return err
	}
	w.groupBytes = 0
	return w.parquet.Flush()
}

func (w *checkpointWriter) close() error {
	if err := w.endBatch(); err != nil {
		return err
	}
	return w.parquet.Close()
}
