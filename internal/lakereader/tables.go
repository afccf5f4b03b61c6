package lakereader

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"lakeward/internal/delta"
	"lakeward/internal/store"
)

// Table is the latest version of a table at the time it was opened.
type Table struct {
	store  store.Store
	name   string
	log    *delta.Table
	files  []delta.LiveFile
	naming naming
}

// Open reads a table's log. If there is no such table, the error matches fs.ErrNotExist.
func Open(ctx context.Context, lake store.Store, name string) (*Table, error) {
	if !fs.ValidPath(name) || name == "." {
		return nil, fmt.Errorf("%q is not a table's name; give the name alone, and its directory with --lake", name)
	}
	log, err := delta.Open(ctx, lake, name)
	if err != nil {
		return nil, err
	}
	if log.Version() < 0 {
		return nil, absentError(lake.Location(name))
	}
	files, err := log.Files(ctx)
	if err != nil {
		return nil, err
	}
	return &Table{lake, name, log, files, newNaming(log.Layout())}, nil
}

type absentError string

func (e absentError) Error() string        { return "there is no table at " + string(e) }
func (e absentError) Is(target error) bool { return target == fs.ErrNotExist }

// Schema is the table's schema.
func (t *Table) Schema() *delta.Type { return t.log.Schema() }

// Summary is what a table's log says of it.
type Summary struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	Version  int64  `json:"version"`
	// Rows is nil if the log does not give the count.
	Rows  *int64 `json:"rows"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
	// Watermark is zero if the table has none.
	Watermark time.Time `json:"watermark,omitzero"`
	// Error says why the log could not be read; Version is then -1.
	Error string `json:"error,omitempty"`
}

// Summary counts the table's rows and files without opening any.
func (t *Table) Summary() Summary {
	s := Summary{Name: t.name, Location: t.store.Location(t.name), Version: t.log.Version(), Files: len(t.files), Watermark: t.log.Watermark()}
	rows, known := int64(0), true
	for _, f := range t.files {
		s.Bytes += f.Size
		rows += f.Rows
		known = known && f.Rows >= 0
		if f.DeletionVector != nil {
			rows -= f.DeletionVector.Cardinality
		}
	}
	if known {
		s.Rows = &rows
	}
	return s
}

// List summarizes the tables directly in a lake, by name. One that cannot be
// read is listed with its error, so that it does not hide the others.
func List(ctx context.Context, lake store.Store) ([]Summary, error) {
	names, err := lake.List(ctx, "", "")
	if err != nil {
		return nil, fmt.Errorf("listing the lake: %w", err)
	}
	var summaries []Summary
	for _, name := range names {
		name = strings.TrimSuffix(name, "/")
		switch table, err := Open(ctx, lake, name); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			summaries = append(summaries, table.Summary())
		case !errors.As(err, new(absentError)) && !errors.Is(err, syscall.ENOTDIR):
			summaries = append(summaries, Summary{Name: name, Location: lake.Location(name), Version: -1, Error: err.Error()})
		}
	}
	return summaries, nil
}
