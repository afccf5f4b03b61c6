package delta

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"lakeward/internal/store"
)

const checkpointBatchRows = 256

// The top-level columns of a checkpoint, by who needs them.
var (
	tableColumns = []string{"txn", "metaData", "protocol", "domainMetadata"}
	addColumns   = []string{"add"}
	fileColumns  = []string{"add", "remove"}
	allColumns   = slices.Concat(tableColumns, fileColumns)
)

// errBadCheckpoint is a checkpoint that an older one may stand in for.
var errBadCheckpoint = fmt.Errorf("%w: bad checkpoint", ErrDamaged)

func badCheckpoint(name string, cause error) error {
	return errorOf(errBadCheckpoint, "checkpoint %s is unreadable (%v)", name, cause)
}

// scanCheckpoint visits the actions in the given columns, in the file's order,
// and reads no other column. It returns the checkpoint's size in bytes.
func (l tableLog) scanCheckpoint(ctx context.Context, c checkpoint, columns []string, visit func(action) error) (int64, error) {
	// Any single file may be a v2 checkpoint, whatever its name. Only files are in its sidecars.
	withSidecars := columns
	if slices.Contains(columns, "add") {
		withSidecars = append(slices.Clip(columns), "sidecar")
	}
	var sizeBytes int64
	var sidecars []string
	for _, name := range c.parts {
		size, err := l.scanFile(ctx, name, withSidecars, func(a action) error {
			if a.Sidecar != nil {
				sidecars = append(sidecars, a.Sidecar.name())
				return nil
			}
			return visit(a)
		})
		if sizeBytes += size; err != nil {
			return 0, err
		}
	}
	for _, name := range sidecars {
		size, err := l.scanFile(ctx, name, columns, visit)
		if sizeBytes += size; err != nil {
			return 0, err
		}
	}
	return sizeBytes, nil
}

func (l tableLog) scanFile(ctx context.Context, name string, columns []string, visit func(action) error) (sizeBytes int64, _ error) {
	object, err := l.store.Open(ctx, l.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, badCheckpoint(name, err)
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = object.Close() }()
	r := checkpointReader{name: name, object: object, columns: columns}
	if strings.HasSuffix(name, ".json") {
		return object.Size(), r.scanJSON(ctx, visit)
	}
	return object.Size(), r.scan(ctx, visit)
}

// checkpointReader reads one file, and tells a failing store, which is
// worth another try, from a bad file, which is not.
type checkpointReader struct {
	name     string
	object   store.Reader
	columns  []string
	storeErr error
}

func (r *checkpointReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	n, err := r.object.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		r.storeErr = fmt.Errorf("reading checkpoint %s: %w", r.name, err)
	}
	return n, err
}

// guarded runs a step of parquet-go, which panics on some malformed files.
func (r *checkpointReader) guarded(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if r.storeErr != nil {
			err = r.storeErr
		} else if err != nil {
			err = badCheckpoint(r.name, err)
		}
	}()
	return step()
}

func (r *checkpointReader) scan(ctx context.Context, visit func(action) error) error {
	var file *parquet.File
	var plan *rowPlan
	err := r.guarded(func() (err error) {
		file, err = parquet.OpenFile(r, r.object.Size(),
			parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(16<<10))
		if err == nil {
			err = checkColumnNames(file)
		}
		if err == nil {
			plan, err = planRows(file.Root(), r.columns)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, group := range file.RowGroups() {
		if err := r.scanGroup(ctx, group, plan, visit); err != nil {
			return err
		}
	}
	return nil
}

// checkColumnNames compares the footer's two copies of each name. A footer has
// no checksum, and a damaged name would read as an absent column: no txn, or no files.
func checkColumnNames(file *parquet.File) error {
	groups := file.Metadata().RowGroups
	if len(groups) == 0 {
		return nil
	}
	for i, path := range file.Schema().Columns() {
		if other := groups[0].Columns[i].MetaData.PathInSchema; !slices.Equal(path, other) {
			return fmt.Errorf("its footer calls column %q also %q", path, other)
		}
	}
	return nil
}

func (r *checkpointReader) scanGroup(ctx context.Context, group parquet.RowGroup, plan *rowPlan, visit func(action) error) error {
	var rows parquet.Rows
	err := r.guarded(func() error {
		if chunks := plan.chunks(group); !plan.allNull(chunks) {
			rows = parquet.NewRowGroupRowReader(projection{group, chunks})
		}
		return nil
	})
	if err != nil || rows == nil {
		return err
	}
	defer func() { _ = rows.Close() }()

	batch := make([]parquet.Row, checkpointBatchRows)
	var actions []action
	for left := group.NumRows(); left > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := r.guarded(func() error {
			n, err := rows.ReadRows(batch[:min(left, checkpointBatchRows)])
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if left -= int64(n); left > 0 && (err != nil || n == 0) {
				return fmt.Errorf("%d rows are missing", left)
			}
			actions, err = plan.decode(actions[:0], batch[:n])
			return err
		})
		if err != nil {
			return err
		}
		for _, a := range actions {
			if err := visit(a); err != nil {
				return err
			}
		}
	}
	return nil
}

// projection is a row group with only some of its columns.
type projection struct {
	parquet.RowGroup
	chunks []parquet.ColumnChunk
}

func (p projection) ColumnChunks() []parquet.ColumnChunk { return p.chunks }
