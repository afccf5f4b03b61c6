package lakereader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"lakeward/internal/delta"
	"lakeward/internal/store"
)

const (
	// stretchesMax bounds the memory of the search for repeated offsets, at 24 bytes each.
	stretchesMax = 4 << 20
	fileAdvice   = "restore the file from a backup"
)

// Verify holds the table against its log and its files' footers. Notes are
// worth knowing, but are not faults.
func (t *Table) Verify(ctx context.Context) (problems []error, notes []string) {
	if err := t.log.Verify(ctx); err != nil {
		problems = append(problems, err)
	}
	var seen stretches
	live, outside := map[string]bool{}, 0
	for i := range t.files {
		f := &t.files[i]
		name, err := t.objectName(f.Path)
		if live[name] = true; err != nil {
			outside++
		} else if err := t.verifyFile(ctx, name, f, &seen); ctx.Err() != nil {
			return append(problems, ctx.Err()), notes
		} else if err != nil {
			problems = append(problems, t.fileError(f, err))
		}
	}
	if outside > 0 {
		notes = append(notes, fmt.Sprintf("files outside the table's directory were not checked: %d", outside))
	}

	switch twice, reused := seen.repeats(); {
	case len(seen) >= stretchesMax:
		notes = append(notes, "it has too many batches to look for repeated offsets")
	case twice >= 0:
		problems = append(problems, fmt.Errorf("table %q: the record at offset %d, and perhaps others, is stored twice; "+
			"group by _meta.ingested_at and _meta.offset to find them, and delete the copies", t.name, twice))
	case reused >= 0:
		notes = append(notes, fmt.Sprintf("offset %d appears twice with different times, as after a new or restored data directory", reused))
	}

	unused, example := 0, ""
	err := t.store.Walk(ctx, t.name, func(o store.Object) error {
		if name := strings.TrimPrefix(o.Name, t.name+"/"); !live[o.Name] && isDataFile(name) {
			if unused++; example == "" || name < example {
				example = name
			}
		}
		return nil
	})
	if err != nil {
		problems = append(problems, err)
	}
	if unused > 0 {
		notes = append(notes, fmt.Sprintf("data files that this version does not use: %d, such as %s; they only take space", unused, example))
	}
	return problems, notes
}

// isDataFile leaves out the log, change data and the like. A partition's folder may start as theirs do.
func isDataFile(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	hidden := strings.HasPrefix(top, "_") || strings.HasPrefix(top, ".")
	return path.Ext(name) == ".parquet" && (!hidden || strings.Contains(top, "="))
}

func (t *Table) verifyFile(ctx context.Context, name string, live *delta.LiveFile, seen *stretches) error {
	object, err := t.store.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is missing; " + fileAdvice)
	} else if err != nil {
		return err
	}
	sizeBytes := object.Size()
	if _ = object.Close(); sizeBytes != live.Size {
		return fmt.Errorf("it has %d bytes, and the log says %d; %s", sizeBytes, live.Size, fileAdvice)
	}
	f, err := t.openFile(ctx, *live, Options{})
	if err != nil {
		if strings.HasSuffix(err.Error(), otherReader) {
			return err
		}
		return fmt.Errorf("%w; %s", err, fileAdvice)
	}
	defer f.close()
	if live.Rows >= 0 && f.rows != live.Rows {
		return fmt.Errorf("it has %d rows, and the log says %d; %s", f.rows, live.Rows, fileAdvice)
	}
	// The footer covers the rows that a deletion vector hides, and the log's statistics need not.
	if f.deleted == nil {
		if err := compareStats(live.Stats, f.footer); err != nil {
			return fmt.Errorf("%w; queries may skip its rows, so restore it from a backup or rewrite it with OPTIMIZE", err)
		}
	}
	for row := int64(0); row < f.rows && f.offset != nil && len(*seen) < stretchesMax; row++ {
		p, err := f.nextPosition()
		if err != nil {
			return fmt.Errorf("%w; %s", err, fileAdvice)
		}
		if p != nowhere && !f.isDeleted(row) {
			seen.add(p)
		}
	}
	return nil
}

// stretch is consecutive offsets with one time: usually a batch.
type stretch struct {
	position
	rows int64
}

type stretches []stretch

func (s *stretches) add(p position) {
	if n := len(*s); n > 0 {
		if last := &(*s)[n-1]; p == (position{last.ingestedMicros, last.offset + last.rows}) {
			last.rows++
			return
		}
	}
	*s = append(*s, stretch{p, 1})
}

// repeats returns an offset that appears twice with one time, and one that
// appears twice at all, or -1.
func (s stretches) repeats() (twice, reused int64) {
	overlap := func(sameTime bool) int64 {
		for i := 1; i < len(s); i++ {
			if s[i].offset < s[i-1].offset+s[i-1].rows && (!sameTime || s[i].ingestedMicros == s[i-1].ingestedMicros) {
				return s[i].offset
			}
		}
		return -1
	}
	slices.SortFunc(s, func(a, b stretch) int { return a.compare(b.position) })
	twice = overlap(true)
	slices.SortFunc(s, func(a, b stretch) int { return cmp.Compare(a.offset, b.offset) })
	return twice, overlap(false)
}
