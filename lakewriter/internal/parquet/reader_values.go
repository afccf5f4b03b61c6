package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	library "github.com/parquet-go/parquet-go"

	"lakeward/lakewriter/internal/columns"
)

// source moves one of a file's columns into its leaf. Without add, it only gives
// its levels to the leaves of fields that the file lacks.
type source struct {
	stored *library.Column
	leaves []*columns.Leaf
	levels []int
	repMax int
	add    addFunc
	// asItIs says that whole pages can go into the leaf, without add.
	asItIs bool
	// beside is a variant's metadata. It moves on a slot at a time with the values, and keeps that slot in last.
	beside *source
	last   library.Value

	pages   library.Pages
	page    library.Page
	values  library.ValueReader
	batch   [64]library.Value
	pending []library.Value
}

// addFunc adds a value that is not null, or says that the leaf cannot hold it.
type addFunc func(v library.Value, rep uint8) bool

// wrap drops the error's identity: an io.EOF from within a column is not the file's end.
func (s *source) wrap(err error) error {
	return fmt.Errorf("column %q: %s", strings.Join(s.stored.Path(), "."), err.Error())
}

func (s *source) open(chunks []library.ColumnChunk) {
	if s.pages = chunks[s.stored.Index()].Pages(); s.beside != nil {
		s.beside.open(chunks)
	}
}

func (s *source) advance() error {
	if more, err := s.fill(); err != nil || !more {
		return cmp.Or(err, errors.New("it has fewer values than the file has rows"))
	}
	s.last, s.pending = s.pending[0], s.pending[1:]
	return nil
}

// fill reports whether a value is pending.
func (s *source) fill() (bool, error) {
	for len(s.pending) == 0 && s.pages != nil {
		if s.values == nil {
			s.release()
			page, err := s.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			s.page, s.values = page, page.Values()
		}
		n, err := s.values.ReadValues(s.batch[:])
		if s.pending = s.batch[:n]; errors.Is(err, io.EOF) {
			s.values = nil
		} else if err != nil {
			return false, err
		}
	}
	return len(s.pending) > 0, nil
}

func (s *source) readRow() (sizeBytes int, err error) {
	for first := true; ; first = false {
		more, err := s.fill()
		switch {
		case err != nil:
			return 0, err
		case !more && first:
			return 0, errors.New("it has fewer values than the file has rows")
		case !more, !first && s.pending[0].RepetitionLevel() == 0:
			return sizeBytes, nil
		}
		v := s.pending[0]
		if s.pending = s.pending[1:]; s.beside != nil {
			if err := s.beside.advance(); err != nil {
				return 0, err
			}
		}
		rep, def := v.RepetitionLevel(), s.levels[min(v.DefinitionLevel(), len(s.levels)-1)]
		switch leaf := s.leaves[0]; {
		case rep > s.repMax:
		case def == forbidden:
			return 0, errors.New("it has a null, which the table's schema forbids")
		case s.add != nil && def == int(leaf.MaxDef):
			before := len(leaf.Data)
			if !s.add(v, uint8(rep)) {
				return 0, fmt.Errorf("it has a value that %s cannot hold exactly", leaf.Type)
			}
			sizeBytes += slotBytes + valueBytes + len(leaf.Data) - before
		default:
			for _, l := range s.leaves {
				l.Slot(uint8(def), uint8(rep))
			}
			sizeBytes += slotBytes * len(s.leaves)
		}
	}
}

func (s *source) release() {
	if s.page != nil {
		library.Release(s.page)
		s.page = nil
	}
}

func (s *source) close() {
	if s.release(); s.pages != nil {
		_ = s.pages.Close() // it only returns buffers
	}
	if s.pages, s.values, s.pending = nil, nil, nil; s.beside != nil {
		s.beside.close()
	}
}
